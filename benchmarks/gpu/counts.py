"""Counts what whole calls cost under the PTX interpreter ptxsim, as an H100. These are no times."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple


class Costs(NamedTuple):
    instructions: float  # Of warps, for each id, as are the next three.
    trips: float  # Waits for memory that follow each other, over all warps.
    loaded: float  # Sectors, with no cache.
    stored: float
    chain: float  # The waits of each launch's slowest warp, added up.
    launches: float


ONE_HOT = "lookup --features 1 --batch 65536 --bag-size 1"
BAGS = "lookup --features 1 --batch 16384 --bag-size 20"
WIDE_BAGS = "lookup --features 1 --batch 4096 --bag-size 20 --rows 100000 --width 256"
BLOCKS = ("q8_0", "mxfp8", "q4_0", "iq4_nl", "mxfp4", "nvfp4", "q4_k", "q6_k")
SEQUENCE = "lookup --features 1 --batch 4096 --bag-size 20 --pooling none"
STEP = "train --optimizer rowwise-adagrad"
UNIFORM_STEP = f"{STEP} --features 8 --rows 32768 --batch 256 --bag-size 20"
CASES = {
    "one-hot-16": f"{ONE_HOT} --width 16",
    "one-hot-32": f"{ONE_HOT} --width 32",
    "one-hot-128": f"{ONE_HOT} --width 128",
    "bags-16": f"{BAGS} --width 16",
    "bags-32": f"{BAGS} --width 32",
    "bags-128": f"{BAGS} --width 128",
    "uneven-32": f"{BAGS} --bag-sigma 10 --width 32",
    "fp16-128": f"{BAGS} --width 128 --format fp16",
    "fp8-128": f"{BAGS} --width 128 --format fp8_e4m3",
    "int8-128": f"{BAGS} --width 128 --format int8",
    "int4-128": f"{BAGS} --width 128 --format int4",
    "int2-128": f"{BAGS} --width 128 --format int2",
    **{f"{name}-256": f"{WIDE_BAGS} --format {name}" for name in ("int8", "int4", *BLOCKS)},
    "sequence-16": f"{SEQUENCE} --width 16",
    "sequence-128": f"{SEQUENCE} --width 128",
    "dlrm-v2": "lookup --preset dlrm-v2 --fit 0.3 --batch 2048",
    "step-16": f"{UNIFORM_STEP} --width 16",
    "step-32": f"{UNIFORM_STEP} --width 32",
    "step-128": f"{UNIFORM_STEP} --width 128",
    "step-fp16-128": f"{UNIFORM_STEP} --width 128 --format fp16",
    "step-one-hot": f"{STEP} --features 26 --rows 100000 --batch 2048 --bag-size 1 --width 16",
    "step-zipf": f"{STEP} --features 8 --rows 32768 --batch 2048 --bag-size 20 --zipf 1.05"
    " --width 128",
}

# The manual's table is the limit, with this much room for another version of nvcc.
MANUAL = Path(__file__).resolve().parents[2] / "docs/gpu-performance.md"
ROOM = 1.05


def published() -> dict[str, Costs]:
    rows = re.findall(r"^\| `([\w-]+)` \|([ \d.|]+)\|$", MANUAL.read_text(), re.M)
    return {name: Costs(*map(float, cells.split("|"))) for name, cells in rows if name in CASES}


def count(command: list[str], words: str) -> Costs:
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder, "stats")
        done = subprocess.run(
            [*command, *words.split(), "--device", "cuda", "--json", "--output", f"{folder}/out"],
            env={**os.environ, "PTXSIM_STATS": str(stats), "PTXSIM_ARCH": "90"},
            check=True,
            stdout=subprocess.PIPE,
        )
        launches = [json.loads(line) for line in stats.read_text().splitlines()]
    # The program converts the result afterwards, to write it.
    launches = [launch for launch in launches if "convert_rows" not in launch["kernel"]]
    ids = json.loads(done.stdout)["indices"]

    def total(key: str) -> float:
        return sum(float(launch[key]) for launch in launches)

    instructions, trips, loaded, stored = (
        total(key) / ids for key in ("warp_instructions", "trips", "load_sectors", "store_sectors")
    )
    return Costs(instructions, trips, loaded, stored, total("most_trips"), len(launches))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", nargs="+", help="the interpreter, then rowpool-bench")
    command = parser.parse_args().command
    limits = published()
    failed = False
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        counted = pool.map(lambda words: count(command, words), CASES.values())
        for name, costs in zip(CASES, counted, strict=True):
            most = limits.get(name, Costs(0, 0, 0, 0, 0, 0))
            over = [
                key for key, value in costs._asdict().items() if value > ROOM * getattr(most, key)
            ]
            failed |= bool(over)
            cells = " | ".join(f"{value:.3g}" for value in costs)
            print(f"| `{name}` | {cells} |{'  FAILED: ' + ', '.join(over) if over else ''}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
