"""Finds the embedding modules in a live model."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import torch

from . import from_fbgemm, from_pytorch, from_torchrec, wrappers
from .changes import Change, changed_request, refuse
from .groups import Group, ancestors, dotted, merge, with_changes
from .spec import ExportError

# Classes are known by name, so that neither FBGEMM nor TorchRec has to be installed.
_LIBRARIES = ("torch.", "fbgemm_gpu.", "torchrec.")
_UNPOOLED = re.compile(r"Embedding|\w*EmbeddingCollection")
_POOLED = re.compile(r"EmbeddingBag|KVEmbedding|ShardedEmbeddingTower")
_WRAPPER = re.compile(r"FeatureProcessed|ManagedCollisionEmbedding|ITEPEmbedding")
_CHANGES_REQUESTS = re.compile(r"FeatureProcessor|ManagedCollision|ITEP")

# By the id of a weight: the `max_norm` and `norm_type` of each module that shrinks its rows.
_Norms = Mapping[int, set[tuple[float, float]]]


def read_module(model: torch.nn.Module, ignored: Collection[str], *, complete: bool) -> Group:
    """The tables and features of all its embedding modules, in the order of `named_modules`.

    If the result has to be `complete`, an embedding module that cannot be read is an error.
    """
    groups: dict[str, Group] = {}
    closed: set[str] = set()  # Modules whose children are only their parts.
    changers: dict[str, Change] = {}
    unread: list[Change] = []
    norms = _norms(model)
    for full_path, path, module in _named_modules(model):
        if not closed.isdisjoint(ancestors(full_path)):
            continue
        kind = getattr(module, "original_name", type(module).__name__)  # TorchScript keeps it.
        classes = type(module).__mro__
        names = [each.__name__ for each in classes]
        known = [each.__name__ for each in classes if each.__module__.startswith(_LIBRARIES)]
        is_changer = any(map(_WRAPPER.search, names)) or any(map(_CHANGES_REQUESTS.search, known))
        wrapper = None
        if is_changer and changers.keys().isdisjoint(ancestors(path)):
            wrapper = None if path in ignored else wrappers.read_wrapper(path, module)
            if wrapper is None:
                changers[path] = changed_request(path, kind)
        if group := wrapper or _read_one(path, module, names):
            around = [changers[each] for each in (*ancestors(path), path) if each in changers]
            tied = _tied(wrappers.code_path(path) if wrapper else path, module, norms)
            groups[path] = with_changes(group, [*around, *tied])
            if wrapper or from_torchrec.is_collection(module):
                closed.add(full_path)
        elif any(map(_POOLED.search, [str(kind), *names])):
            cause = f"({kind}) pools, but the exporter cannot read its rows"
            unread.append(Change(path, cause, "pass features without it"))
        elif isinstance(module, torch.jit.ScriptModule) and _UNPOOLED.fullmatch(str(kind)):
            cause = f"({kind}) is scripted, so the exporter cannot read its rows"
            unread.append(Change(path, cause, "pass features without it"))
    if complete:
        refuse(_holding_none(unread, groups), ignored)
    if not groups:
        raise ExportError(
            f"{type(model).__name__} holds no EmbeddingBag, Embedding, TBE or collection; to "
            f"export other matrices, pass its state dict and features"
        )
    # One that wraps no tables may change the requests of any.
    refuse(_holding_none(changers.values(), groups), ignored)
    return merge(list(groups.values()))


def _named_modules(model: torch.nn.Module) -> Iterator[tuple[str, str, Any]]:
    """Each module with its path, and with the path that the keys of its entries start with.

    TorchRec's `DistributedModelParallel` leaves itself and its DDP wrapper out of those keys.
    """
    hidden: set[str] = set()  # The paths whose last parts are left out.
    for path, module in model.named_modules():
        if (inner := getattr(module, "_dmp_wrapped_module", None)) is not None:
            hidden.add(dotted(path, "_dmp_wrapped_module"))
            if isinstance(inner, torch.nn.parallel.DistributedDataParallel):
                hidden.add(dotted(path, "_dmp_wrapped_module", "module"))
        steps = (each for each in (*ancestors(path), path) if each not in hidden)
        yield path, dotted(*(each.rpartition(".")[2] for each in steps)), module


def _read_one(path: str, module: Any, classes: list[str]) -> Group | None:
    if from_torchrec.is_collection(module):
        return from_torchrec.collection(path, module)
    if "KVEmbeddingInference" in classes:
        return None
    if "IntNBitTableBatchedEmbeddingBagsCodegen" in classes:
        return from_fbgemm.inference_module(path, module)
    if any(f"{kind}TableBatchedEmbeddingBagsCodegen" in classes for kind in ("Split", "Dense")):
        return from_fbgemm.training_module(path, module)
    return from_pytorch.any_embedding(path, module)


def _holding_none(changes: Collection[Change], paths: Collection[str]) -> list[Change]:
    """The changes of modules that have none of `paths` in them."""
    holders = {each for path in paths for each in (*ancestors(path), path)}
    return [each for each in changes if each.path not in holders]


def _weights(model: Any) -> Iterator[tuple[int, Any]]:
    for each in model.modules():
        embeds = isinstance(each, torch.nn.EmbeddingBag | torch.nn.Embedding)
        if embeds and (weight := each._parameters.get("weight")) is not None:
            yield id(weight), each


def _norms(model: Any) -> _Norms:
    norms = defaultdict(set)
    for weight, each in _weights(model):
        if each.max_norm is not None:
            norms[weight].add((each.max_norm, each.norm_type))
    return norms


def _tied(path: str, module: Any, norms: _Norms) -> Iterator[Change]:
    """Under another module's `max_norm`, a row depends on what that module has looked up."""
    if any(
        norm != (each.max_norm, each.norm_type)
        for weight, each in _weights(module)
        for norm in norms.get(weight, ())
    ):
        cause = "shares a weight with a module that has another max_norm"
        yield Change(path, cause, "give both the same")
