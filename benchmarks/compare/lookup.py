"""Races Rowpool's lookup against FBGEMM's, on the same requests."""

import argparse
import ctypes
import dataclasses
import functools
import mmap
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

import peer
import workloads
from c_abi import Rowpool, TableView, table_view
from floor import Floor
from race import Call, race, split, together
from results import Case
from workloads import Request, Shape

HUGE_PAGE = 2 << 20


@functools.cache
def _arena(huge: bool) -> torch.Tensor:
    """Memory for the grid's tables, on pages of a known size."""
    memory = mmap.mmap(-1, 2**30 + 2 * HUGE_PAGE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    memory.madvise(mmap.MADV_HUGEPAGE if huge else mmap.MADV_NOHUGEPAGE)
    whole = torch.frombuffer(memory, dtype=torch.uint8)
    return whole[-whole.data_ptr() % HUGE_PAGE :]


def filled_module(shape: Shape) -> Any:
    if shape.batch_sizes:
        module = peer.training_module(shape.tables)
    else:
        pooling = peer.PoolingMode.NONE if shape.sequence else peer.PoolingMode.SUM
        module = peer.inference_module(shape.tables, shape.output, pooling_mode=pooling)
    # A prime number of distinct rows, repeated, so that a wrong address shows as a wrong answer.
    period = 8191
    for (rows, width, row_format), stored in zip(
        shape.tables, peer.table_bytes(module), strict=True
    ):
        block = peer.encode(torch.rand(period, width) * 2 - 1, row_format)
        for first in range(0, rows, period):
            stored[first : first + period] = block[: rows - first]
    return module


def table_views(shape: Shape, module: Any) -> list[TableView]:
    pairs = zip(peer.table_bytes(module), shape.tables, strict=True)
    return [table_view(stored, *table[1:]) for stored, table in pairs]


def check_same(name: str, ours: torch.Tensor, theirs: torch.Tensor) -> None:
    largest = float(theirs.abs().max())
    error = float((ours.float() - theirs.float()).abs().max())
    if not error <= largest * (1e-5 if ours.dtype == torch.float32 else 1e-3):
        raise RuntimeError(f"{name}: the answers differ by {error}, in values up to {largest}")


def _peer_call(shape: Shape, module: Any, request: Request) -> Callable[[], torch.Tensor]:
    if not shape.batch_sizes:
        return functools.partial(module.forward, *request)
    # FBGEMM's variable batches corrupt the heap when they are given int32.
    indices, offsets, weights = request
    return functools.partial(
        module.forward,
        indices.long(),
        offsets.long(),
        weights,
        batch_size_per_feature_per_rank=shape.batch_sizes,
    )


def _split_peer_calls(shape: Shape, requests: Sequence[Request], threads: int) -> list[Call]:
    """FBGEMM as a caller could thread it: a module for each thread, with outputs left unjoined."""
    shares = split(len(shape.tables), threads)
    modules = [filled_module(dataclasses.replace(shape, tables=shape.tables[s])) for s in shares]

    def share_of(request: Request, share: slice) -> Request:
        indices, offsets, _ = request
        batch = (len(offsets) - 1) // len(shape.tables)
        own = offsets[share.start * batch : share.stop * batch + 1]
        return indices[own[0] : own[-1]], own - own[0], None

    return [
        together(
            [
                _peer_call(shape, module, share_of(request, share))
                for module, share in zip(modules, shares, strict=True)
            ]
        )
        for request in requests
    ]


class Racetrack:
    def __init__(self, build: Path, threads: int, only: str) -> None:
        self._rowpool = Rowpool(build, threads)
        self._floor = Floor(build, threads)
        self._threads = threads
        self._only = only
        self._random = np.random.default_rng(1)

    def run(self, shape: Shape, groups: Sequence[str]) -> Iterator[Case]:
        cases = [
            (g, d)
            for g in groups
            for d in shape.draws
            if re.search(self._only, f"{g} {shape.name}-{d}")
        ]
        if not cases:
            return
        module = filled_module(shape)
        own_weights = module.weights_host
        for group, draw in cases:
            tables: Sequence[ctypes.c_void_p] = ()
            if group in ("same-buffers", "huge-pages"):
                shared = _arena(group == "huge-pages")[: len(own_weights)]
                module.weights_host = shared.copy_(own_weights)
                views: Sequence[TableView] = table_views(shape, module)
            else:
                module.weights_host = own_weights
                tables, views = zip(
                    *map(self._rowpool.own_copy, table_views(shape, module)), strict=True
                )
            case = self._race(shape, group, draw, module, views)
            print(f"  {case.group} {case.name}: {case.ratio:.2f}x", file=sys.stderr)
            yield case
            del tables

    def _race(
        self, shape: Shape, group: str, draw: str, module: Any, views: Sequence[TableView]
    ) -> Case:
        name = f"{shape.name}-{draw}"
        # Each contestant has requests of its own, so that none finds another's rows in the cache.
        ours, theirs, floors = (
            [shape.draws[draw](self._random) for _ in range(shape.rounds)] for _ in range(3)
        )
        plan = self._rowpool.plan(views)
        vbe = None
        bags = [(len(ours[0][1]) - 1) // len(views)] * len(views)
        if shape.batch_sizes:
            vbe = (
                self._rowpool.vbe_layout(plan, len(shape.batch_sizes[0])),
                torch.tensor(shape.batch_sizes),
            )
            bags = [sum(sizes) for sizes in shape.batch_sizes]

        expected = _peer_call(shape, module, ours[-1])()
        out = torch.full_like(expected, float("nan"))
        our_calls = [
            self._rowpool.bind(plan, request, out, sequence=shape.sequence, vbe=vbe)
            for request in ours
        ]
        check_same(name, our_calls[-1](), expected)
        peer_calls: Sequence[Call] = [_peer_call(shape, module, request) for request in theirs]
        if group == "threads-split":
            peer_calls = _split_peer_calls(shape, theirs, self._threads)
        contestants = our_calls, peer_calls, self._floor.best_calls(views, floors, bags)
        rowpool_s, peer_s, floor_s = race(contestants, threaded=self._threads > 1)
        return Case(name, group, rowpool_s, peer_s, floor_s, len(ours[0][0]))


def run(
    flags: argparse.Namespace, groups: Sequence[str], threads: int, peer_threads: int
) -> list[Case]:
    """The grid in each of `groups`; and with the group 'owned', the cases outside the grid."""
    peer.require_jit()
    torch.set_num_threads(peer_threads)
    torch.set_grad_enabled(False)
    torch.manual_seed(1)
    track = Racetrack(flags.build, threads, flags.only)
    cases = [case for shape in workloads.grid() for case in track.run(shape, groups)]
    if "owned" in groups:
        logs = workloads.logs(flags.data, flags.build / "bin/rowpool-bench") if flags.data else ()
        for shape in (*workloads.extras(), *logs):
            cases += track.run(shape, [shape.group])
    return cases
