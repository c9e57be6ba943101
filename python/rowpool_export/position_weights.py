"""The position weights that features name."""

from collections.abc import Iterable

import torch

from .entries import column, values_of
from .groups import State
from .spec import Feature, about


def read_position_weights(features: Iterable[Feature], entries: State) -> dict[str, torch.Tensor]:
    """FP32 vectors, by their names."""
    vectors = {}
    for each in features:
        if (key := each.position_weights) is not None and key not in vectors:
            with about(f"feature {each.name!r}"):
                stored = column(entries, key, torch.float32, torch.float16, torch.bfloat16)
            vectors[key] = values_of(stored).float()
    return vectors
