"""Races Rowpool against FBGEMM. `./build.sh compare` builds what this needs and runs it."""

import argparse
import dataclasses
import json
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from results import TARGETS, Case, report


def _in_this_process(
    flags: argparse.Namespace, groups: list[str], threads: int, peer_threads: int
) -> list[Case]:
    import lookup  # noqa: PLC0415 (FBGEMM reads its settings as it loads)
    import ops  # noqa: PLC0415
    import serving  # noqa: PLC0415
    import train  # noqa: PLC0415

    if flags.suite == "ops":
        return ops.run(flags, threads)
    if flags.suite == "train":
        return train.run(flags, threads)
    if groups == ["serving"]:
        return serving.run(flags)
    return lookup.run(flags, groups, threads, peer_threads)


def _run(
    flags: argparse.Namespace, groups: list[str], threads: int, peer_threads: int
) -> list[Case]:
    """Each thread setting of FBGEMM needs a process of its own."""
    os.environ.update(
        FBGEMM_TBE_MAX_NUM_THREADS=str(peer_threads),
        FBGEMM_TBE_MIN_TABLES_PER_THREAD="1",
        # FBGEMM allocates its output on every call. These spare it the page faults.
        MALLOC_MMAP_MAX_="0",
        MALLOC_TRIM_THRESHOLD_=str(2**34),
    )
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_in_this_process, flags, groups, threads, peer_threads).result()


def _cores() -> int:
    return len(os.sched_getaffinity(0))


def _lookup(flags: argparse.Namespace) -> list[Case]:
    cases = _run(flags, ["threads-split"], _cores(), 1)
    cases += _run(flags, ["same-buffers", "huge-pages", "owned"], 1, 1)
    cases += _run(flags, ["serving"], 1, 1)
    order = list(dict.fromkeys([*TARGETS, *(case.group for case in cases)]))
    return sorted(cases, key=lambda case: order.index(case.group))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./build.sh compare", description="Races FBGEMM.")
    parser.add_argument("suite", choices=["lookup", "train", "ops"])
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the cases here")
    parser.add_argument(
        "--only", default="", metavar="REGEX", help="cases whose 'group name' matches"
    )
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder with the real logs")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.json and not os.access(flags.json.parent, os.W_OK):
        parser.error(f"cannot write {flags.json}")
    if flags.suite == "lookup" and not flags.data:
        print("Without --data, the real logs are left out.", file=sys.stderr)
    cases = _lookup(flags) if flags.suite == "lookup" else _run(flags, [], _cores(), _cores())
    if not cases:
        parser.error(f"no case matches '{flags.only}'")
    print("\n".join(report(cases)))
    if flags.json:
        flags.json.write_text(
            json.dumps({"cases": [dataclasses.asdict(c) for c in cases]}, indent=1)
        )


if __name__ == "__main__":
    main()
