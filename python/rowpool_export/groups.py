"""The tables and features of each module, and their names in the whole model."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

from .changes import Change
from .spec import ExportError, Feature, Layout, listed
from .tables import Table

# Reads a table, given what the caller says of it. Several tables are its columns, left to right.
Reader = Callable[[Layout], list[Table]]

# The values of each key in one or more state dicts.
State = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Group:
    """What one module holds. Nothing is read until a reader is called."""

    path: str
    tables: dict[str, Reader]
    features: list[Feature]
    changes: dict[str, list[Change]] = field(default_factory=dict)  # By table.
    # Those that a feature may name: position weights, and the state of managed collision.
    entries: State = field(default_factory=dict)


def dotted(*parts: str) -> str:
    """Joins the parts of a module's path or a state dict's key."""
    return ".".join(part for part in parts if part)


def ancestors(path: str) -> Iterator[str]:
    """The paths of the modules that hold a module or an entry, from the outermost, which is ""."""
    if path:
        yield ""
        yield from accumulate(path.split(".")[:-1], "{}.{}".format)


def state_of(module: Any) -> State:
    """A module's own entries."""
    return {key: [value] for key, value in module.state_dict().items()}


def with_changes(group: Group, changes: Iterable[Change]) -> Group:
    """Adds changes that affect all the group's tables."""
    shared = list(changes)
    return replace(
        group, changes={name: shared + group.changes.get(name, []) for name in group.tables}
    )


def with_table_suffixes(
    features: Sequence[Feature], short_names: Mapping[str, str] | None = None
) -> list[Feature]:
    """Where one input feeds several tables, its outputs are INPUT@TABLE, as in TorchRec."""
    uses = Counter(each.name for each in features)
    suffixes = short_names or {each.table: each.table for each in features}
    return [
        replace(each, name=f"{each.name}@{suffixes[each.table]}") if uses[each.name] > 1 else each
        for each in features
    ]


def merge(groups: Sequence[Group]) -> Group:
    """A name that several modules use gets each one's path in front."""
    table_uses = Counter(name for group in groups for name in group.tables)
    feature_uses = Counter(each.name for group in groups for each in group.features)
    whole = Group("", {}, [], entries={k: v for each in groups for k, v in each.entries.items()})
    for group in groups:
        tables = {name: _unique(name, group.path, table_uses) for name in group.tables}
        if clashes := whole.tables.keys() & tables.values():
            raise ExportError(f"two tables have the name {listed(sorted(clashes))}")
        whole.tables.update({tables[name]: reader for name, reader in group.tables.items()})
        whole.changes.update({tables[name]: each for name, each in group.changes.items()})
        whole.features.extend(
            replace(
                each, name=_unique(each.name, group.path, feature_uses), table=tables[each.table]
            )
            for each in group.features
        )
    return whole


def _unique(name: str, path: str, uses: Mapping[str, int]) -> str:
    return dotted(path, name) if uses[name] > 1 else name
