"""The entry points, which settle a model's features and read the tables that they need."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, TypeAlias

import torch

from . import checkpoints, state_dicts
from .groups import Group
from .modules import read_module
from .spec import POOLINGS, ExportError, Feature, Layout, about, check_choice, listed
from .tables import Table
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
) -> list[Feature]:
    """Writes a Rowpool model to `path`, and returns its features in the order of the output.

    `source` is a module, a state dict, a checkpoint file, or a list with one of the last two for
    each rank. `features` replaces a module's own. A state dict has none, so it needs either these
    or one `pooling` for all its tables. `layouts` describes the tables that a state dict holds as
    bare bytes: all of them, or each by its name.

    Raises `ExportError` for what cannot be exported, and `OSError` if a file fails.
    """
    if features is not None and pooling is not None:
        raise ExportError("features have their own pooling; pass either them or a pooling")
    if not isinstance(source, torch.nn.Module):
        found = _read_checkpoints(source, Path(path), pooling, described=features is not None)
    elif pooling is None:
        found = read_module(source)
    else:
        raise ExportError("a module has its own pooling; pass features to change it")
    chosen = list(found.features if features is None else features)
    _check_features(chosen, found)
    if isinstance(layouts, Mapping) and (unknown := layouts.keys() - found.tables.keys()):
        raise ExportError(
            f"there are layouts for {listed(sorted(unknown))}, but the tables are "
            f"{listed(found.tables)}"
        )
    used = {each.table for each in chosen}
    parts = {name: _read(found, name, layouts) for name in found.tables if name in used}
    tables = {name + suffix: table for name in parts for suffix, table in parts[name].items()}
    written = [
        replace(
            each, name=each.name + suffix, table=each.table + suffix, input=each.input or each.name
        )
        for each in chosen
        for suffix in parts[each.table]
    ]
    write_model(Path(path), tables, written)
    return written


def features_of(module: torch.nn.Module) -> list[Feature]:
    """A module's features, to edit or to export its checkpoints with. It needs no weights."""
    return read_module(module).features


def _read_checkpoints(source: Any, output: Path, pooling: str | None, *, described: bool) -> Group:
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

    state = state_dicts.combine(
        map(loaded, source if isinstance(source, list | tuple) else [source])
    )
    found = state_dicts.read_state(state)
    if described:
        return found
    if pooling is None:
        raise ExportError(
            f"a state dict does not say how its tables are pooled; pass a pooling or features for "
            f"{listed(found.tables)}"
        )
    check_choice("pooling", pooling, POOLINGS)
    state_dicts.check_unambiguous(state)
    return replace(found, features=[replace(each, pooling=pooling) for each in found.features])


def _check_features(features: Sequence[Feature], found: Group) -> None:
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
    uses = Counter(each.name for each in features)
    if repeated := [name for name, count in uses.items() if count > 1]:
        raise ExportError(f"two features have the name {listed(repeated)}")


def _read(
    found: Group, name: str, layouts: Layout | Mapping[str, Layout] | None
) -> dict[str, Table]:
    """The table, or its column shards if they were quantized apart, by the ends of their names."""
    own = layouts.get(name) if isinstance(layouts, Mapping) else None
    with about(f"table {name!r}"):
        parts = found.tables[name](layouts if isinstance(layouts, Layout) else own or Layout())
        edges = list(accumulate((each.layout.width or 0 for each in parts), initial=0))
        row_format, width = parts[0].layout.format, edges[-1]
        if own and (own.format not in (None, row_format) or own.width not in (None, width)):
            raise ExportError(f"it has {width} {row_format} values a row, which its layout denies")
    suffixes = [f"[{first}:{end}]" for first, end in pairwise(edges)] if len(parts) > 1 else [""]
    return dict(zip(suffixes, parts, strict=True))
