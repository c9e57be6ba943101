"""Finds the tables in state dicts, by their keys."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from . import from_fbgemm, from_pytorch, from_torchrec
from .changes import refuse
from .groups import Group, Reader, State, ancestors, dotted, merge, with_changes
from .shards import gather, shape_of
from .spec import ExportError, Feature, Layout, listed
from .state_changes import StateChanges
from .tables import Table
from .weights import masked_table

# A module's weight, or what `prune`, a norm or a parametrization keeps in its place.
_WEIGHT_KEY = re.compile(
    r"(?:(.+)\.)?(?:weight(?:_orig|_v)?|parametrizations\.weight\.original\d*)", re.DOTALL
)
_IN_A_COLLECTION = re.compile(r"(?:(.+)\.)?embedding_bags\.([^.]+)", re.DOTALL)
_NO_TABLES = ("_qscale", "_qbias", "_packed_weight", "weight_mask", "weight_g")
_MULTI_PROBE_STATE = re.compile(r"(?:.+\.)?_hash_zch_\w+", re.DOTALL)

# A quantized collection may list its inner modules, whose rows it has under its own keys.
_INNER_MODULE = re.compile(r"(?:(.+)\.)?tbes\.\d+", re.DOTALL)


def combine(state_dicts: Iterable[Mapping[str, Any]]) -> State:
    """Takes each out of the dictionary that a training script may have saved it in."""
    state = defaultdict(list)
    for given in state_dicts:
        wrapped = (given.get(key) for key in ("state_dict", "model_state_dict", "model"))
        inner = next((each for each in wrapped if isinstance(each, Mapping)), given)
        matrices = {key: value for key, value in given.items() if _is_matrix(value)}
        for key, value in (inner if inner is given else {**matrices, **inner}).items():
            state[str(key)].append(value)
    return dict(state)


class Contents:
    """Whatever could be a table in a state dict. `group` has a summed feature for each."""

    def __init__(self, state: State, ignored: Collection[str]) -> None:
        self._state = state
        self._modules = _by_module(state)
        self._changes = StateChanges(state, self._modules)
        self._collections: dict[str, dict[str, str]] = {}  # Each table's path, by its name.
        self._plain: dict[str, str] = {}  # The key of each matrix that may be no table, by name.
        groups: list[Group | str] = []  # A collection's path keeps its place until it is whole.
        for key in state:
            if (found := self._read_key(key)) is not None:
                groups.append(found)
        whole = [self._collection(each) if isinstance(each, str) else each for each in groups]
        self.group = replace(merge(whole), entries=state)
        if not self.group.tables:
            self._refuse_inference_modules()
            raise ExportError(f"the state dict has no table among its keys: {listed(state)}")
        refuse(self._changes.of_all, ignored)

    def check_all_are_tables(self) -> None:
        """Refuses to take every table of `group` if some may be none, or some are not there."""
        self._refuse_inference_modules()
        keys = list(self._plain.values())
        own = {dotted(name, entry) for name in self._plain for entry in self._modules.get(name, ())}
        own.update(key + suffix for key in keys for suffix in ("", "_qscale", "_qbias"))
        # A bag leaves the same entry as a linear layer without a bias, which holds no bare bytes.
        lookalikes = len(keys) > 1 and any(
            "weight" in key and getattr(self._state[key][0], "dtype", None) != torch.uint8
            for key in keys
        )
        if keys and (lookalikes or not own.issuperset(self._state)):
            raise ExportError(
                f"the state dict does not say which of {listed(keys)} are tables, and which "
                f"belong to layers such as a Linear; pass features=features_of(model), or a "
                f"Feature for each table, such as {_example(self._plain)}"
            )

    def check_names(self, used: Collection[str]) -> None:
        """Refuses a name that may mean a collection's table, but would read another matrix."""
        for path, tables in self._collections.items():
            for name in tables:
                if name in self._plain and name in used and dotted(path, name) not in used:
                    raise ExportError(
                        f"table {name!r} may be {self._plain[name]!r} or the table of {path!r}; "
                        f"take the other one out of the state dict"
                    )

    def _read_key(self, key: str) -> Group | str | None:
        values = self._state[key]
        if (path := _owner(key, "hash_size_cumsum")) is not None:
            group = from_fbgemm.training_state(path, self._modules[path])
            return with_changes(group, self._changes.of_tbe(path))
        if (path := _owner(key, from_pytorch.QUANTIZED_KEY)) is not None:
            group = from_pytorch.lone_table(path, partial(from_pytorch.read_weight, values))
            own = (from_pytorch.QUANTIZED_KEY,)
            return with_changes(group, self._changes.of_table(path, key, own))
        weight = _WEIGHT_KEY.fullmatch(key)
        path = (weight[1] or "") if weight else key
        if weight and (member := _IN_A_COLLECTION.fullmatch(path)):
            owner = member[1] or ""
            is_first = owner not in self._collections
            self._collections.setdefault(owner, {})[member[2]] = path
            return owner if is_first else None
        in_a_tbe = dotted(key.rpartition(".")[0], "D_offsets") in self._state
        is_no_table = key.endswith(_NO_TABLES) or in_a_tbe or _MULTI_PROBE_STATE.fullmatch(key)
        if not _is_matrix(values[0]) or is_no_table:
            return None
        if weight and (_WEIGHT_KEY.fullmatch(self._plain.get(path, "")) or self._is_linear(path)):
            return None
        self._plain[path] = key
        if weight:
            return self._bag(path)
        group = from_pytorch.lone_table(key, partial(from_torchrec.read_table, self._state, key))
        return with_changes(group, self._changes.of_table(key, key, ()))

    def _bag(self, path: str) -> Group:
        entries, key = self._modules[path], dotted(path, "weight")
        read: Reader = partial(from_torchrec.read_table, self._state, key)
        own: Collection[str] = ("weight", "weight_qscale", "weight_qbias", "weight_id")
        if "weight" not in entries:
            read = partial(_read_computed, entries)
            own = {each for each in entries if each.startswith(("weight_", "parametrizations."))}
        changes = self._changes.of_table(path, key, own)
        return with_changes(from_pytorch.lone_table(path, read), changes)

    def _collection(self, path: str) -> Group:
        group = Group(path, {}, [])
        for name, inner in self._collections[path].items():
            bag = self._bag(inner)
            group.tables[name], group.changes[name] = bag.tables[inner], bag.changes[inner]
            group.features.append(Feature(name, name))
        return with_changes(group, self._changes.of_collection(path))

    def _is_linear(self, path: str) -> bool:
        entries = self._modules[path]
        if entries.keys() != {"weight", "bias"}:
            return False
        return shape_of(entries["bias"][0]) == (shape_of(entries["weight"][0]) or ())[:1]

    def _refuse_inference_modules(self) -> None:
        for key in self._state:
            if (path := _owner(key, "weights_tys")) is None:
                continue
            inner = _INNER_MODULE.fullmatch(path)
            if not inner or (inner[1] or "") not in self._collections:
                raise ExportError(
                    f"{path or 'the module'} is an inference TBE, which leaves its rows out of its "
                    f"state dict; export the module itself"
                )


def _by_module(state: State) -> dict[str, State]:
    """The entries under each path, with keys as that module's own state dict has them."""
    modules: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, values in state.items():
        for path in ancestors(key):
            modules[path][key[len(path) + 1 :] if path else key] = values
    return dict(modules)


def _read_computed(entries: State, _: Layout) -> list[Table]:
    parts = sorted(each for each in entries if "weight" in each)
    if parts != ["weight_mask", "weight_orig"]:
        raise ExportError(
            f"its rows are computed from {listed(parts)}, by code that a state dict lacks; load "
            f"the state dict into the module, and export that"
        )
    return [masked_table(gather(*entries["weight_orig"]), gather(*entries["weight_mask"]))]


def _example(names: Iterable[str]) -> str:
    name = next(iter(names)) or "embedding"
    return f"Feature({name!r}, table={name!r}, pooling='sum')"


def _owner(key: str, entry: str) -> str | None:
    """The path of the module that has `entry` under this key, if that is what the key ends in."""
    return key[: -len(entry)].removesuffix(".") if f".{key}".endswith(f".{entry}") else None


def _is_matrix(value: Any) -> bool:
    return len(shape_of(value) or ()) == 2
