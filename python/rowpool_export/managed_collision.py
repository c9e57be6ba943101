"""Gives a table the keys of its managed collision module."""

from collections.abc import Sequence
from dataclasses import replace

from . import multi_probe_zch, sorted_zch
from .groups import State
from .key_index import MAX_ROWS
from .spec import ExportError, MultiProbeZch, SortedZch
from .tables import Table


def with_keys(
    parts: Sequence[Table], settings: MultiProbeZch | SortedZch, entries: State
) -> list[Table]:
    """`parts` are the column shards of one table, and each gets the same keys."""
    rows = parts[0].rows
    if parts[0].remap is not None:
        raise ExportError("it is pruned, so it cannot have managed collision too")
    if rows > MAX_ROWS:
        raise ExportError(f"it has {rows} rows; a table with keys may have {MAX_ROWS}")
    if isinstance(settings, MultiProbeZch):
        keys = multi_probe_zch.read_keys(settings, entries, rows)
    else:
        keys = sorted_zch.read_keys(settings, entries, rows)
    return [replace(each, keys=keys) for each in parts]
