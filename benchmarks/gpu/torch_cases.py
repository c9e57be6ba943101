"""Times PyTorch on the lookups and steps in a file of rowpool-gpu-cases, and appends to it.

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

PERIOD = 4099
LEARNING_RATE = 0.125
PACKED = {"int8": "byte", "int4": "4bit"}
FLOATS = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}

Case = dict[str, Any]
Call = Callable[[torch.Tensor, torch.Tensor], object]


def make_table(case: Case, device: str) -> torch.Tensor:
    block = torch.rand(PERIOD, case["width"]) * 2 - 1
    if bits := PACKED.get(case["format"]):
        block = getattr(torch.ops.quantized, f"embedding_bag_{bits}_prepack")(block)
    elif case["format"] in FLOATS:
        block = block.to(getattr(torch, FLOATS[case["format"]]))
    else:
        raise NotImplementedError(f"it has no {case['format']} embedding bag on a GPU")
    rows = sum(case["rows"])
    return block.to(device).repeat(math.ceil(rows / PERIOD), 1)[:rows]


def make_step(case: Case, table: torch.Tensor) -> Call:
    """Row-wise Adagrad on the sparse gradient, since torch.optim has no such optimizer."""
    weights = table.detach().requires_grad_()
    state = torch.zeros(len(table), device=table.device)
    bags = len(case["rows"]) * case["batch"]
    gradient = (torch.rand(bags, case["width"], device=table.device) * 2 - 1).to(table.dtype)

    def step(ids: torch.Tensor, offsets: torch.Tensor) -> None:
        pooled = torch.nn.functional.embedding_bag(
            ids, weights, offsets, mode="sum", sparse=True, include_last_offset=True
        )
        summed = torch.autograd.grad(pooled, weights, gradient)[0].coalesce()
        rows, values = summed.indices()[0], summed.values().float()
        squares = state[rows] + values.square().mean(1)
        state[rows] = squares
        moves = values * (-LEARNING_RATE / (squares.sqrt() + 1e-8))[:, None]
        table.index_add_(0, rows, moves.to(table.dtype))

    return step


def make_call(case: Case, device: str) -> Call:
    table = make_table(case, device)
    if case["call"] == "step":
        return make_step(case, table)
    if case["call"] == "sequence":
        return lambda ids, _: torch.nn.functional.embedding(ids, table)
    if bits := PACKED.get(case["format"]):
        pool = getattr(torch.ops.quantized, f"embedding_bag_{bits}_rowwise_offsets")
        return lambda ids, offsets: pool(table, ids, offsets, include_last_offset=True)
    return lambda ids, offsets: torch.nn.functional.embedding_bag(
        ids, table, offsets, mode="sum", include_last_offset=True
    )


def draw_ids(rows: int, zipf: float, count: int, device: str) -> torch.Tensor:
    """From the curve that Rowpool's cases draw from. A prime scatters the hot rows."""
    power = 1 - zipf
    low, high = 0.5**power, (rows + 0.5) ** power
    points = low + torch.rand(count, dtype=torch.float64, device=device) * (high - low)
    return (points ** (1 / power) - 0.5).long().clamp(0, rows - 1) * 2654435761 % rows


def draw_requests(case: Case, device: str) -> tuple[list[torch.Tensor], torch.Tensor]:
    means = torch.tensor(case["bag_sizes"])[:, None]
    noise = torch.randn(len(means), case["batch"]) * case["bag_sigma"]
    lengths = (means + noise).round().clamp(min=0).long()
    offsets = torch.nn.functional.pad(lengths.flatten().cumsum(0), (1, 0))
    narrow = sum(case["rows"]) < 2**31 and case["call"] != "step"
    kind = torch.int32 if narrow else torch.int64
    requests = []
    for _ in range(case["inputs"]):
        first, parts = 0, []
        for rows, count in zip(case["rows"], lengths.sum(1).tolist(), strict=True):
            parts.append(first + draw_ids(rows, case["zipf"], count, device))
            first += rows
        requests.append(torch.cat(parts).to(kind))
    return requests, offsets.to(device, kind)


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


def time_case(case: Case, device: str) -> float:
    """As in rowpool-gpu-cases, an untimed call goes before each timed one."""
    call = make_call(case, device)
    ids, offsets = draw_requests(case, device)
    seconds = []
    for i in range(0, 2 * case["iterations"], 2):
        call(ids[i % len(ids)], offsets)
        if case["pace"] == "eager" and device != "cpu":
            torch.cuda.synchronize()
        seconds.append(seconds_of(partial(call, ids[(i + 1) % len(ids)], offsets), device))
    return statistics.median(seconds)


def compare(case: Case, device: str) -> Case:
    try:
        with torch.inference_mode(case["call"] != "step"):
            taken = 1e6 * time_case(case, device)
    except (NotImplementedError, RuntimeError) as refusal:
        return {"status": "skipped", "reason": str(refusal).partition("\n")[0]}
    return {
        "status": "passed",
        "torch_us": round(taken, 3),
        "rowpool_us": case["us"],
        "target": "met" if case["us"] <= taken else "missed",
    }


def is_comparable(line: Case) -> bool:
    is_timed = line["status"] == "passed" and line.get("us") is not None
    is_lookup = line.get("call") in ("pooled", "sequence", "step")
    return is_timed and is_lookup and line["pace"] != "graph"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="from rowpool-gpu-cases time --json")
    parser.add_argument("--after-lines", type=int, default=0, help="the lines of earlier runs")
    parser.add_argument("--skip", type=int, default=0, help="the cases that are already done")
    parser.add_argument("--list", action="store_true", help="only name the cases")
    parser.add_argument("--device", default="cuda", help="cpu serves only to try this script")
    given = parser.parse_args()
    lines = map(json.loads, given.file.read_text().splitlines()[given.after_lines :])
    for case in list(filter(is_comparable, lines))[given.skip :]:
        name = f"torch/{case['case']}"
        if given.list:
            print(name)
            continue
        found = compare(case, given.device)
        line = {"case": name, "card": case["card"], "torch": torch.__version__, **found}
        with given.file.open("a") as file:
            print(json.dumps(line), file=file)
        print(f"{name:<36}" + "  ".join(f"{k} {v}" for k, v in found.items()), flush=True)
        if given.device != "cpu":
            try:
                torch.cuda.synchronize()
            except RuntimeError:
                # A kernel's fault ruins the process, so the remaining cases need another.
                return 1
            torch.cuda.empty_cache()
    return 0


if __name__ == "__main__":
    sys.exit(main())
