"""A table's index of keys, and its rule for other ids, as docs/files.md lays them out."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .spec import ExportError

Integers: TypeAlias = NDArray[np.int64]
Hashes: TypeAlias = NDArray[np.uint64]

MAX_ROWS = 2**32 - 1

_LINE_WORDS = 8
_SLOTS = 5
_MEAN_KEYS = 4
_MAX_RULE_LINES = 65535


@dataclass(frozen=True, eq=False)
class SharedRows:
    """An unknown id goes to a segment, and reads one of that segment's rows by its hash."""

    divisor: int  # The ids in each segment's range, or 0 to choose the segment by a remainder.
    strips: bool  # Whether an id is hashed without the part that chose its segment.
    first_rows: Integers
    row_counts: Integers

    def words(self) -> Integers:
        """Whole lines, padded with zeros."""
        pairs = np.column_stack([self.first_rows, self.row_counts]).ravel()
        words = np.concatenate([[len(self.first_rows), self.divisor, int(self.strips)], pairs])
        if len(words) > _MAX_RULE_LINES * _LINE_WORDS:
            raise ExportError(
                f"it has {len(self.first_rows)} buckets; a model file holds up to "
                f"{(_MAX_RULE_LINES * _LINE_WORDS - 3) // 2}"
            )
        return np.pad(words.astype(np.int64), (0, -len(words) % _LINE_WORDS))


@dataclass(frozen=True, eq=False)
class KeyIndex:
    """What a model file says of a table with keys."""

    words: Integers  # The tensor NAME.remap.
    description: dict[str, Any]


def key_index(keys: Integers, rows: Integers, unknown: SharedRows | int | None) -> KeyIndex:
    """Maps distinct keys to rows. Any other id reads the row or rows `unknown`, or is skipped."""
    words = _buckets(keys, rows)
    description = {"remap": "keys", "unknown": "skip", "default_row": 0}
    if isinstance(unknown, SharedRows):
        rule = unknown.words()
        words = np.concatenate([words, rule])
        description |= {"unknown": "shared_rows", "rule_lines": len(rule) // _LINE_WORDS}
    elif unknown is not None:
        description |= {"unknown": "default_row", "default_row": unknown}
    return KeyIndex(words, description)


def segments_of(ids: Integers, segments: int, divisor: int) -> Integers:
    """The segment of each id, under a `SharedRows` with that many segments."""
    if divisor == 0:
        return ids % segments
    bits, count = ids.view(np.uint64), np.uint64(segments)
    blocks = bits // np.uint64(divisor)
    return np.where(blocks < count, blocks, bits % count).view(np.int64)


def finalized(bits: Hashes) -> Hashes:
    """MurmurHash3's 64-bit finalizer."""
    for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        bits = (bits ^ (bits >> np.uint64(33))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(33))


def _buckets(keys: Integers, rows: Integers) -> Integers:
    count = max(1, -(-len(keys) // _MEAN_KEYS))
    hashes = finalized(keys.view(np.uint64))
    order = np.argsort(hashes)  # Which also sorts the keys by their first buckets.
    hashes = hashes[order]
    homes = (((hashes >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32)).view(np.int64)
    places, slots = np.divmod(_slot_numbers(homes, count), _SLOTS)
    words = np.zeros((count, _LINE_WORDS), np.int64)
    fields = words.view(np.uint32)[:, 2 * _SLOTS :]  # Each key's row plus 1, and then the filter.
    words[places % count, slots] = keys[order]
    fields[places % count, slots] = rows[order] + 1
    # Each round marks one more of the full buckets that a displaced key has passed.
    while (displaced := homes < places).any():
        homes, places, hashes = homes[displaced], places[displaced], hashes[displaced]
        bits = np.uint32(1) << (hashes % np.uint64(32)).astype(np.uint32)
        np.bitwise_or.at(fields[:, _SLOTS], homes % count, bits)
        homes += 1
    return words.ravel()


def _slot_numbers(homes: Integers, buckets: int) -> Integers:
    """The slots of keys whose first buckets ascend. Numbers past the last slot wrap around.

    A key takes the first slot of its bucket, or the slot after the previous key if that is later.
    """
    ranks = np.arange(len(homes), dtype=np.int64)
    gaps = np.maximum.accumulate(homes * _SLOTS - ranks)  # The free slots before each key.
    wrapped = int(gaps.max(initial=0)) + len(homes) - buckets * _SLOTS
    slots: Integers = ranks + np.maximum(gaps, wrapped)
    return slots
