"""Real modules with random rows, each run on a random request.

As a script it writes the committed model and its run. A released version's file must stay as it is,
so give MODEL_FILE a new name first. From the repository's root, after `.ci/run export`:

    PYTHONPATH=python:benchmarks/compare ~/.cache/rowpool/export/bin/python tests/export/samples.py
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import save_file

import peer  # Before TorchRec, which would load FBGEMM without its fast kernels.
from rowpool_export import export

# isort: split
import torchrec
from torchrec.distributed import global_settings, sharding_plan
from torchrec.distributed.quant_embeddingbag import QuantEmbeddingBagCollectionSharder
from torchrec.quant import EmbeddingBagCollection as QuantizedCollection

global_settings.set_propogate_device(True)  # Or its sharded inference looks for GPUs.

ROWS = 7
FORMATS = ("fp32", "fp16", "fp8", "int8", "int4", "int2")
MODEL_FILE = "model-v1.safetensors"

# Of sums in FP32, and of results that the module rounds to 16 bits.
TOLERANCES = {torch.float32: 4e-6, torch.float16: 4e-3, torch.bfloat16: 4e-2}


class Bags(NamedTuple):
    indices: torch.Tensor
    offsets: torch.Tensor
    weights: torch.Tensor


@dataclass
class Sample:
    module: Any
    inputs: dict[str, Bags]
    output: torch.Tensor
    tolerance: float | torch.Tensor = TOLERANCES[torch.float32]
    sequences: torch.Tensor | None = None  # The rows of each sequence feature, flattened.

    def tolerances(self) -> torch.Tensor:
        return self.tolerance * torch.ones(self.output.shape[1])

    def record(self, folder: Path) -> None:
        """Writes what tests/support/exported.hpp reads."""
        tensors = {"output": self.output.float(), "tolerances": self.tolerances()}
        if self.sequences is not None:
            tensors["sequences"] = self.sequences.float()
            tensors["sequence_tolerance"] = torch.tensor([TOLERANCES[torch.float32]])
        for name, bags in self.inputs.items():
            tensors |= {f"{name}:{part}": values for part, values in bags._asdict().items()}
        copies = {name: each.detach().clone() for name, each in tensors.items()}
        save_file(copies, folder / "run.safetensors")


def random_bags(ids: int = ROWS, weighted: bool = True) -> Bags:
    """One bag is empty, and one has every id."""
    indices = torch.cat([torch.randperm(ids), torch.randint(ids, (4,))])
    offsets = torch.tensor([0, ids, ids, ids + 1, ids + 4])
    return Bags(indices, offsets, torch.randn(len(indices) if weighted else 0).bfloat16().float())


def concatenated(inputs: Mapping[str, Bags]) -> tuple[torch.Tensor, torch.Tensor, Any]:
    indices, offsets, weights = zip(*inputs.values(), strict=True)
    lengths = torch.cat([torch.zeros(1).long(), *(each.diff() for each in offsets)])
    return torch.cat(indices), lengths.cumsum(0), torch.cat(weights) if len(weights[0]) else None


def whole_model(parts: Mapping[str, Sample]) -> Sample:
    """With a dense layer too."""
    model = torch.nn.ModuleDict({"dense": torch.nn.Linear(2, 2)})
    model.update({name: each.module for name, each in parts.items()})
    inputs = {name: bags for each in parts.values() for name, bags in each.inputs.items()}
    output = torch.cat([each.output.float() for each in parts.values()], dim=1)
    tolerances = torch.cat([each.tolerances() for each in parts.values()])
    rows = [each.sequences for each in parts.values() if each.sequences is not None]
    return Sample(model, inputs, output, tolerances, torch.cat(rows) if rows else None)


def of_sequences(
    module: Any, inputs: Mapping[str, Bags], rows: Sequence[tuple[str, torch.Tensor]]
) -> Sample:
    """`rows` has each feature's input and result. Their sums stand in for a pooled output."""
    sums = [
        torch.segment_reduce(each.float(), "sum", offsets=inputs[name].offsets)
        for name, each in rows
    ]
    flat = torch.cat([each.float().flatten() for _, each in rows])
    return Sample(module, dict(inputs), torch.cat(sums, dim=1), sequences=flat)


def embedding(name: str = "embedding", **options: Any) -> Sample:
    module = torch.nn.Embedding(ROWS, 3, **options)
    module.weight.data.normal_()  # Also the padding row, which starts as zeros.
    bags = random_bags()
    return of_sequences(module, {name: bags}, [(name, copy.deepcopy(module)(bags.indices))])


def bag(name: str = "embedding", mode: str = "sum", **options: Any) -> Sample:
    module = torch.nn.EmbeddingBag(ROWS, 5, mode=mode, include_last_offset=True, **options)
    bags = random_bags()
    weights = bags.weights.to(module.weight.dtype) if mode == "sum" else None
    # On a copy, since a lookup under max_norm changes the rows.
    output = copy.deepcopy(module)(bags.indices, bags.offsets, weights)
    return Sample(module, {name: bags}, output, TOLERANCES[output.dtype])


def quantized_bag(bits: int, name: str = "embedding", mode: str = "sum") -> Sample:
    source = torch.nn.EmbeddingBag(ROWS, 6, mode=mode, include_last_offset=True)
    configs = torch.ao.quantization
    source.qconfig = getattr(configs, "float_qparams_weight_only_qconfig" + "_4bit" * (bits == 4))
    module = torch.ao.nn.quantized.EmbeddingBag.from_float(source)
    bags = random_bags()
    return Sample(module, {name: bags}, module(*bags))


def run_tbe(module: Any, inputs: Mapping[str, int], weighted: bool = True) -> Sample:
    """`inputs` has the number of ids of each feature."""
    request = {name: random_bags(ids, weighted) for name, ids in inputs.items()}
    indices, offsets, weights = concatenated(request)
    if hasattr(module, "indices_dtype"):
        indices, offsets = indices.to(module.indices_dtype), offsets.to(module.indices_dtype)
    return Sample(module, request, module(indices, offsets, weights))


def inference_tbe(formats: Sequence[str], **options: Any) -> Any:
    module = peer.inference_module(
        [(ROWS, 8 + 8 * (t % 2), kind) for t, kind in enumerate(formats)], **options
    )
    exponent = (options.get("fp8_exponent_bits", 4), options.get("fp8_exponent_bias", 7))
    for spec, kind, stored in zip(
        module.embedding_specs, formats, peer.table_bytes(module), strict=True
    ):
        rows = peer.encode(torch.randn(ROWS, spec[2]), kind, exponent)
        stored.fill_(0xFF)[:, : rows.shape[1]] = rows
    return module


def remapping(ids: int) -> torch.Tensor:
    return (torch.randperm(ids) - (ids - ROWS)).clamp(min=-1).int()


def training_tbe(kind: str, **options: Any) -> Any:
    """Its tables have ROWS and ROWS + 2 rows."""
    shapes = [(ROWS, 4), (ROWS + 2, 8)]
    if kind == "dense":
        return peer.training.DenseTableBatchedEmbeddingBagsCodegen(shapes, use_cpu=True, **options)
    module = peer.training_module([(*shape, kind) for shape in shapes], **options)
    for shape, stored in zip(shapes, module.split_embedding_weights(), strict=True):
        values = torch.randn(shape)
        stored.copy_(
            torch.ops.fbgemm.FloatToFused8BitRowwiseQuantized(values) if kind == "int8" else values
        )
    return module


def config(
    name: str,
    keys: Sequence[str],
    kind: str = "fp32",
    pooling: str = "sum",
    width: int = 8,
    rows: int = ROWS,
) -> Any:
    return torchrec.EmbeddingBagConfig(
        rows,
        width,
        name,
        torchrec.DataType[kind.upper()],
        list(keys),
        pooling=torchrec.PoolingType[pooling.upper()],
    )


def sequence_config(name: str, keys: Sequence[str], kind: str = "fp32", rows: int = ROWS) -> Any:
    return torchrec.EmbeddingConfig(rows, 16, name, torchrec.DataType[kind.upper()], list(keys))


def looked_up(module: Any, inputs: Mapping[str, Bags], **options: Any) -> Any:
    """The embeddings that a collection gives, or a wrapper around one."""
    indices, offsets, weights = concatenated(inputs)
    request = torchrec.KeyedJaggedTensor(list(inputs), indices, weights, offsets=offsets)
    result = module(request, **options)
    return result[0] if isinstance(result, tuple) else result


def run_sequences(
    module: Any, inputs: Mapping[str, Bags], order: Sequence[str] = (), **options: Any
) -> Sample:
    jagged = looked_up(module, inputs, **options)
    rows = [(name.partition("@")[0], jagged[name].values()) for name in order or jagged]
    return of_sequences(module, inputs, rows)


def run_collection(
    module: Any, inputs: Mapping[str, Bags] | None = None, order: Sequence[str] = ()
) -> Sample:
    """The request always has weights, which an unweighted collection ignores."""
    if inputs is None:
        inputs = {
            key: random_bags()
            for each in module._embedding_bag_configs
            for key in each.feature_names
        }
    keyed = looked_up(module, inputs)
    output = torch.cat([keyed[name] for name in order], dim=1) if order else keyed.values()
    return Sample(module, dict(inputs), output)


def float_collection(weighted: bool = False) -> Any:
    """One table has two inputs, and one input has two tables."""
    configs = [
        config("b", ["seen", "liked"]),
        config("a", ["other", "seen"], pooling="sum" if weighted else "mean", width=4),
    ]
    return torchrec.EmbeddingBagCollection(configs, is_weighted=weighted)


def quantized_collection(split: bool, weighted: bool = False) -> Any:
    """Its poolings alternate, so its outputs are not in the order of its tables."""
    configs = [
        config(kind, [f"{kind}_ids", "all"][: 1 + t % 2], kind, ("sum", "mean")[t % 2])
        for t, kind in enumerate(("int8", "int4", "fp16", "int2", "fp32"))
    ]
    rows = {each.name: quantized_rows(each.name, 8) for each in configs}
    return QuantizedCollection(
        configs,
        weighted,
        torch.device("cpu"),
        table_name_to_quantized_weights=rows,
        quant_state_dict_split_scale_bias=split,
    )


def quantized_rows(
    kind: str, width: int, rows: int = ROWS
) -> tuple[torch.Tensor, torch.Tensor | None]:
    """Codes, and scales with biases."""
    encoded = peer.encode(torch.randn(rows, width), kind)
    return (encoded[:, 4:], encoded[:, :4]) if kind.startswith("int") else (encoded, None)


def sharded_for_inference(kind: str, ranks: Sequence[int] | None, apart: bool) -> Any:
    """Column-wise over `ranks`, or row-wise. Its shards are quantized together or `apart`."""
    cpu, name, width = torch.device("cpu"), f"{kind}_shards", 16 * len(ranks or [0])
    whole = QuantizedCollection(
        [config(name, [f"{name}_ids"], kind, width=width)],
        False,
        cpu,
        quant_state_dict_split_scale_bias=True,
    )
    sharder = QuantEmbeddingBagCollectionSharder()
    how = sharding_plan.column_wise(ranks=list(ranks)) if ranks else sharding_plan.row_wise()
    plan = sharding_plan.construct_module_sharding_plan(
        whole, {name: how}, sharder=sharder, local_size=2, world_size=2, device_type="cpu"
    )
    module = sharder.shard(whole, plan, torchrec.distributed.ShardingEnv.from_local(2, 0), cpu)
    _, shared = quantized_rows(kind, width)
    for tbe in module.tbes_configs():
        for spec, (codes, scales) in zip(
            tbe.embedding_specs, tbe.split_embedding_weights(), strict=True
        ):
            own_codes, own_scales = quantized_rows(kind, spec[2], spec[1])
            codes.copy_(own_codes)
            scales.copy_(own_scales if apart else shared)
    return module


def one_of_each() -> Sample:
    """The committed model."""
    mixed = inference_tbe(FORMATS, row_alignment=16, feature_table_map=[4, *range(6)])
    mixed_inputs = [f"mixed.table{name}" for name in ("4.0", 0, 1, 2, 3, "4.1", 5)]
    pruned = inference_tbe(
        ["int4"], index_remapping=[remapping(12)], pooling_mode=peer.PoolingMode.MEAN
    )
    return whole_model(
        {
            "sum": bag("sum"),
            "mean": bag("mean", "mean", padding_idx=2),
            "max": bag("max", "max"),
            "quint8": quantized_bag(8, "quint8"),
            "quint4x2": quantized_bag(4, "quint4x2"),
            "mixed": run_tbe(mixed, dict.fromkeys(mixed_inputs, ROWS)),
            "pruned": run_tbe(pruned, {"pruned.table0": 12}),
            "trained": run_tbe(
                training_tbe("fp16", table_names=["a", "b"]),
                {"a": ROWS, "b": ROWS + 2},
            ),
            "floats": run_collection(float_collection()),
            "quantized": run_collection(quantized_collection(split=True, weighted=True)),
            "sharded": run_collection(sharded_for_inference("int4", [1, 0], apart=True)),
        }
    )


if __name__ == "__main__":
    torch.manual_seed(1)
    sample = one_of_each()
    export(sample.module, Path(__file__).with_name(MODEL_FILE))
    sample.record(Path(__file__).parent)
