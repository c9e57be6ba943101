"""Finds the embedding modules in a live model."""

import warnings
from typing import Any

import torch

from . import from_fbgemm, from_pytorch, from_torchrec
from .groups import Group, dotted, merge
from .spec import ExportError

# Modules that a model file cannot stand in for, by the name of their class or a base.
_LEFT_OUT = {
    "Embedding": "does not pool, and is left out",
    "EmbeddingCollection": "does not pool, and is left out",
    "ShardedEmbeddingCollection": "does not pool, and is left out",
    "ShardedQuantEmbeddingCollection": "does not pool, and is left out",
    "KVEmbeddingInference": "keeps its rows in a store, and is left out",
    "SSDTableBatchedEmbeddingBags": "keeps its rows in a store, and is left out",
    "SSDIntNBitTableBatchedEmbeddingBags": "keeps its rows in a store, and is left out",
}
_CHANGES_REQUESTS = ("FeatureProcessed", "ManagedCollisionEmbedding", "ITEPEmbedding")


def read_module(model: torch.nn.Module) -> Group:
    """The tables and features of all its embedding modules, in the order of `named_modules`."""
    groups = []
    seen: list[str] = []
    for full_path, module in model.named_modules():
        if any(not outer or full_path.startswith(f"{outer}.") for outer in seen):
            continue
        # TorchRec leaves its wrapper out of a state dict's keys too.
        path = dotted(*(part for part in full_path.split(".") if part != "_dmp_wrapped_module"))
        # Known by name, so that neither FBGEMM nor TorchRec has to be installed.
        classes = [each.__name__ for each in type(module).__mro__]
        subject = f"{path or 'the module'} ({classes[0]})"
        if any(word in name for word in _CHANGES_REQUESTS for name in classes):
            warnings.warn(
                f"{subject} changes the ids or weights of a request, which is left to the caller",
                stacklevel=3,
            )
        if group := _read_one(path, module, classes):
            groups.append(group)
            seen.append(full_path)
        elif reasons := [_LEFT_OUT[name] for name in classes if name in _LEFT_OUT]:
            warnings.warn(f"{subject} {reasons[0]}", stacklevel=3)
            seen.append(full_path)
    if not groups:
        raise ExportError(
            f"{type(model).__name__} holds no EmbeddingBag, TBE or EmbeddingBagCollection; to "
            f"export other matrices, pass its state dict and features"
        )
    return merge(groups)


def _read_one(path: str, module: Any, classes: list[str]) -> Group | None:
    if isinstance(module, torch.nn.EmbeddingBag):
        return from_pytorch.float_bag(path, module)
    if "EmbeddingBag" in classes and hasattr(module, "_packed_params"):
        return from_pytorch.quantized_bag(path, module)
    if hasattr(module, "_embedding_bag_configs") and hasattr(module, "_is_weighted"):
        return from_torchrec.collection(path, module)
    if not _LEFT_OUT.keys().isdisjoint(classes):
        return None
    if "IntNBitTableBatchedEmbeddingBagsCodegen" in classes:
        return from_fbgemm.inference_module(path, module)
    if any(f"{kind}TableBatchedEmbeddingBagsCodegen" in classes for kind in ("Split", "Dense")):
        return from_fbgemm.training_module(path, module)
    return None
