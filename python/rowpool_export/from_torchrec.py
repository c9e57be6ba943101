"""TorchRec's embedding bag collections: float or quantized, whole or sharded."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from .from_pytorch import read_weight
from .groups import Group, Reader, State, state_of, with_table_suffixes
from .shards import Matrix, gather
from .spec import FORMAT_BITS, ExportError, Feature, Layout
from .tables import Table, read_codes

_VIRTUAL = "it is a virtual table, whose rows are not in the order of their ids"


def collection(path: str, module: Any) -> Group:
    """Of any kind of `EmbeddingBagCollection`."""
    # Quantized and fused collections group their outputs by pooling. A sharded one groups them by
    # its plan, which a model should not depend on.
    groups = getattr(module, "_key_to_tables", {None: module._embedding_bag_configs})
    configs = [config for group in groups.values() for config in group]
    weighting = "scale" if module._is_weighted else "ignore"
    features = with_table_suffixes(
        [
            Feature(key, config.name, config.pooling.name.lower(), weighting, input=key)
            for config in configs
            for key in config.feature_names
        ]
    )
    state = cache(partial(state_of, module))
    return Group(
        path, {each.name: partial(_read_configured, state, each) for each in configs}, features
    )


def collection_state(path: str, state: State, names: Sequence[str]) -> Group:
    """The same from a state dict, which names the tables and no features."""
    tables: dict[str, Reader] = {
        name: partial(read_table, state, f"embedding_bags.{name}.weight") for name in names
    }
    return Group(path, tables, [Feature(name, name) for name in names])


def read_table(state: State, key: str, hint: Layout) -> list[Table]:
    """The entry `key`, with its scales and biases if they have entries of their own."""
    if key not in state:
        raise ExportError(f"its state dict has no {key!r}")
    if f"{key}_id" in state:
        raise ExportError(_VIRTUAL)
    scales, biases = (_arrays(state.get(key + suffix, ())) for suffix in ("_qscale", "_qbias"))
    if not scales and not biases:
        return read_weight(state[key], hint)
    if not scales or not biases:
        raise ExportError(f"its state dict has only one of '{key}_qscale' and '{key}_qbias'")
    return read_codes(gather(*state[key]), scales, biases, hint)


def _read_configured(state: Callable[[], State], config: Any, _: Layout) -> list[Table]:
    if getattr(config, "use_virtual_table", False):
        raise ExportError(_VIRTUAL)
    kind = config.data_type.name.lower()
    layout = Layout(kind if kind in FORMAT_BITS else None, config.embedding_dim)
    return read_table(state(), f"embedding_bags.{config.name}.weight", layout)


def _arrays(values: Sequence[Any]) -> list[Matrix]:
    """A column-wise sharded table has a list, with an array for each shard."""
    if any(isinstance(each, list) for each in values):
        return [gather(array) for each in values for array in each if array is not None]
    present = [each for each in values if each is not None]
    return [gather(*present)] if present else []
