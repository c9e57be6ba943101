"""The tables and requests of each lookup case."""

import math
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import numpy.typing as npt
import torch
from safetensors.torch import load_file

Table = tuple[int, int, str]
Request = tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]
Draw = Callable[[np.random.Generator], Request]

BITS = {"fp32": 32, "fp16": 16, "bf16": 16, "fp8": 8, "int8": 8, "int4": 4, "int2": 2}

# MLPerf's DLRM-DCNv2.
DLRM_ROWS = (
    *(40000000, 39060, 17295, 7424, 20265, 3, 7122, 1543, 63, 40000000, 3067956, 405282, 10),
    *(2209, 11938, 155, 4, 976, 14, 40000000, 40000000, 40000000, 590152, 12973, 108, 36),
)
DLRM_BAGS = (3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1)

LOGS = {
    "criteo": ("criteo_train_10k.tsv", "--columns 15-40"),
    "amazon": ("amazon_beauty_sequences.txt", "--columns 2- --line-bags"),
    "movielens": ("movielens_small_ratings.csv", "--columns 2 --group-by 1 --weights 3"),
}


@dataclass(frozen=True)
class Shape:
    """Tables, and the named ways of drawing requests for them."""

    group: str
    name: str
    tables: Sequence[Table]
    draws: dict[str, Draw]
    output: str = "fp32"
    sequence: bool = False
    batch_sizes: Sequence[Sequence[int]] | None = None
    rounds: int = 21


def _row_bytes(width: int, row_format: str) -> int:
    return width * BITS[row_format] // 8 + (4 if row_format.startswith("int") else 0)


def _ids(random: np.random.Generator, rows: int, count: int, zipf: float) -> npt.NDArray[np.int64]:
    if zipf == 0:
        return random.integers(rows, size=count)
    # Inverts the integral of rank^-zipf, then scatters the ranks by a step that visits every row.
    power = 1 - zipf
    points = random.uniform((rows + 0.5) ** power, 0.5**power, count)
    ranks = np.clip((points ** (1 / power) - 0.5).astype(np.int64), 0, rows - 1)
    step = next(s for s in range(round(rows * 0.618), rows + 2) if math.gcd(s, rows) == 1)
    return ranks * step % rows


def _draw(
    tables: Sequence[Table], batch: int | Sequence[int], bag: int | Sequence[int], zipf: float = 0
) -> Draw:
    batches, bags = np.broadcast_to(batch, len(tables)), np.broadcast_to(bag, len(tables))
    offsets = torch.from_numpy(np.append(0, np.repeat(bags, batches).cumsum())).int()

    def draw(random: np.random.Generator) -> Request:
        counts = zip(tables, batches * bags, strict=True)
        ids = np.concatenate([_ids(random, table[0], count, zipf) for table, count in counts])
        return torch.from_numpy(ids).int(), offsets, None

    return draw


def _gibibyte(width: int, row_format: str) -> list[Table]:
    return [(2**27 // _row_bytes(width, row_format), width, row_format)] * 8


def _both_skews(tables: Sequence[Table], batch: int | Sequence[int]) -> dict[str, Draw]:
    return {"uniform": _draw(tables, batch, 20), "zipf": _draw(tables, batch, 20, 1.05)}


def grid() -> Iterator[Shape]:
    for row_format in ("fp32", "fp16", "int8", "int4"):
        for width in (32, 64, 128, 256):
            tables = _gibibyte(width, row_format)
            yield Shape("grid", f"{row_format}-{width}", tables, _both_skews(tables, 2048))


def training(group: str, name: str, width: int, row_format: str) -> Shape:
    tables = _gibibyte(width, row_format)
    return Shape(group, name, tables, _both_skews(tables, 2048))


def serving(batches: Sequence[int]) -> Shape:
    """300 tables of about 1 GB in all, with bags of 0 to 10."""
    rows, formats = 50_000, ("fp16", "int8", "int4")
    tables = [(rows, 16 * (1 + t % 8), formats[t % 3]) for t in range(300)]

    def draw(batch: int, longest: int, random: np.random.Generator) -> Request:
        lengths = random.integers(longest + 1, size=len(tables) * batch)
        offsets = torch.from_numpy(np.append(0, lengths.cumsum())).int()
        return torch.from_numpy(_ids(random, rows, lengths.sum(), 1.05)).int(), offsets, None

    draws: dict[str, Draw] = {f"batch-{size}": partial(draw, size, 10) for size in batches}
    return Shape("serving", "mixed", tables, draws | {"empty-call": partial(draw, 1, 0)})


def extras() -> Iterator[Shape]:
    for row_format, width in (("fp8", 32), ("fp8", 128), ("int2", 32), ("int2", 128)):
        tables = _gibibyte(width, row_format)
        yield Shape("other-formats", f"{row_format}-{width}", tables, _both_skews(tables, 2048))

    for row_format, width, output in (
        ("fp32", 128, "fp32"),
        ("fp16", 32, "fp16"),
        ("fp16", 128, "fp32"),
        ("int8", 128, "fp16"),
    ):
        tables = _gibibyte(width, row_format)
        name = f"{row_format}-{width}-to-{output}"
        yield Shape("sequence", name, tables, _both_skews(tables, 512), output, sequence=True)

    sizes = [[per_rank + 8 * rank for rank in range(4)] for per_rank in (16, 512) * 4]
    for row_format in ("fp32", "fp16"):
        tables = _gibibyte(128, row_format)
        draws = _both_skews(tables, [sum(own) for own in sizes])
        yield Shape("vbe", f"{row_format}-128", tables, draws, batch_sizes=sizes)

    for row_format in ("fp32", "int4"):
        tables = _gibibyte(128, row_format)
        draws = {f"batch-{batch}": _draw(tables, batch, 20) for batch in (1, 16)}
        draws["empty-call"] = _draw(tables, 1, 0)
        yield Shape("small-batch", f"{row_format}-128", tables, draws, rounds=1001)

    for row_format, output in (("fp32", "fp32"), ("int4", "fp16")):
        tables = [(100_000, 128, row_format)] * 32
        draws = {"uniform": _draw(tables, 512, 20)}
        yield Shape("shapes", f"fbgemm-default-{row_format}", tables, draws, output)
        tables = [(min(rows, 1_000_000), 128, row_format) for rows in DLRM_ROWS]
        draws = {"uniform": _draw(tables, 2048, DLRM_BAGS)}
        yield Shape("shapes", f"dlrm-dcnv2-{row_format}", tables, draws, output)


def _replay(request: Request) -> dict[str, Draw]:
    return {"replayed": lambda _: request}


def logs(folder: Path, bench: Path) -> Iterator[Shape]:
    """Real logs, as rowpool-bench reads them. Each is one request, so its rows are in the cache."""
    for name, (file, flags) in LOGS.items():
        with tempfile.TemporaryDirectory() as scratch:
            saved = Path(scratch, "request.safetensors")
            command: list[str | Path] = [
                bench,
                "lookup",
                "--input",
                folder / file,
                *flags.split(),
                "--save-request",
                saved,
            ]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            tensors = {key: value.clone() for key, value in load_file(saved).items()}
        indices, offsets = tensors["indices"], tensors["offsets"]
        starts = offsets[:: (len(offsets) - 1) // len(tensors["feature_table_map"])]
        rows = [int(ids.max()) + 1 for ids in indices.split(starts.diff().tolist())]
        for row_format in ("fp32", "int4"):
            tables = [(count, 64, row_format) for count in rows]
            draws = _replay((indices, offsets, tensors.get("weights")))
            yield Shape("real-data", f"{name}-{row_format}", tables, draws, rounds=101)
