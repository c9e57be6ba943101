"""Tables in shards: of real sharded modules, and cut by hand where those cannot go wrong."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest
import torch
from safetensors.torch import load_file
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save

import ranks
import samples
from conftest import Check
from rowpool_export import ExportError, Layout, export, features_of
from samples import ROWS


@pytest.fixture(scope="module")
def of_ranks(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder: Path = tmp_path_factory.mktemp("ranks")
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(
        [sys.executable, ranks.__file__, folder], env=environment, check=True, timeout=300
    )
    return folder


def run_of(folder: Path, kind: str) -> samples.Sample:
    inputs, output, sequences = torch.load(folder / f"{kind}0.run")
    bags = {name: samples.Bags(*each) for name, each in inputs.items()}
    return samples.Sample(None, bags, output, sequences=sequences)


@pytest.mark.parametrize("kind", ["ShardedTensor", "DTensor"])
def test_checkpoints_of_two_ranks(check: Check, model: Path, of_ranks: Path, kind: str) -> None:
    files = [of_ranks / f"{kind}{rank}" for rank in (1, 0)]
    check(run_of(of_ranks, kind), files, features=features_of(ranks.collection()))
    with pytest.raises(ExportError, match=r"'columns': no shard holds rows 0:7 and columns 4:8"):
        export(files[0], model, pooling="sum")


@pytest.mark.parametrize("kind", ranks.ROW_WISE)
def test_row_wise_modules_of_two_ranks(
    check: Check, of_ranks: Path, tmp_path: Path, kind: str
) -> None:
    sample, features = run_of(of_ranks, kind), ranks.sharded_features(kind)
    check(sample, [of_ranks / f"{kind}{rank}" for rank in (1, 0)], features=features)
    dcp_to_torch_save(of_ranks / kind, tmp_path / "whole")
    check(sample, tmp_path / "whole", features=features)


def test_dtensors_of_pytorch(model: Path, of_ranks: Path) -> None:
    export([of_ranks / "plain0", of_ranks / "plain1"], model, pooling="sum")
    tables = load_file(model)
    assert len(tables) == 3
    assert all(torch.equal(each, torch.arange(35.0).view(7, 5)) for each in tables.values())


def test_distributed_checkpoint(check: Check, of_ranks: Path, tmp_path: Path) -> None:
    dcp_to_torch_save(of_ranks / "folder", tmp_path / "whole")
    check(run_of(of_ranks, "DTensor"), tmp_path / "whole", features=features_of(ranks.collection()))


@pytest.mark.parametrize("kind", ["int8", "int4", "int2"])
@pytest.mark.parametrize(
    ("over", "apart", "parts"), [(None, True, 1), ([1, 0, 1], False, 1), ([1, 0, 1], True, 3)]
)
def test_sharded_for_inference(
    check: Check, kind: str, over: list[int] | None, apart: bool, parts: int
) -> None:
    sample = samples.run_collection(samples.sharded_for_inference(kind, over, apart))
    features = check(sample)
    assert len(features) == parts
    layouts = Layout("int8") if kind == "int8" else None
    check(sample, sample.module.state_dict(), features=features_of(sample.module), layouts=layouts)


def sharded(size: tuple[int, ...], *blocks: Any) -> Any:
    """Has the members of a ShardedTensor, which would refuse gaps and overlaps itself."""
    shards = [
        SimpleNamespace(metadata=SimpleNamespace(shard_offsets=at), tensor=each)
        for at, each in blocks
    ]
    return SimpleNamespace(local_shards=lambda: shards, metadata=lambda: SimpleNamespace(size=size))


def test_column_shards_of_whole_rows_are_refused(model: Path) -> None:
    half = torch.ones(ROWS, 8, dtype=torch.uint8)
    state = {"t": sharded((ROWS, 16), ((0, 0), half), ((0, 8), half))}
    with pytest.raises(ExportError, match="needs separate scales and biases"):
        export(state, model, pooling="sum", layouts=Layout("int8", 12))


@pytest.mark.parametrize(
    ("second", "values", "words"),
    [
        ((3, 0), torch.ones(1, 4), "no shard holds rows 2:3 and columns 0:4"),
        ((2, 1), torch.ones(2, 3), "no shard holds rows 2:4 and columns 0:1"),
        ((1, 0), torch.ones(3, 4), "overlap in rows 1:2 and columns 0:4"),
        ((0, 0), torch.zeros(2, 4), "overlap in rows 0:2 and columns 0:4, with different values"),
        ((2, 0), torch.ones(3, 4), "outside its 4 x 4"),
        ((2, 0), torch.ones(2, 4).half(), "differ in type"),
    ],
)
def test_shards_that_do_not_fit(
    model: Path, second: tuple[int, int], values: torch.Tensor, words: str
) -> None:
    with pytest.raises(ExportError, match=f"table 't': .*{words}"):
        export(
            {"t": sharded((4, 4), ((0, 0), torch.ones(2, 4)), (second, values))},
            model,
            pooling="sum",
        )
