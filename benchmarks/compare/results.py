"""Cases, their targets, and how they are shown."""

import itertools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

# Geometric means over the grid. Every other group must not lose.
TARGETS = {"same-buffers": 1.35, "huge-pages": 1.7, "owned": 2.0}
FLOOR_TARGETS = {"owned": 0.85}
LEAST_GRID_RATIO = 0.95
# No training case may lose.
TRAINING_TARGETS = {"rowwise-adagrad": 1.5, "other": 3.0}
MOST_CHECK_SHARE = 0.05
# Here the peer is PyTorch.
MAX_GROUP = "max-pooling"
OPS_TARGETS = {"ops": 1.5}
SERVING_TARGETS = {"serving": 2.5}
# Here the peer is Rowpool with no writer, and each case may be this much slower.
LIVE_GROUP, MOST_LIVE_SLOWDOWN = "live-updates", 1.3


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    rowpool_s: float
    peer_s: float
    floor_s: float | None  # For an operator that copies, it is memcpy.
    indices: int
    check_share: float | None = None  # What the check for non-finite gradients adds to a step.

    @property
    def ratio(self) -> float:
        return self.peer_s / self.rowpool_s


def _summary(group: str, cases: Sequence[Case]) -> str:
    mean = statistics.geometric_mean(case.ratio for case in cases)
    worst = min(cases, key=lambda case: case.ratio)
    if group == LIVE_GROUP:
        met = "met" if 1 / worst.ratio <= MOST_LIVE_SLOWDOWN else "MISSED"
        return f"{group}: p99 up to {1 / worst.ratio:.2f}x (target {MOST_LIVE_SLOWDOWN}x {met})"
    least = LEAST_GRID_RATIO if group in TARGETS | OPS_TARGETS else 1
    text = f"{group}: {mean:.2f}x"
    if target := (TARGETS | TRAINING_TARGETS | OPS_TARGETS | SERVING_TARGETS).get(group):
        text += f" (target {target}x {'met' if mean >= target else 'MISSED'})"
    shares = [case.floor_s / case.rowpool_s for case in cases if case.floor_s]
    if len(shares) == len(cases):
        share = statistics.geometric_mean(shares)
        text += f", {share:.0%} of the floor"
        if least_share := FLOOR_TARGETS.get(group):
            text += f" (target {least_share:.0%} {'met' if share >= least_share else 'MISSED'})"
    verdict = "" if worst.ratio >= least else f", UNDER {least}x"
    return f"{text}; lowest {worst.ratio:.2f}x, {worst.name}{verdict}"


def report(cases: Sequence[Case]) -> Iterator[str]:
    """A table for each group, then a line for each. `cases` are in group order."""
    groups = [(group, list(own)) for group, own in itertools.groupby(cases, lambda c: c.group)]
    for group, own in groups:
        floor = "    floor us  of floor" if any(case.floor_s for case in own) else ""
        width = max(34, *(len(case.name) for case in own))
        other = {LIVE_GROUP: "No writer", MAX_GROUP: "PyTorch"}.get(group, "FBGEMM")
        yield f"\n{group:<{width + 2}}  Rowpool us{other:>9} us   ratio{floor}"
        for case in own:
            times = "".join(f"{1e6 * s:12.1f}" for s in (case.rowpool_s, case.peer_s))
            floor = f"{1e6 * s:12.1f}{s / case.rowpool_s:10.0%}" if (s := case.floor_s) else ""
            yield f"  {case.name:<{width}}{times}{case.ratio:8.2f}{floor}"
    yield ""
    for group, own in groups:
        yield _summary(group, own)
    if shares := {case.name: case.check_share for case in cases if case.check_share is not None}:
        worst = max(shares, key=lambda name: shares[name])
        met = "met" if shares[worst] <= MOST_CHECK_SHARE else "MISSED"
        yield (
            f"the check for non-finite gradients: {statistics.mean(shares.values()):.1%} of a step;"
            f" most {shares[worst]:.1%}, {worst} (target {MOST_CHECK_SHARE:.0%} {met})"
        )
