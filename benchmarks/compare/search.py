"""Races the clipping search against PyTorch's `optimized_qparams`, on one thread."""

import argparse
import json
import subprocess
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from results import Case

BITS = (4, 2)
TARGET = 10


def sources(tables: Path | None, name: str | None) -> dict[str, torch.Tensor]:
    torch.manual_seed(1)
    made = {f"normal-w{width}": torch.randn(2**20 // width, width) for width in (16, 64, 384)}
    made["heavy-tails-w128"] = torch.distributions.StudentT(4).sample(torch.Size((8192, 128)))
    if tables:
        made[str(name)] = load_file(tables)[name].float()
    return made


def error_of(rows: torch.Tensor, packed: torch.Tensor, bits: int) -> float:
    decoded = getattr(torch.ops.quantized, f"embedding_bag_{bits}bit_unpack")(packed)
    return float((decoded - rows).double().norm() / rows.double().norm())


def race(bench: str, name: str, rows: torch.Tensor, bits: int) -> Case:
    pack = getattr(torch.ops.quantized, f"embedding_bag_{bits}bit_prepack")
    start = time.perf_counter()
    theirs = pack(rows, optimized_qparams=True)
    peer_s = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        save_file({"rows": rows}, f"{folder}/in")
        # With its scales at the back, a row has PyTorch's layout.
        flags = f"--search --format int{bits} --scales back --threads 1 --json".split()
        command = [bench, "quantize", "--tables", f"{folder}/in", "--output", f"{folder}/out"]
        report = json.loads(subprocess.check_output([*command, *flags]))
        ours = load_file(f"{folder}/out")["rows"]
    case = Case(f"int{bits}-{name}", "search", report["p50_s"], peer_s, None, len(rows))
    plain, peer, own = (error_of(rows, each, bits) for each in (pack(rows), theirs, ours))
    verdict = "met" if own <= peer and case.ratio >= TARGET else "MISSED"
    print(f"{case.name:<44}{plain:9.2%}{peer:9.2%}{own:9.2%}{case.ratio:8.1f}x  {verdict}")
    return case


def main() -> None:
    parser = argparse.ArgumentParser("./build.sh compare search", description=__doc__)
    parser.add_argument("--bench", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--tables", type=Path, help="a safetensors file")
    parser.add_argument("--table", help="the tensor of it to race too")
    parser.add_argument("--json", type=Path, required=True)
    given = parser.parse_args()
    if bool(given.tables) != bool(given.table):
        parser.error("--tables and --table go together")
    torch.set_num_threads(1)
    print(f"{'Relative error':<44}{'plain':>9}{'PyTorch':>9}{'Rowpool':>9}{'speed':>9}")
    cases = [
        race(given.bench, name, rows, bits)
        for name, rows in sources(given.tables, given.table).items()
        for bits in BITS
    ]
    given.json.write_text(json.dumps({"cases": [asdict(case) for case in cases]}, indent=1))


if __name__ == "__main__":
    main()
