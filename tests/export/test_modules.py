"""Each real module gives the same outputs as its export does in C++."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
import torch
from safetensors.torch import load_file, save_file

import peer
import samples
from conftest import Check, Save
from rowpool_export import ExportError, Feature, Layout, export, features_of
from samples import FORMATS, ROWS

# isort: split
from torchrec import EmbeddingBagCollection
from torchrec.inference.modules import quantize_inference_model
from torchrec.models.dlrm import DLRM
from torchrec.modules.fused_embedding_modules import FusedEmbeddingBagCollection
from torchrec.quant import EmbeddingBagCollection as QuantizedCollection

MEAN = peer.PoolingMode.MEAN
POOLING_BY_TURNS = {"a": "sum", "b": "mean", "c": "sum"}


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize("padding", [None, 0, -2])
def test_bag(check: Check, mode: str, padding: int | None) -> None:
    check(samples.bag(mode=mode, padding_idx=padding))


@pytest.mark.parametrize(
    "options",
    [{"dtype": torch.float16}, {"dtype": torch.bfloat16}, {"max_norm": 2, "norm_type": 1}],
)
def test_bag_options(check: Check, options: dict[str, Any]) -> None:
    check(samples.bag(**options))


def test_a_wrong_model_is_noticed(check: Check) -> None:
    with pytest.raises(AssertionError, match="ours"):
        check(samples.bag(), features=[Feature("embedding", "embedding", "mean")])


def test_bag_from_each_kind_of_checkpoint(check: Check, saved: Save, tmp_path: Path) -> None:
    sample = samples.bag(mode="mean", padding_idx=1)
    state = sample.module.state_dict()
    save_file(state, tmp_path / "safe")
    torch.save(state, tmp_path / "old", _use_new_zipfile_serialization=False)
    features = [Feature("embedding", "embedding", "mean", "ignore", padding_index=1)]
    transposed = {"weight": state["weight"].t().contiguous().t()}
    for source in (
        state,
        transposed,
        saved({"epoch": 3, "model": state}),
        tmp_path / "safe",
        str(tmp_path / "old"),
    ):
        check(sample, source, features=features)


@pytest.mark.parametrize("bits", [8, 4])
def test_quantized_bag(check: Check, saved: Save, bits: int) -> None:
    sample = samples.quantized_bag(bits)
    check(sample)
    check(sample, saved(sample.module.state_dict()), pooling="sum")


def test_quantized_bag_sums_whatever_its_mode(check: Check) -> None:
    with pytest.warns(UserWarning, match="always sum"):
        check(samples.quantized_bag(8, mode="mean"))


@pytest.mark.parametrize("alignment", [1, 16, 128])
@pytest.mark.parametrize("pooling", [peer.PoolingMode.SUM, MEAN])
@pytest.mark.parametrize("weighted", [False, True])
def test_inference_tbe(check: Check, alignment: int, pooling: Any, weighted: bool) -> None:
    module = samples.inference_tbe(
        FORMATS,
        row_alignment=alignment,
        pooling_mode=pooling,
        feature_table_map=[5, 4, 3, 2, 1, 0, 4],
    )
    names = [f"table{name}" for name in (5, "4.0", 3, 2, 1, 0, "4.1")]
    check(samples.run_tbe(module, dict.fromkeys(names, ROWS), weighted))


def test_inference_tbe_with_names_and_its_own_fp8(check: Check) -> None:
    module = samples.inference_tbe(
        ["fp8", "int8"],
        fp8_exponent_bits=5,
        fp8_exponent_bias=15,
        feature_table_map=[0, 1, 0],
        feature_names_per_table=[["x", "z"], ["y"]],
    )
    check(samples.run_tbe(module, dict.fromkeys("xyz", ROWS)))


@pytest.mark.parametrize(
    "options", [{}, {"indices_dtype": torch.int64}, {"use_array_for_index_remapping": False}]
)
def test_pruning(check: Check, options: dict[str, Any]) -> None:
    remaps = [samples.remapping(20), None, samples.remapping(9)]
    module = samples.inference_tbe(
        ["int4", "int8", "fp16"], index_remapping=remaps, pooling_mode=MEAN, **options
    )
    check(samples.run_tbe(module, {"table0": 20, "table1": ROWS, "table2": 9}))


def test_pruning_by_the_hash_map_of_a_gpu(check: Check) -> None:
    module = samples.inference_tbe(["int4", "int8"])
    module.use_cpu = False
    module.set_index_remappings([samples.remapping(20), samples.remapping(9)], 0.5, False)
    assert module.index_remapping_hash_table.numel() > 0
    check(samples.run_tbe(module, {"table0": 20, "table1": 9}))


def test_remappings_follow_features(check: Check, model: Path) -> None:
    first, second = samples.remapping(12), samples.remapping(12)

    def pruned(feature_tables: list[int], *remaps: torch.Tensor) -> Any:
        return samples.inference_tbe(
            ["int4", "int8"], feature_table_map=feature_tables, index_remapping=list(remaps)
        )

    check(samples.run_tbe(pruned([1, 0], first, second), {"table1": 12, "table0": 12}))
    names = dict.fromkeys(["table0.0", "table1", "table0.1"], 12)
    check(samples.run_tbe(pruned([0, 1, 0], first, second, first), names))
    with pytest.raises(ExportError, match=r"features \[0, 2\] read it through different"):
        export(pruned([0, 1, 0], first, second, second), model)


@pytest.mark.parametrize("kind", ["fp32", "fp16", "int8", "dense"])
@pytest.mark.parametrize("pooling", ["sum", "mean"])
@pytest.mark.parametrize("weighted", [False, True])
def test_training_tbe(check: Check, saved: Save, kind: str, pooling: Any, weighted: bool) -> None:
    mode = peer.PoolingMode[pooling.upper()]
    module = samples.training_tbe(kind, feature_table_map=[0, 0, 1], pooling_mode=mode)
    inputs = {"table0.0": ROWS, "table0.1": ROWS, "table1": ROWS + 2}
    sample = samples.run_tbe(module, inputs, weighted)
    check(sample)
    check(sample, saved(module.state_dict()), pooling=pooling)


def test_training_tbe_after_a_step(check: Check) -> None:
    module = samples.training_tbe(
        "fp32", feature_table_map=[1, 0], table_names=["a", "b"], learning_rate=1
    )
    samples.run_tbe(module, {"b": ROWS + 2, "a": ROWS}).output.sum().backward()
    check(samples.run_tbe(module, {"b": ROWS + 2, "a": ROWS}))


@pytest.mark.parametrize("weighted", [False, True])
def test_float_collection(check: Check, saved: Save, weighted: bool) -> None:
    sample = samples.run_collection(samples.float_collection(weighted))
    assert [each.name for each in check(sample)] == ["seen@b", "liked", "other", "seen@a"]
    without_weights = copy.deepcopy(sample.module).to("meta")
    check(sample, saved(sample.module.state_dict()), features=features_of(without_weights))


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_quantized_collection(check: Check, split: bool, weighted: bool) -> None:
    sample = samples.run_collection(samples.quantized_collection(split, weighted))
    features = check(sample)
    assert [each.name for each in features] == sample.module._embedding_names
    layouts = {kind: Layout(kind, 8) for kind in ("fp32", "fp16")}
    layouts["int8"] = Layout("int8", None if split else 8)
    if not split:
        layouts |= dict.fromkeys(["int4", "int2"], Layout(width=8))
    check(sample, sample.module.state_dict(), features=features, layouts=layouts)


@pytest.mark.parametrize("dtype", [torch.qint8, torch.quint4x2, torch.quint2x4])
def test_collection_quantized_by_torchrec(check: Check, saved: Save, dtype: torch.dtype) -> None:
    source = samples.float_collection()
    observer = torch.ao.quantization.PlaceholderObserver
    source.qconfig = torch.ao.quantization.QConfig(
        observer.with_args(dtype=torch.float), observer.with_args(dtype=dtype)
    )
    source._embedding_bag_configs[1].embedding_dim = 8
    source.embedding_bags["a"] = torch.nn.EmbeddingBag(ROWS, 8)
    setattr(source, "__register_tbes_in_named_modules", True)
    sample = samples.run_collection(QuantizedCollection.from_float(source))
    features = check(sample)
    check(sample, saved(sample.module.state_dict()), features=features, layouts=Layout("int8", 8))


def test_fused_collection(check: Check) -> None:
    configs = [samples.config(key, [key], pooling=how) for key, how in POOLING_BY_TURNS.items()]
    module = FusedEmbeddingBagCollection(
        configs, torch.optim.SGD, {"lr": 0.1}, device=torch.device("cpu")
    )
    assert [each.name for each in check(samples.run_collection(module))] == ["a", "c", "b"]


def test_dlrm_quantized_for_inference(check: Check, saved: Save) -> None:
    configs = [samples.config(key, [key], pooling=how) for key, how in POOLING_BY_TURNS.items()]
    model = quantize_inference_model(DLRM(EmbeddingBagCollection(configs), 4, [8], [4, 1]))
    sample = samples.run_collection(model.sparse_arch.embedding_bag_collection)
    features = check(sample, model)
    check(sample, saved(model.state_dict()), features=features, layouts=Layout("int8", 8))


def test_fused_rows_of_pytorch(check: Check) -> None:
    rows = torch.ops.quantized.embedding_bag_byte_prepack(torch.randn(ROWS, 5))
    bags = samples.random_bags(weighted=False)
    output = torch.ops.quantized.embedding_bag_byte_rowwise_offsets(
        rows, *bags[:2], include_last_offset=True
    )
    layout = Layout("int8", 5, scales="back", scale_type="fp32")
    check(
        samples.Sample(None, {"rows": bags}, output), {"rows": rows}, pooling="sum", layouts=layout
    )


def test_whole_model(check: Check) -> None:
    features = check(samples.one_of_each())
    assert {"trained.a", "floats.a", "sum", "mixed.table0"} <= {each.table for each in features}


def test_whole_model_from_its_state_dict(check: Check, saved: Save) -> None:
    sample = samples.whole_model(
        {
            "bag": samples.bag("bag", "max"),
            "packed": samples.quantized_bag(4, "packed"),
            "tbe": samples.run_tbe(
                samples.training_tbe("fp32"), {"tbe.table0": ROWS, "tbe.table1": ROWS}
            ),
            "collection": samples.run_collection(samples.float_collection()),
        }
    )
    check(sample, saved(sample.module.state_dict()), features=features_of(sample.module))


def test_features_replace_a_modules_own(check: Check, model: Path) -> None:
    sample = samples.run_collection(samples.float_collection())
    seen, liked, *_ = features_of(sample.module)
    swapped = torch.cat([sample.output[:, 8:16], sample.output[:, :8]], dim=1)
    check(replace(sample, output=swapped), features=[liked, seen])
    assert list(load_file(model)) == ["b"]
