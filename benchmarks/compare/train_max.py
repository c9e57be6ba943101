"""Races a step of max pooling with SGD against PyTorch's embedding_bag. FBGEMM has no max."""

import re
import sys
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch

import c_abi
import race
import workloads
from c_training import Trainer, tensor_of
from results import MAX_GROUP, Case

ROUNDS = 15
LEARNING_RATE = 0.01
SGD, TORCH_MAX = 0, 2
DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
SETUPS = (("fp32", 32), ("fp32", 128), ("fp16", 128), ("bf16", 128))


def _peer_step(
    tables: Sequence[torch.Tensor],
    request: workloads.Request,
    gradient: torch.Tensor,
    id_type: torch.dtype,
    threads: int,
) -> race.Call:
    """PyTorch at its best, which is several times faster than its usual way.

    Autograd gives a max only a dense gradient. So this calls the operator itself, which also
    returns each column's winning row, and adds to just those weights. The operator uses one thread,
    so the tables are split among threads. Each table's inputs are made ready beforehand.
    """
    count, width = len(tables), tables[0].shape[1]
    ids = request[0].to(id_type).chunk(count)
    offsets = request[1][: len(gradient) + 1].to(id_type)
    gradients = [part.to(tables[0].dtype).reshape(-1) for part in gradient.chunk(count, dim=1)]
    columns = torch.arange(width, dtype=id_type)

    def step(share: slice) -> None:
        for table, own, values in zip(tables[share], ids[share], gradients[share], strict=True):
            *_, winners = torch.embedding_bag(
                table, own, offsets, False, TORCH_MAX, False, None, True
            )
            places = torch.add(columns, winners, alpha=width, out=winners).view(-1)
            table.view(-1).index_add_(0, places, values, alpha=-LEARNING_RATE)

    return race.together([partial(step, share) for share in race.split(count, threads)])


def _check_agreement(ours: Trainer, theirs: Sequence[torch.Tensor], name: str) -> None:
    """Allows for rounding alone, so a gradient that reached another row would show."""
    for view, other in zip(ours.views, theirs, strict=True):
        tolerance = 16 * torch.finfo(other.dtype).eps
        if not (tensor_of(view, other.dtype) - other).abs_().max() <= tolerance:
            raise RuntimeError(f"{name}: Rowpool and PyTorch disagree")


def _race(
    library: c_abi.Rowpool, shape: workloads.Shape, skews: list[str], threads: int
) -> Iterator[Case]:
    rows, width, row_format = shape.tables[0]
    dtype = DTYPES[row_format]
    values = torch.empty(rows, width, dtype=dtype).uniform_(-1, 1)
    given = c_abi.table_view(values.view(torch.uint8), width, row_format)
    # Rowpool allocates PyTorch's tables too, so that both sides have huge pages.
    owned = [library.own_copy(given) for _ in shape.tables]
    views = [view for _, view in owned]
    theirs = [tensor_of(view, dtype) for view in views]
    random = np.random.default_rng(1)
    first = shape.draws["uniform"](random)
    gradient = torch.randn((len(first[1]) - 1) // len(views), len(views) * width).to(dtype).float()
    ours = Trainer(
        library, views, SGD, LEARNING_RATE, (len(first[0]), len(first[1])), pooling="max"
    )

    # A step of the usual size would be lost in the rounding of 16-bit weights.
    large = 64 * gradient
    ours.bind(first, large)()
    _peer_step(theirs, first, large, torch.int64, threads)()
    _check_agreement(ours, theirs, shape.name)

    for skew in skews:
        requests = [shape.draws[skew](random) for _ in range(ROUNDS)]
        steps: list[Sequence[race.Call]] = [[ours.bind(r, gradient) for r in requests]]
        for id_type in (torch.int32, torch.int64):
            steps.append([_peer_step(theirs, r, gradient, id_type, threads) for r in requests])
        own_s, *peer_s = race.race(steps, threaded=True)
        print(f"{shape.name}-{skew}: {min(peer_s) / own_s:.2f}x", file=sys.stderr)
        yield Case(f"{shape.name}-{skew}", shape.group, own_s, min(peer_s), None, len(first[0]))


def run(library: c_abi.Rowpool, only: str, threads: int) -> list[Case]:
    # The threads that share out the tables take all the cores.
    torch.set_num_threads(1)
    cases: list[Case] = []
    for row_format, width in SETUPS:
        shape = workloads.training(MAX_GROUP, f"sgd-{row_format}-{width}", width, row_format)
        skews = [s for s in shape.draws if re.search(only, f"{MAX_GROUP} {shape.name}-{s}")]
        if skews:
            cases += _race(library, shape, skews, threads)
    return cases
