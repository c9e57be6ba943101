"""Finds the tables in state dicts, by their keys."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from . import from_fbgemm, from_pytorch, from_torchrec
from .groups import Group, State, dotted, merge, state_under
from .shards import shape_of
from .spec import ExportError, listed

_COLLECTION_KEY = re.compile(r"(?:(.+)\.)?embedding_bags\.([^.]+)\.weight")

# A quantized collection may list its inner modules, whose rows it has under its own keys.
_INNER_MODULE = re.compile(r"(.+\.)?tbes\.\d+")


def combine(state_dicts: Iterable[Mapping[str, Any]]) -> State:
    """Takes each out of the dictionary that a training script may have saved it in."""
    state = defaultdict(list)
    for given in state_dicts:
        inner = (given.get(key) for key in ("state_dict", "model_state_dict", "model"))
        for key, value in next(
            (each for each in inner if isinstance(each, Mapping)), given
        ).items():
            state[str(key)].append(value)
    return dict(state)


def read_state(state: State) -> Group:
    """Whatever could be a table, each with a summed feature, in the order of the keys."""
    collections = defaultdict(list)
    for each in filter(None, map(_COLLECTION_KEY.fullmatch, state)):
        collections[each[1] or ""].append(each[2])
    groups = []
    for key, values in state.items():
        if found := _COLLECTION_KEY.fullmatch(key):
            path = found[1] or ""
            if names := collections.pop(path, None):
                groups.append(from_torchrec.collection_state(path, state_under(state, path), names))
        elif (owner := _owner(key, "hash_size_cumsum")) is not None:
            groups.append(_training_module(owner, state_under(state, owner)))
        elif (owner := _owner(key, from_pytorch.QUANTIZED_KEY)) is not None:
            groups.append(from_pytorch.lone_table(owner, partial(from_pytorch.read_weight, values)))
        elif _is_plain_matrix(state, key):
            owner = _owner(key, "weight")
            read = partial(from_torchrec.read_table, state, key)
            groups.append(from_pytorch.lone_table(key if owner is None else owner, read))
    whole = merge(groups)
    if not whole.tables:
        _refuse_inference_modules(state)
        raise ExportError(f"the state dict has no table among its keys: {listed(state)}")
    return whole


def check_unambiguous(state: State) -> None:
    """Refuses to take all of `read_state`'s tables if some may be none, or some are not there."""
    _refuse_inference_modules(state)
    plain = [key for key in state if _is_plain_matrix(state, key)]
    if len(plain) not in (0, sum(not key.endswith(("_qscale", "_qbias")) for key in state)):
        raise ExportError(
            f"the state dict does not say which of {listed(plain)} are tables; pass the features"
        )


def _owner(key: str, entry: str) -> str | None:
    """The path of the module that has `entry` under this key, if that is what the key ends in."""
    return key[: -len(entry)].rstrip(".") if f".{key}".endswith(f".{entry}") else None


def _is_plain_matrix(state: State, key: str) -> bool:
    """A bag's weight looks like any other, but for a linear layer's, which may have a bias."""
    path, _, entry = key.rpartition(".")
    if _COLLECTION_KEY.fullmatch(key) or key.endswith(("_qscale", "_qbias", "_packed_weight")):
        return False
    in_a_tbe = dotted(path, "D_offsets") in state
    linear = entry == "weight" and dotted(path, "bias") in state
    return len(shape_of(state[key][0]) or ()) == 2 and not in_a_tbe and not linear


def _training_module(path: str, state: State) -> Group:
    if any(cache.numel() > 0 for cache in state.get("lxu_cache_weights", ())):
        warnings.warn(
            f"{path or 'the module'} has a cache, whose rows are left out unless it was flushed "
            f"before its state dict was taken",
            stacklevel=2,
        )
    return from_fbgemm.training_state(path, state)


def _refuse_inference_modules(state: State) -> None:
    for key in state:
        path = _owner(key, "weights_tys")
        if path is not None and not _INNER_MODULE.fullmatch(path):
            raise ExportError(
                f"{path or 'the module'} is an inference TBE, which leaves its rows out of its "
                f"state dict; export the module itself"
            )
