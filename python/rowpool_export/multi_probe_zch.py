"""The ids that a `HashZchManagedCollisionModule` finds in inference, and where it sends others.

Each bucket owns a range of rows, and slot i holds the identity of row i's id. A lookup hashes an id
to a slot of its bucket, and returns the first of the next `max_probe` slots with its identity. So
an id is a key if that search reaches its slot. An empty slot holds -1, and is searched like any.
"""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from .entries import integers, shard_edges
from .groups import State, dotted
from .key_index import Hashes, Integers, KeyIndex, SharedRows, finalized, key_index
from .spec import ExportError, MultiProbeZch

_STEP = 1 << 16  # Slots that are searched at once, so that the temporaries stay in the cache.


def read_keys(settings: MultiProbeZch, entries: State, rows: int) -> KeyIndex:
    """For a table of `rows` rows, from the entries under the module's path."""
    key = dotted(settings.path, "_hash_zch_identities")
    identities, shards = integers(entries, key), shard_edges(entries, key)
    _check_fit(settings, entries, shards, rows)
    edges = np.array(settings.output_segments, np.int64)
    starts, sizes = edges[:-1], np.diff(edges)
    reserved = _reserved_rows(settings, shards)
    probed = sizes - reserved
    if probed.min() <= 0:
        raise ExportError(f"{settings.path} reserves all the rows of a bucket")
    found = [
        _search(settings, identities[first : first + _STEP], first, starts, probed)
        for first in range(0, rows, _STEP)
    ]
    ids, slots, probes = map(np.concatenate, zip(*found, strict=True))
    # An id that several slots hold, as empty ones hold -1, gets the one that is probed first.
    order = np.argsort(probes, kind="stable")
    keys, firsts = np.unique(ids[order], return_index=True)
    return key_index(keys, slots[order[firsts]], _misses(settings, shards, reserved))


def _check_fit(settings: MultiProbeZch, entries: State, shards: list[int], rows: int) -> None:
    path, edges = settings.path, settings.output_segments
    if (edges[0], edges[-1], shards[-1]) != (0, rows, rows):
        raise ExportError(
            f"it has {rows} rows, but {path} has {shards[-1]} slots, in buckets that cover rows "
            f"{edges[0]}:{edges[-1]}"
        )
    key = dotted(path, "_hash_zch_bucket")
    if key in entries and (saved := integers(entries, key)[0]) != len(edges) - 1:
        raise ExportError(
            f"{path} was saved with {saved} buckets; its settings have {len(edges) - 1}"
        )
    if not set(shards) <= set(edges):
        raise ExportError(f"{path} has a shard that ends inside a bucket")
    if settings.divides_ids and len(shards) > 2:
        raise ExportError(
            f"{path} has inference_dispatch_div_train_world_size, but its shards stored whole ids; "
            f"take the features from the sharded module"
        )
    if _divisor(settings) >= 2**63:
        raise ExportError(f"{path} has an input_hash_size beyond the range of int64")


def _divisor(settings: MultiProbeZch) -> int:
    """The size of each bucket's range of ids, or 0 if a remainder chooses the bucket."""
    return -(-settings.input_hash_size // (len(settings.output_segments) - 1))


def _reserved_rows(settings: MultiProbeZch, shards: list[int]) -> Integers:
    """The number of rows at the end of each bucket that only misses read."""
    buckets = np.diff(np.searchsorted(settings.output_segments, shards))  # In each shard.
    if (percent := settings.percent_reserved_slots) is None:
        return np.zeros(buckets.sum(), np.int64)
    counts = [
        math.floor((end - first) * percent / 100 / count)
        for (first, end), count in zip(pairwise(shards), buckets.tolist(), strict=True)
    ]
    if min(counts) <= 0:
        raise ExportError(f"{settings.path} has an opt_in_prob, but reserves no row in a bucket")
    return np.repeat(counts, buckets)


def _search(
    settings: MultiProbeZch, identities: Integers, first: int, starts: Integers, probed: Integers
) -> tuple[Integers, Integers, Integers]:
    """Of the slots from `first` that a lookup reaches: their ids, numbers and earlier probes."""
    slots = np.arange(first, first + len(identities), dtype=np.int64)
    buckets = np.searchsorted(starts, slots, side="right") - 1
    places, sizes = slots - starts[buckets], probed[buckets]
    probes = (places - (_hashed(identities) % sizes.view(np.uint64)).view(np.int64)) % sizes
    ids, belongs = _raw_ids(settings, identities, buckets)
    reached = belongs & (places < sizes) & (probes < settings.max_probe)
    return ids[reached], slots[reached], probes[reached]


def _raw_ids(
    settings: MultiProbeZch, identities: Integers, buckets: Integers
) -> tuple[Integers, NDArray[np.bool_]]:
    """The id that has each identity in each bucket, and whether there is such an id."""
    count, divisor = len(settings.output_segments) - 1, _divisor(settings)
    ids = identities
    if settings.divides_ids:
        ids = buckets * divisor + identities if divisor else identities * count + buckets
    # Dividing again rejects an identity of another bucket, and a product that has overflowed.
    quotients, remainders = np.divmod(ids, divisor or count)
    own_buckets, stripped = (quotients, remainders) if divisor else (remainders, quotients)
    belongs = own_buckets == buckets
    return ids, belongs & (stripped == identities) if settings.divides_ids else belongs


def _misses(
    settings: MultiProbeZch, shards: list[int], reserved: Integers
) -> SharedRows | int | None:
    edges = np.array(settings.output_segments, np.int64)
    if not settings.disable_fallback:
        counts = np.where(reserved > 0, reserved, np.diff(edges))
        return SharedRows(_divisor(settings), settings.divides_ids, edges[1:] - counts, counts)
    if not settings.no_bag:
        return None
    if len(shards) == 2:
        return 0
    shard_starts = np.array(shards)[np.searchsorted(shards, edges[:-1], side="right") - 1]
    return SharedRows(_divisor(settings), False, shard_starts, np.ones_like(shard_starts))


def _hashed(ids: Integers) -> Hashes:
    """The XOR of the halves of MurmurHash3_x64_128, of each id followed by eight zero bytes."""
    block = _rotated(ids.view(np.uint64) * np.uint64(0x87C37B91114253D5), 31)
    low = _rotated(block * np.uint64(0x4CF5AD432745937F), 27) * np.uint64(5) + np.uint64(0x52DCE729)
    high = low * np.uint64(5) + np.uint64(0x38495AB5)
    low, high = low ^ np.uint64(16), high ^ np.uint64(16)
    low, high = finalized(low + high), finalized(low + high + high)
    hashes: Hashes = (low + high) ^ (low + high + high)
    return hashes


def _rotated(bits: Hashes, count: int) -> Hashes:
    return (bits << np.uint64(count)) | (bits >> np.uint64(64 - count))
