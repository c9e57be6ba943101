"""Trades configs with FBGEMM's wheel.

Under pytest, the wheel loads what rowpool-bench writes, and rowpool-bench what the wheel writes.
Run as a script, it rewrites the wheel's files in configs/, which the C++ tests read.
"""

import json
import os
import subprocess
from pathlib import Path

import torch
from fbgemm_gpu.tbe.bench import (
    BatchParams,
    IndicesParams,
    PoolingParams,
    TBEBenchmarkingConfig,
    TBEDataConfig,
)
from fbgemm_gpu.tbe.monitoring.bench_params_reporter import TBEBenchmarkParamsReporter

CONFIGS = Path(__file__).parent / "configs"
BUILD = Path(os.environ.get("ROWPOOL_BUILD_DIR", Path(__file__).parents[2] / "build/release"))


def wheel_files(folder):
    plain = TBEDataConfig(
        3,
        1000,
        32,
        False,
        True,
        BatchParams(16),
        IndicesParams(torch.tensor([]), 0.1, 0.1),
        PoolingParams(4, 2),
    )
    torch.manual_seed(1)
    ids = (torch.rand(900) ** 3 * 400).long()
    reported = TBEBenchmarkParamsReporter(1, bucket=str(folder)).extract_params(
        feature_rows=torch.tensor([400, 500]),
        feature_dims=torch.tensor([128, 64]),
        indices=ids,
        offsets=torch.cat([torch.arange(0, 600, 6), torch.arange(600, 901, 5)]),
        batch_size_per_feature_per_rank=[[70, 30], [20, 40]],
        Es=[400, 500],
        Ds=[128, 64],
        embedding_specs=[(400, 128), (500, 64)],
        feature_table_map=[0, 1],
    )
    timing = TBEBenchmarkingConfig(3, 2, 1, 0, False, None, False)
    return {"plain": plain.json(), "reported": reported.json(), "benchmark": timing.json()}


def bench(folder, *arguments):
    command = [BUILD / "bin/rowpool-bench", *arguments, "--json"]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_kept_files_are_what_the_wheel_writes(tmp_path):
    for name, text in wheel_files(tmp_path).items():
        assert json.loads(text) == json.loads((CONFIGS / f"fbgemm-{name}.json").read_text())


def test_the_wheel_loads_our_configs(tmp_path):
    shape = "--batch 9,30 --ranks 3 --bag-size 2.5,7 --bag-sigma 3 --zipf 1.2 --rows 50,900"
    bench(tmp_path, "generate", *shape.split(), "--output", "ids", "--save-config", "given")
    bench(tmp_path, "generate", "--preset", "criteo-kaggle", "--save-config", "preset")
    printed = bench(tmp_path, "estimate", "--requests", "ids", "--output", "estimated")
    files = [tmp_path / "given", tmp_path / "preset", tmp_path / "estimated"]
    for text in [printed, *(each.read_text() for each in [*files, CONFIGS / "version-1.json"])]:
        ours = json.loads(text)
        theirs = TBEDataConfig.from_json(text).validate()
        assert (theirs.T, theirs.Es) == (ours["T"], ours["Es"])
        assert theirs.pooling_params.Ls == ours["pooling_params"]["Ls"]
        assert theirs.indices_params.zipf_s == ours["indices_params"]["zipf_s"]
        (tmp_path / "again").write_text(theirs.json())
        assert json.loads(bench(tmp_path, "generate", "--config", "again"))["features"] == ours["T"]


def test_the_wheel_loads_our_benchmarking_config():
    theirs = TBEBenchmarkingConfig.from_json((CONFIGS / "benchmark.json").read_text()).validate()
    assert (theirs.iterations, theirs.num_requests, theirs.trace_url) == (7, 3, "t_{phase}.json")


if __name__ == "__main__":
    for file, contents in wheel_files(CONFIGS).items():
        (CONFIGS / f"fbgemm-{file}.json").write_text(contents + "\n")
