"""Races whole training steps: the lookup, the backward pass and the update."""

import argparse
import re
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

import c_abi
import peer
import race
import train_max
import workloads
from c_training import Trainer, tensor_of
from results import Case

ROUNDS = 15
LEARNING_RATE = 0.01
KINDS = {"sgd": 0, "adagrad": 1, "rowwise-adagrad": 2}
PEER_KINDS = {
    "sgd": "EXACT_SGD",
    "adagrad": "EXACT_ADAGRAD",
    "rowwise-adagrad": "EXACT_ROWWISE_ADAGRAD",
}
# FBGEMM's one tuned path, and then the others.
SETUPS = (
    ("rowwise-adagrad", "rowwise-adagrad", "fp32"),
    ("other", "sgd", "fp32"),
    ("other", "adagrad", "fp32"),
    ("other", "rowwise-adagrad", "fp16"),
)


def _check_agreement(ours: list[torch.Tensor], theirs: list[torch.Tensor], name: str) -> None:
    """Adagrad's first step is a sign, so a few sums near zero may go either way."""
    for own, other in zip(ours, theirs, strict=True):
        tolerance = 1e-5 if other.dtype == torch.float32 else 2e-3
        if ((own - other).abs() > tolerance).sum() > 100:
            raise RuntimeError(f"{name}: Rowpool and FBGEMM disagree")


def _check_share(
    ours: Trainer, requests: Sequence[workloads.Request], gradient: torch.Tensor
) -> float:
    """The median over pairs of steps, whose requests differ so that neither warms the cache."""
    checked = [ours.bind(r, gradient) for r in requests]
    unchecked = [ours.bind(r, gradient, check_finite=False) for r in requests]
    half = len(requests) // 2
    pairs = race.all_times([checked * 6, (unchecked[half:] + unchecked[:half]) * 6], threaded=False)
    return statistics.median(a / b for a, b in zip(pairs[0], pairs[1], strict=True)) - 1


def _race(
    library: c_abi.Rowpool, shape: workloads.Shape, optimizer: str, skews: list[str]
) -> Iterator[Case]:
    _, width, row_format = shape.tables[0]
    module = peer.training_module(
        shape.tables,
        optimizer=getattr(peer.configs.EmbOptimType, PEER_KINDS[optimizer]),
        learning_rate=LEARNING_RATE,
    )
    for table in module.split_embedding_weights():
        table.uniform_(-1, 1)
    views = [c_abi.table_view(rows, width, row_format) for rows in peer.table_bytes(module)]
    random = np.random.default_rng(1)
    requests = {skew: [shape.draws[skew](random) for _ in range(ROUNDS)] for skew in skews}
    indices, offsets, _ = requests[skews[0]][0]
    gradient = torch.randn((len(offsets) - 1) // len(views), len(views) * width)
    ours = Trainer(library, views, KINDS[optimizer], LEARNING_RATE, (len(indices), len(offsets)))

    def peer_step(request: workloads.Request) -> Callable[[], object]:
        # Its training module casts any other type to int64 on each call.
        wide = request[0].long(), request[1].long()
        return lambda: module(*wide).backward(gradient)

    ours.bind(requests[skews[0]][0], gradient)()
    peer_step(requests[skews[0]][0])()
    theirs = module.split_embedding_weights()
    trained = [tensor_of(view, t.dtype) for view, t in zip(ours.views, theirs, strict=True)]
    _check_agreement(trained, theirs, shape.name)

    for skew in skews:
        steps: list[Sequence[Callable[[], object]]] = [
            [ours.bind(r, gradient) for r in requests[skew]],
            [peer_step(r) for r in requests[skew]],
        ]
        own_s, peer_s = race.race(steps, threaded=True)
        share = _check_share(ours, requests[skew], gradient)
        print(f"{shape.name}-{skew}: {peer_s / own_s:.2f}x, check {share:.1%}", file=sys.stderr)
        yield Case(f"{shape.name}-{skew}", shape.group, own_s, peer_s, None, len(indices), share)


def run(flags: argparse.Namespace, threads: int) -> list[Case]:
    peer.require_jit()
    torch.set_num_threads(threads)
    print(f"{peer.VERSION}, {threads} threads", file=sys.stderr)
    library = c_abi.Rowpool(flags.build, threads)
    cases: list[Case] = []
    for group, optimizer, row_format in SETUPS:
        for width in (32, 128):
            shape = workloads.training(
                group, f"{optimizer}-{row_format}-{width}", width, row_format
            )
            skews = [s for s in shape.draws if re.search(flags.only, f"{group} {shape.name}-{s}")]
            if skews:
                cases += _race(library, shape, optimizer, skews)
    return cases + train_max.run(library, flags.only, threads)
