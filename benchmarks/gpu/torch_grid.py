"""Times PyTorch's embedding bags on the cases in a file of rowpool-gpu-grid, and adds to it.

PyTorch gets its best case: all tables joined into one, so that a lookup is a single call.
"""

import argparse
import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

REQUESTS = 3
PERIOD = 4099

Lookup = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def make_lookup(row_format: str, rows: int, width: int, device: str) -> Lookup:
    block = torch.rand(PERIOD, width) * 2 - 1
    bits = {"int8": "byte", "int4": "4bit"}.get(row_format)
    if bits:
        block = getattr(torch.ops.quantized, f"embedding_bag_{bits}_prepack")(block)
    elif row_format == "fp16":
        block = block.half()
    table = block.to(device).repeat(math.ceil(rows / PERIOD), 1)[:rows]
    if bits:
        pool = getattr(torch.ops.quantized, f"embedding_bag_{bits}_rowwise_offsets")
        return lambda indices, offsets: pool(table, indices, offsets, include_last_offset=True)
    return lambda indices, offsets: torch.nn.functional.embedding_bag(
        indices, table, offsets, mode="sum", include_last_offset=True
    )


def draw_ids(rows: int, zipf: float, tables: int, count: int, device: str) -> torch.Tensor:
    """`count` for each table, from the curve that rowpool-bench draws from, hot rows scattered."""
    power = 1 - zipf
    low, high = 0.5**power, (rows + 0.5) ** power
    points = low + torch.rand(tables, count, dtype=torch.float64, device=device) * (high - low)
    ranks = (points ** (1 / power) - 0.5).long().clamp(0, rows - 1)
    same_each_time = torch.Generator().manual_seed(1)
    places = torch.randperm(rows, generator=same_each_time).to(device)
    firsts = torch.arange(tables, device=device)[:, None] * rows
    return (places[ranks] + firsts).flatten().int()


def seconds_of(call: Callable[[], object], device: str) -> float:
    if device == "cpu":
        begin = time.perf_counter()
        call()
        return time.perf_counter() - begin
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3


def time_case(grid: dict[str, Any], case: dict[str, Any], device: str) -> float:
    """As in rowpool-gpu-grid, an untimed call keeps the device busy before each timed one."""
    tables, count = grid["tables"], grid["batch"] * grid["bag_size"]
    lookup = make_lookup(case["format"], tables * case["rows"], case["width"], device)
    ids = [draw_ids(case["rows"], case["zipf"], tables, count, device) for _ in range(REQUESTS)]
    offsets = torch.arange(
        0, tables * count + 1, grid["bag_size"], dtype=torch.int32, device=device
    )
    seconds = []
    for call in range(0, 2 * grid["iterations"], 2):
        lookup(ids[call % REQUESTS], offsets)
        seconds.append(seconds_of(partial(lookup, ids[(call + 1) % REQUESTS], offsets), device))
    return statistics.median(seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="from rowpool-gpu-grid --json")
    parser.add_argument("--device", default="cuda", help="cpu serves only to try this script")
    given = parser.parse_args()
    grid = json.loads(given.file.read_text())
    print(f"torch {torch.__version__} on {given.device}")
    slower = 0
    for case in grid["cases"]:
        try:
            with torch.inference_mode():
                case["torch_us"] = 1e6 * time_case(grid, case, given.device)
        except (NotImplementedError, RuntimeError) as refusal:
            print(f"{case['name']:<18}torch could not run it: {str(refusal).splitlines()[0]}")
            continue
        ratio = case["torch_us"] / case["rowpool_us"]
        slower += ratio < 1
        verdict = "  MISSED" if ratio < 1 else ""
        taken = f"{case['torch_us'] / 1e3:9.3f} ms"
        print(f"{case['name']:<18}{taken}, {ratio:5.2f} times Rowpool's{verdict}")
    timed = sum("torch_us" in case for case in grid["cases"])
    print(f"Rowpool was slower than torch in {slower} of the {timed} cases that torch ran")
    given.file.write_text(json.dumps(grid, indent=1))
    return 0


if __name__ == "__main__":
    sys.exit(main())
