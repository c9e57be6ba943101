"""Counts what a row costs under the PTX interpreter ptxsim, beside cuEmbed. These are no times."""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

BAGS = 16384
LENGTH = 20
WIDTH = 128
SECTOR = 32

# cuEmbed's warp instructions and load sectors a row, for the same lookup with no bounds checks.
CUEMBED = {"fp32": (15.65, 17.1), "fp16": (15.9, 9.06)}
QUANTIZED_ROW_BYTES = {
    "fp8": WIDTH,
    "int8": WIDTH + 4,
    "int4": WIDTH // 2 + 4,
    "int2": WIDTH // 4 + 4,
}
SPARE_SECTORS = 1.5


def sectors_spanned(row_bytes: int) -> float:
    """The mean over rows that follow each other without padding."""
    starts = [row * row_bytes % SECTOR for row in range(SECTOR)]
    return sum(math.ceil((start + row_bytes) / SECTOR) for start in starts) / len(starts)


def count(command: list[str], row_format: str) -> tuple[float, float]:
    """Over all the launches of one checked lookup."""
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder, "stats")
        shape = f"--features 1 --batch {BAGS} --bag-size {LENGTH} --width {WIDTH}".split()
        flags = ["--device", "cuda", "--format", row_format, "--output", f"{folder}/out"]
        environment = {**os.environ, "PTXSIM_STATS": str(stats), "PTXSIM_ARCH": "80"}
        subprocess.run(
            [*command, "lookup", *shape, *flags],
            env=environment,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        launches = [json.loads(line) for line in stats.read_text().splitlines()]
    # The program converts the result afterwards, to write it.
    launches = [launch for launch in launches if "convert_rows" not in launch["kernel"]]
    rows = BAGS * LENGTH
    return (
        sum(launch["warp_instructions"] for launch in launches) / rows,
        sum(launch["load_sectors"] for launch in launches) / rows,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", nargs="+", help="the interpreter, then rowpool-bench")
    command = parser.parse_args().command
    limits = CUEMBED | {
        name: (math.inf, sectors_spanned(size) + SPARE_SECTORS)
        for name, size in QUANTIZED_ROW_BYTES.items()
    }
    missed = False
    for row_format, (most_instructions, most_sectors) in limits.items():
        instructions, sectors = count(command, row_format)
        over = instructions > most_instructions or sectors > most_sectors
        missed |= over
        print(
            f"{row_format:<6}{instructions:6.2f} instructions (limit {most_instructions:5.2f})"
            f"{sectors:7.2f} sectors (limit {most_sectors:5.2f}){'  FAILED' if over else ''}"
        )
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
