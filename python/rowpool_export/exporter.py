"""The entry points, which settle a model's features and read the tables that they need."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, TypeAlias

import torch

from . import checkpoints, state_dicts
from .changes import refuse
from .groups import Group, State
from .managed_collision import with_keys
from .modules import read_module
from .position_weights import read_position_weights
from .spec import POOLINGS, ExportError, Feature, Layout, about, check_choice, listed
from .tables import Table
from .weights import renormed
from .writer import write_model

FilePath: TypeAlias = str | os.PathLike[str]
Checkpoint: TypeAlias = Mapping[str, Any] | FilePath


def export(
    source: torch.nn.Module | Checkpoint | Sequence[Checkpoint],
    path: FilePath,
    *,
    features: Sequence[Feature] | None = None,
    pooling: str | None = None,
    layouts: Layout | Mapping[str, Layout] | None = None,
    ignore: Collection[str] = (),
) -> list[Feature]:
    """Writes a Rowpool model to `path`, and returns its features in the order of the output.

    `source` is a module, a state dict, a checkpoint file, or a list with one of the last two for
    each rank. `features` replaces a module's own. A state dict has none, so it needs either these
    or one `pooling` for all its tables. `layouts` describes the tables that a state dict holds as
    bare bytes: all of them, or each by its name.

    Whatever changes a lookup and cannot be exported, such as a hook or an `input_hash_func`, is an
    error. `ignore` has the paths of the modules whose changes the caller makes, or does not want.

    Raises `ExportError` for what cannot be exported, and `OSError` if a file fails.
    """
    if features is not None and pooling is not None:
        raise ExportError("features have their own pooling; pass either them or a pooling")
    ignored = _paths(ignore)
    if isinstance(source, torch.nn.Module):
        if pooling is not None:
            raise ExportError("a module has its own pooling; pass features to change it")
        found = read_module(source, ignored, complete=features is None)
        chosen = _checked(found.features if features is None else features, found, ignored)
    else:
        contents = state_dicts.Contents(_load(source, Path(path)), ignored)
        found = contents.group
        chosen = _checked(_pooled(found, pooling) if features is None else features, found, ignored)
        if features is None:
            contents.check_all_are_tables()
        contents.check_names({each.table for each in chosen})
    if isinstance(layouts, Mapping) and (unknown := layouts.keys() - found.tables.keys()):
        raise ExportError(
            f"there are layouts for {listed(sorted(unknown))}, but the tables are "
            f"{listed(found.tables)}"
        )
    used = {each.table: each for each in chosen}
    parts = {name: _read(found, used[name], layouts) for name in found.tables if name in used}
    _check_unique("tables", (name + suffix for name in parts for suffix in parts[name]))
    tables = {name + suffix: table for name in parts for suffix, table in parts[name].items()}
    written = [
        replace(
            each, name=each.name + suffix, table=each.table + suffix, input=each.input or each.name
        )
        for each in chosen
        for suffix in parts[each.table]
    ]
    _check_unique("features", (each.name for each in written))
    write_model(Path(path), tables, written, read_position_weights(written, found.entries))
    return written


def features_of(module: torch.nn.Module, *, ignore: Collection[str] = ()) -> list[Feature]:
    """A module's features, to edit or to export its checkpoints with. It needs no weights.

    Raises `ExportError` for whatever changes a lookup, unless `ignore` has its path, as `export`
    does: a checkpoint would not show it.
    """
    ignored = _paths(ignore)
    found = read_module(module, ignored, complete=True)
    _refuse_changes(found, found.features, ignored, for_checkpoints=True)
    return found.features


def _paths(ignore: Collection[str]) -> set[str]:
    if isinstance(ignore, Iterable) and not isinstance(ignore, str):
        paths = list(ignore)
        if all(isinstance(each, str) for each in paths):
            return set(paths)
    raise ExportError(f"ignore is {ignore!r}; expected a list of the paths of modules")


def _load(source: Any, output: Path) -> State:
    def loaded(each: Any) -> Mapping[str, Any]:
        if isinstance(each, Mapping):
            return each
        if not isinstance(each, str | os.PathLike):
            raise ExportError(
                f"the source is a {type(each).__name__}; expected a module, a state dict or a file"
            )
        if output.exists() and output.samefile(each):
            raise ExportError(f"{output}: the model would replace its own checkpoint")
        return checkpoints.load(Path(each))

    return state_dicts.combine(
        map(loaded, source if isinstance(source, list | tuple) else [source])
    )


def _pooled(found: Group, pooling: str | None) -> list[Feature]:
    if pooling is None:
        raise ExportError(
            f"a state dict does not say how its tables are pooled; pass a pooling or features for "
            f"{listed(found.tables)}"
        )
    check_choice("pooling", pooling, POOLINGS)
    return [replace(each, pooling=pooling) for each in found.features]


def _checked(given: Iterable[Feature], found: Group, ignored: Collection[str]) -> list[Feature]:
    """The features, once their tables are known to be exportable, with each table's `max_norm`."""
    features = list(given)
    if not features:
        raise ExportError("there are no features")
    for each in features:
        if not isinstance(each, Feature):
            raise ExportError(f"a feature is {each!r}; expected a Feature")
        if each.table not in found.tables:
            raise ExportError(
                f"feature {each.name!r} reads {each.table!r}, but the tables are "
                f"{listed(found.tables)}"
            )
    _check_unique("features", (each.name for each in features))
    _refuse_changes(found, features, ignored, for_checkpoints=False)
    _check_managed_collision(features)
    return _with_module_norms(features, found)


def _check_managed_collision(features: Sequence[Feature]) -> None:
    settings = {each.table: each.managed_collision for each in features}
    for each in features:
        if each.managed_collision != settings[each.table]:
            raise ExportError(f"table {each.table!r}: its features differ in managed_collision")


def _with_module_norms(features: Sequence[Feature], found: Group) -> list[Feature]:
    """A feature without a `max_norm` gets its module's. Those of one table must then agree."""
    own = {each.table: each for each in found.features if each.max_norm is not None}
    norms: dict[str, tuple[float, float] | None] = {}
    settled = []
    for each in features:
        source = each if each.max_norm is not None else own.get(each.table, each)
        norm = None if source.max_norm is None else (source.max_norm, source.norm_type)
        if norms.setdefault(each.table, norm) != norm:
            raise ExportError(f"table {each.table!r}: its features differ in max_norm or norm_type")
        settled.append(replace(each, max_norm=source.max_norm, norm_type=source.norm_type))
    return settled


def _refuse_changes(
    found: Group, features: Iterable[Feature], ignored: Collection[str], *, for_checkpoints: bool
) -> None:
    for each in features:
        changes = (c for c in found.changes.get(each.table, ()) if not c.exported_by(each))
        with about(f"table {each.table!r}"):
            refuse((c for c in changes if for_checkpoints or not c.only_in_checkpoints), ignored)


def _check_unique(what: str, names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ExportError(f"two {what} have the name {listed(repeated)}")


def _read(
    found: Group, feature: Feature, layouts: Layout | Mapping[str, Layout] | None
) -> dict[str, Table]:
    """A feature's table, or its column shards if they were quantized apart, by their suffixes."""
    name = feature.table
    own = layouts.get(name) if isinstance(layouts, Mapping) else None
    with about(f"table {name!r}"):
        parts = found.tables[name](layouts if isinstance(layouts, Layout) else own or Layout())
        if feature.max_norm is not None:
            parts = [renormed(each, feature.max_norm, feature.norm_type) for each in parts]
        if feature.managed_collision is not None:
            parts = with_keys(parts, feature.managed_collision, found.entries)
        edges = list(accumulate((each.layout.width or 0 for each in parts), initial=0))
        row_format, width = parts[0].layout.format, edges[-1]
        if own and (own.format not in (None, row_format) or own.width not in (None, width)):
            raise ExportError(f"it has {width} {row_format} values a row, which its layout denies")
    suffixes = [f"[{first}:{end}]" for first, end in pairwise(edges)] if len(parts) > 1 else [""]
    return dict(zip(suffixes, parts, strict=True))
