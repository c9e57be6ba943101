"""The ids that an `MCHManagedCollisionModule` finds, and where it sends others.

Each shard has sorted ids, padded with the greatest int64, and the row of each. A lookup bisects the
ids of one shard, and a miss reads that shard's last row. The padding is searched like any id.
"""

from itertools import pairwise

import numpy as np
import torch

from .entries import integers, shard_edges
from .groups import State, dotted
from .key_index import Integers, KeyIndex, SharedRows, key_index, segments_of
from .spec import ExportError, SortedZch

SEGMENTS_ENTRY = "_output_segments_tensor"

_IDS_ENTRY = "_mch_sorted_raw_ids"


def read_keys(settings: SortedZch, entries: State, rows: int) -> KeyIndex:
    """For a table of `rows` rows, from the entries under the module's path."""
    path = settings.path
    ids = integers(entries, dotted(path, _IDS_ENTRY))
    mapping = integers(entries, dotted(path, "_mch_remapped_ids_mapping"))
    if not len(ids) == len(mapping) == rows or mapping.min() < 0 or mapping.max() >= rows:
        raise ExportError(
            f"it has {rows} rows, but {path} maps {len(ids)} ids to {len(mapping)} rows from "
            f"{mapping.min()} to {mapping.max()}"
        )
    edges = _shards(path, entries, ids, mapping)
    found = np.concatenate([_found(ids[first:end]) + first for first, end in pairwise(edges)])
    if len(edges) == 2:
        return key_index(ids[found], mapping[found], rows - 1)
    shards, divisor = len(edges) - 1, _divisor(settings, len(edges) - 1)
    holders = np.searchsorted(edges, found, side="right") - 1
    found = found[segments_of(ids[found], shards, divisor) == holders]
    last_rows = np.array(edges[1:], np.int64) - 1
    misses = SharedRows(divisor, False, last_rows, np.ones_like(last_rows))
    return key_index(ids[found], mapping[found], misses)


def _found(ids: Integers) -> Integers:
    """The places of a shard's ids at which a search for them ends."""
    shard = torch.from_numpy(ids)
    return np.flatnonzero(torch.searchsorted(shard[:-1], shard).numpy() == np.arange(len(ids)))


def _shards(path: str, entries: State, ids: Integers, mapping: Integers) -> list[int]:
    """The first row of each shard that is searched apart, and then the number of rows."""
    if len(edges := shard_edges(entries, dotted(path, _IDS_ENTRY))) > 2:
        return edges
    segments = integers(entries, dotted(path, SEGMENTS_ENTRY))
    edges = [int(each) for each in segments if each >= 0]
    if edges[:1] + edges[-1:] != [0, len(ids)] or edges != sorted(set(edges)):
        raise ExportError(f"{path} has the output segments {edges}; expected rows 0 to {len(ids)}")
    if len(edges) == 2:
        return edges
    # The shards were joined. A module that loads them sorts all ids, but keeps these segments.
    as_shards = all(
        ids[end - 1] == 2**63 - 1
        and first <= mapping[first:end].min() <= mapping[first:end].max() < end
        for first, end in pairwise(edges)
    )
    as_one = bool((ids[:-1] <= ids[1:]).all())
    if as_shards == as_one:
        raise ExportError(
            f"the entries of {path} do not show whether it had {len(edges) - 1} shards or one, "
            f"which decides the rows of misses; pass the state dicts of all ranks, or load this "
            f"one into the module and export that"
        )
    return edges if as_shards else [0, len(ids)]


def _divisor(settings: SortedZch, shards: int) -> int:
    """The size of each shard's range of ids."""
    if not 0 < settings.input_hash_size <= 2**63:
        raise ExportError(
            f"{settings.path} has {shards} shards and the input_hash_size "
            f"{settings.input_hash_size}; expected 1 to 2^63. Load the checkpoint into an "
            f"unsharded module, and export that"
        )
    return -(-settings.input_hash_size // shards)
