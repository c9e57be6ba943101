"""Drives floor_loop.cpp: a loop that only touches each cache line of each row."""

import ctypes as c
import functools
import itertools
import statistics
from collections.abc import Sequence
from pathlib import Path

from c_abi import TableView
from race import Call, seconds, split, together
from workloads import Request

# Prefetch distances, each without bursts and with them; and bursts of whole rows alone.
SETTINGS = (*itertools.product((16, 32, 64), (0, 256)), (0, 256))


class _Table(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("row_bytes", c.c_size_t),
        ("indices", c.c_void_p),
        ("count", c.c_int64),
        ("results", c.c_int64),
        ("out", c.c_void_p),
        ("out_bytes", c.c_size_t),
        ("out_stride", c.c_size_t),
    )


class _Setting(c.Structure):
    _fields_ = (
        ("distance", c.c_int64),
        ("burst", c.c_int64),
        ("into_l1", c.c_bool),
        ("streams", c.c_bool),
    )


class Floor:
    def __init__(self, build: Path, threads: int) -> None:
        self._touch = c.CDLL(str(build / "benchmarks/librowpool_floor.so")).rowpool_floor
        self._touch.argtypes = (c.c_void_p, c.c_size_t, c.c_void_p)
        self._threads = threads

    def best_calls(
        self, tables: Sequence[TableView], requests: Sequence[Request], bags: Sequence[int]
    ) -> list[Call]:
        """A call for each request, at the fastest setting. `bags` has each table's count."""
        first_bags = [0, *itertools.accumulate(bags)]

        def bind(request: Request, setting: tuple[int, int]) -> Call:
            indices, offsets, _ = request
            spans = itertools.pairwise(offsets[first_bags].tolist())
            work = [
                _Table(view.data, view.row_stride, indices[begin:].data_ptr(), end - begin)
                for view, (begin, end) in zip(tables, spans, strict=True)
            ]
            shares = [work[share] for share in split(len(work), self._threads)]
            chosen = c.pointer(_Setting(*setting))
            return together(
                [
                    functools.partial(self._touch, (_Table * len(own))(*own), len(own), chosen)
                    for own in shares
                ]
            )

        fresh = itertools.cycle(requests)
        trials = [[seconds(bind(next(fresh), setting)) for setting in SETTINGS] for _ in range(3)]
        medians = [statistics.median(times) for times in zip(*trials, strict=True)]
        best = SETTINGS[medians.index(min(medians))]
        return [bind(request, best) for request in requests]
