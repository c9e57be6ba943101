"""Compiles kernel files and judges ptxas's report: no local memory, and enough occupancy."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
REGISTERS = 65536
OLDEST_JUDGED_FOR_OCCUPANCY = 75
# Their two rows a warp fill the 100 KiB of shared memory of sm_89 and sm_120 at five blocks.
LOWER_OCCUPANCY = {"update_rows": 0.4, "accumulate_rows": 0.4}
BLOCK_WARPS = {"list_features": 16, "run_joined": 8, "number_rows": 8, "radix_sort": 8}
# Rowpool's own kernels, perhaps in an unnamed namespace.
KERNEL_REPORT = re.compile(
    r"Compiling entry function '_ZN7rowpool\w*?gpu(?:\d+_GLOBAL__N_\w+?_cu_[0-9a-f]{8})?"
    r"\d+([a-z_]+)(.*?)(?=Compiling entry|\Z)",
    re.S,
)


@dataclass(frozen=True)
class Multiprocessor:
    warps: int
    shared_kib: int
    reserved_bytes: int  # Of shared memory, for each block.


MULTIPROCESSORS = {
    60: Multiprocessor(64, 64, 0),
    70: Multiprocessor(64, 96, 0),
    75: Multiprocessor(32, 64, 0),
    80: Multiprocessor(64, 164, 1024),
    89: Multiprocessor(48, 100, 1024),
    90: Multiprocessor(64, 228, 1024),
    100: Multiprocessor(64, 228, 1024),
    120: Multiprocessor(48, 100, 1024),
}


@dataclass(frozen=True)
class Kernel:
    name: str
    architecture: int
    registers: int
    shared_bytes: int
    local_bytes: int

    def occupancy(self) -> float:
        limits = MULTIPROCESSORS[self.architecture]
        block_warps = BLOCK_WARPS.get(self.name, 4)
        by_registers = REGISTERS // (32 * round_up(self.registers, 8)) // block_warps
        shared = round_up(self.shared_bytes + limits.reserved_bytes, 256)
        by_shared = limits.shared_kib * 1024 // max(shared, 1)
        return (
            min(limits.warps // block_warps, by_registers, by_shared) * block_warps / limits.warps
        )

    def is_within_limits(self) -> bool:
        old = self.architecture < OLDEST_JUDGED_FOR_OCCUPANCY
        least = LOWER_OCCUPANCY.get(self.name, 0.5)
        return self.local_bytes == 0 and (old or self.occupancy() >= least)


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def total(pattern: str, text: str) -> int:
    return sum(map(int, re.findall(pattern, text)))


def compile_kernels(nvcc: str, source: str, architecture: int) -> list[Kernel]:
    flags = ["-std=c++20", "-fmad=false", f"-arch=sm_{architecture}", "-Xptxas=-v", "-cubin"]
    command = [nvcc, *flags, "-I.", "-Iinclude", source, "-o", os.devnull]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    reports = KERNEL_REPORT.findall(done.stderr)
    if done.returncode != 0 or not reports:
        sys.exit(f"{' '.join(command)}\n{done.stderr}")
    return [
        Kernel(
            name,
            architecture,
            total(r"Used (\d+) registers", report),
            total(r"(\d+) bytes smem", report),
            total(r"(\d+) bytes (?:stack frame|spill)", report),
        )
        for name, report in reports
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", help="such as src/cuda/pool.cu")
    parser.add_argument("--architectures", default="80", help="such as 75,90")
    parser.add_argument("--nvcc", default="nvcc")
    options = parser.parse_args()
    builds = [
        (source, int(each))
        for each in options.architectures.split(",")
        for source in options.sources
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        compiled = pool.map(lambda build: compile_kernels(options.nvcc, *build), builds)
        kernels = [kernel for found in compiled for kernel in found]
    for kernel in kernels:
        print(
            f"sm_{kernel.architecture:<4}{kernel.name:<18}{kernel.registers:>4} registers"
            f"{kernel.shared_bytes:>7} B shared{kernel.local_bytes:>4} B local"
            f"{kernel.occupancy():>6.0%} occupancy{'' if kernel.is_within_limits() else '  FAILED'}"
        )
    return 0 if all(kernel.is_within_limits() for kernel in kernels) else 1


if __name__ == "__main__":
    sys.exit(main())
