"""Small requests to many tables: p99 against FBGEMM's, and with a writer against none."""

import argparse
import ctypes as c
import functools
import gc
import re
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

import lookup
import peer
import workloads
from c_abi import Rowpool, TableView
from race import Call, all_times, seconds
from results import Case
from workloads import Request

# Calls that are timed, and the different requests among them.
BATCHES = {1: (20000, 4000), 16: (5000, 1000), 256: (1500, 100)}
SHARE_WRITTEN_A_SECOND = 0.01
PHASE_SECONDS = 0.25


def _p99_beyond_empty(times: Sequence[float], empty: Call) -> float:
    """Takes off what Python costs, and all else that a call costs before it reads a row."""
    # A virtual machine can stall for a second on end, which would be the whole tail of both sides.
    p99 = statistics.median(float(np.percentile(part, 99)) for part in np.array_split(times, 5))
    return p99 - statistics.median(seconds(empty) for _ in range(999))


class LiveRace:
    def __init__(self, build: Path, views: Sequence[TableView]) -> None:
        self._library = c.CDLL(str(build / "benchmarks/librowpool_live_race.so"))
        self._library.live_race_create.restype = c.c_void_p
        self._library.live_race_stop_writing.restype = c.c_int64
        array = (c.POINTER(TableView) * len(views))(*map(c.pointer, views))
        self._race = c.c_void_p(self._library.live_race_create(array, c.c_size_t(len(views))))
        self._rows = sum(view.rows for view in views)

    def bind(self, request: Request, out: torch.Tensor) -> Call:
        indices, offsets, result = (c.c_void_p(each.data_ptr()) for each in (*request[:2], out))
        bags = c.c_int64(len(request[1]) - 1)
        look_up = self._library.live_race_look_up
        return functools.partial(look_up, self._race, indices, offsets, bags, result)

    def times(self, calls: Sequence[Call], count: int) -> tuple[list[float], list[float]]:
        """With the writer and without, in short phases so that both meet the same noise."""
        written = busy = 0.0
        times: tuple[list[float], list[float]] = [], []
        gc.disable()
        while min(map(len, times)) < count or busy < 20 * PHASE_SECONDS:
            self._library.live_race_start_writing(self._race, c.c_double(SHARE_WRITTEN_A_SECOND))
            for own in times:
                start = time.perf_counter()
                while (elapsed := time.perf_counter() - start) < PHASE_SECONDS:
                    own.append(seconds(calls[sum(map(len, times)) % len(calls)]))
                if own is times[0]:
                    written += self._library.live_race_stop_writing(self._race)
                    busy += elapsed
        gc.enable()
        share = written / busy / self._rows
        print(f"  the writer wrote {share:.2%} of the rows a second", file=sys.stderr)
        if share < 0.9 * SHARE_WRITTEN_A_SECOND:
            raise RuntimeError("the writer fell behind")
        return times

    def close(self) -> None:
        self._library.live_race_destroy(self._race)


def _cases(build: Path, wanted: Sequence[tuple[str, int]]) -> Iterator[Case]:
    shape = workloads.serving(list(BATCHES))
    module = lookup.filled_module(shape)
    rowpool = Rowpool(build, 1)
    tables, views = zip(*map(rowpool.own_copy, lookup.table_views(shape, module)), strict=True)
    plan, live = rowpool.plan(views), LiveRace(build, views)
    random = np.random.default_rng(1)
    empty = shape.draws["empty-call"](random)
    for group, batch in wanted:
        name, (count, different) = f"batch-{batch}", BATCHES[batch]
        ours, theirs = ([shape.draws[name](random) for _ in range(different)] for _ in range(2))
        expected = module.forward(*ours[0])
        out = torch.full_like(expected, float("nan"))
        if group == "serving":
            bind = functools.partial(rowpool.bind, plan, sequence=False, vbe=None)
            calls = [bind(request, out) for request in ours]
            lookup.check_same(name, calls[0](), expected)
            peer_calls = [functools.partial(module.forward, *request) for request in theirs]
            turns = count // different
            own_times, peer_times = all_times([calls * turns, peer_calls * turns], threaded=False)
            own_s = _p99_beyond_empty(own_times, bind(empty, out[:1]))
            peer_s = _p99_beyond_empty(peer_times, functools.partial(module.forward, *empty))
        else:
            live_calls = [live.bind(request, out) for request in ours]
            if any(call() for call in live_calls):
                raise RuntimeError(f"{name}: a lookup of the live plan failed")
            both = live.times(live_calls, count)
            own_s, peer_s = (_p99_beyond_empty(own, live.bind(empty, out)) for own in both)
        print(f"  {group} {name}: {peer_s / own_s:.2f}x", file=sys.stderr)
        yield Case(name, group, own_s, peer_s, None, len(ours[0][0]))
    live.close()
    del tables


def run(flags: argparse.Namespace) -> list[Case]:
    peer.require_jit()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    # The writer comes last, since the answers no longer agree after it.
    wanted = [
        (group, batch)
        for group in ("serving", "live-updates")
        for batch in BATCHES
        if re.search(flags.only, f"{group} batch-{batch}")
    ]
    return list(_cases(flags.build, wanted)) if wanted else []
