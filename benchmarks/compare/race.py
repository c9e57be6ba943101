"""Times contestants against each other on a noisy machine."""

import gc
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

Call = Callable[[], object]

_HELPERS = ThreadPoolExecutor(256)


def seconds(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def split(count: int, threads: int) -> list[slice]:
    """Even shares of `count` tables, one for each thread that can be given any."""
    shares = min(count, threads)
    return [slice(count * i // shares, count * (i + 1) // shares) for i in range(shares)]


def together(calls: Sequence[Call]) -> Call:
    """One call that makes `calls` at once, each on a thread. They must release the GIL."""
    if len(calls) == 1:
        return calls[0]

    def call() -> object:
        others = [_HELPERS.submit(other) for other in calls[1:]]
        return calls[0](), [other.result() for other in others]

    return call


def race(contestants: Sequence[Sequence[Call]], *, threaded: bool) -> list[float]:
    """The median time of each contestant's calls."""
    return [statistics.median(own) for own in all_times(contestants, threaded=threaded)]


def all_times(contestants: Sequence[Sequence[Call]], *, threaded: bool) -> list[list[float]]:
    """The times of each contestant's calls, taken in turn so that all meet the same noise.

    With threads, a contestant's idle workers spin on the cores that the next one needs. Each turn
    then starts with a pause, and with an untimed call that wakes its own workers.
    """
    times: list[list[float]] = [[] for _ in contestants]
    gc.disable()
    for turn in range(len(contestants[0])):
        # The order rotates, so that nobody always inherits the same cache.
        for offset in range(len(contestants)):
            who = (turn + offset) % len(contestants)
            if threaded:
                time.sleep(0.02)
                contestants[who][turn - len(contestants[who]) // 2]()
            times[who].append(seconds(contestants[who][turn]))
    gc.enable()
    return times
