"""Cases, their targets, and how they are shown."""

import itertools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

# Geometric means over the grid. Every other group must not lose.
TARGETS = {"same-buffers": 1.35, "huge-pages": 1.7, "owned": 2.0, "threads": 2.0}
LEAST_GRID_RATIO = 0.95


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    rowpool_s: float
    peer_s: float
    floor_s: float
    indices: int

    @property
    def ratio(self) -> float:
        return self.peer_s / self.rowpool_s


def _summary(group: str, cases: Sequence[Case]) -> str:
    mean = statistics.geometric_mean(case.ratio for case in cases)
    worst = min(cases, key=lambda case: case.ratio)
    least = LEAST_GRID_RATIO if group in TARGETS else 1
    text = f"{group}: {mean:.2f}x"
    if group in TARGETS:
        ceiling = statistics.geometric_mean(case.peer_s / case.floor_s for case in cases)
        verdict = "met" if mean >= TARGETS[group] else "MISSED"
        text += f" (target {TARGETS[group]}x {verdict}; the floor is {ceiling:.2f}x)"
    verdict = "" if worst.ratio >= least else f", UNDER {least}x"
    return f"{text}; lowest {worst.ratio:.2f}x, {worst.name}{verdict}"


def report(cases: Sequence[Case]) -> Iterator[str]:
    """A table for each group, then a line for each. `cases` are in group order."""
    groups = [(group, list(own)) for group, own in itertools.groupby(cases, lambda c: c.group)]
    for group, own in groups:
        yield f"\n{group:<32}  Rowpool us   FBGEMM us    floor us   ratio  of floor"
        for case in own:
            times = "".join(f"{1e6 * s:12.1f}" for s in (case.rowpool_s, case.peer_s, case.floor_s))
            yield f"  {case.name:<30}{times}{case.ratio:8.2f}{case.floor_s / case.rowpool_s:10.0%}"
    yield ""
    for group, own in groups:
        yield _summary(group, own)
