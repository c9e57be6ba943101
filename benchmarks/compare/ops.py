"""Races the operators around a lookup."""

import argparse
import ctypes as c
import functools
import re
import sys
from collections.abc import Sequence

import torch

import race
from ops_cases import OpCase, Size, cases
from results import Case

SIZES = (
    Size("serving", features=26, batch=256, bag=10, history=32, width=64, ranks=4),
    Size("training", features=64, batch=4096, bag=20, history=64, width=128, ranks=8),
)
TYPES = {torch.int32: b"I32", torch.int64: b"I64", torch.float32: b"F32"}
ROUNDS = 11
# Calls are repeated until a turn is this long.
TURN_SECONDS = 0.004


def _longs(values: Sequence[int]) -> tuple[object, c.c_size_t]:
    return (c.c_int64 * len(values))(*values), c.c_size_t(len(values))


def _bind(library: c.CDLL, case: OpCase, outputs: list[torch.Tensor], entries: int) -> race.Call:
    library.rowpool_ops_begin(*_longs(case.numbers))
    for is_output, tensors in enumerate((case.inputs, outputs)):
        for each in tensors:
            data = c.c_void_p(each.data_ptr())
            library.rowpool_ops_add(is_output, TYPES[each.dtype], data, *_longs(each.shape))
    library.rowpool_ops_bind(case.op.encode(), c.c_int64(entries))
    library.rowpool_ops_run.restype = c.c_bool
    return library.rowpool_ops_run


def _memcpys(library: c.CDLL, size: int, threads: int) -> list[race.Call]:
    """On one thread and on all."""
    buffers = torch.ones(2, size, dtype=torch.uint8)

    def copy(shares: int) -> None:
        to, source = (c.c_void_p(buffers.data_ptr() + start) for start in (0, size))
        library.rowpool_ops_memcpy(to, source, c.c_size_t(size), shares)

    return [functools.partial(copy, shares) for shares in (1, threads)]


def _repeat(call: race.Call, count: int) -> None:
    for _ in range(count):
        call()


def _race(library: c.CDLL, case: OpCase, size: Size, threads: int) -> Case:
    name = f"{case.name}-{size.name}"
    expected = case.expected()
    outputs = [torch.full_like(each, 77) for each in expected]
    ours = _bind(library, case, outputs, size.ranks * size.features * size.batch)
    if not ours():
        raise RuntimeError(f"{name}: Rowpool refused it")
    for own, other in zip(outputs, expected, strict=True):
        torch.testing.assert_close(own, other, rtol=0, atol=1e-3 * own.is_floating_point())
    calls = [ours, case.peer]
    if case.copies:
        calls += _memcpys(library, sum(each.nbytes for each in outputs), threads)
    counts = [int(TURN_SECONDS / min(race.seconds(f) for _ in range(3))) + 1 for f in calls]
    turns = [
        [functools.partial(_repeat, f, n)] * ROUNDS for f, n in zip(calls, counts, strict=True)
    ]
    own_s, peer_s, *copy_s = (
        s / n for s, n in zip(race.race(turns, threaded=True), counts, strict=True)
    )
    print(f"{name}: {peer_s / own_s:.2f}x", file=sys.stderr)
    return Case(name, "ops", own_s, peer_s, min(copy_s, default=None), outputs[0].numel())


def run(flags: argparse.Namespace, threads: int) -> list[Case]:
    torch.set_num_threads(threads)
    library = c.CDLL(str(flags.build / "benchmarks/librowpool_ops_race.so"))
    return [
        _race(library, case, size, threads)
        for size in SIZES
        for case in cases(size)
        if re.search(flags.only, f"ops {case.name}-{size.name}")
    ]
