"""Writes golden.safetensors: seeded inputs, and what FBGEMM and PyTorch make of them.

Run it with the Python that `./build.sh compare lookup` sets up, from the repository's root:

    PYTHONPATH=benchmarks/compare ~/.cache/rowpool/peer/bin/python tests/golden/make_golden.py
"""

import importlib
from pathlib import Path

import torch
from safetensors.torch import save_file

import peer

ROWS, BATCH = 10, 3
TABLES = [
    (ROWS, width, name)
    for name, width in {
        "fp32": 8,
        "fp16": 12,
        "fp8": 16,
        "int8": 20,
        "int4": 24,
        "int2": 32,
    }.items()
]
FEATURE_TABLES = [4, 0, 1, 2, 3, 4, 5]
ops = torch.ops.fbgemm
golden = {}


def encodings():
    values = torch.randn(8, 48)
    values[0] = 0
    values[1] = 1.1
    values[2] *= 1e-6
    values[3] *= 150
    values[4] = values[4] * 0.01 + 20
    values[5] = torch.arange(48) % 31 / 2  # Ties between two codes.
    golden["values"] = values
    for name in ("fp16", "fp8", "int8", "int4", "int2"):
        golden[f"inference.{name}"] = peer.encode(values, name)
    golden["inference.fp8.decoded"] = ops.HFP8QuantizedToFloat(golden["inference.fp8"], 4, 7)
    golden["inference.e5m2"] = peer.encode(values, "fp8", (5, 15))
    golden["fused.int8"] = ops.FloatToFused8BitRowwiseQuantized(values)
    golden["fused.int8.decoded"] = ops.Fused8BitRowwiseQuantizedToFloat(golden["fused.int8"])
    golden["torch.int8"] = torch.ops.quantized.embedding_bag_byte_prepack(values)
    for bits in (4, 2):
        fused = ops.FloatToFusedNBitRowwiseQuantizedSBHalf(values, bits)
        golden[f"fused.int{bits}"] = fused
        golden[f"fused.int{bits}.decoded"] = ops.FusedNBitRowwiseQuantizedSBHalfToFloat(fused, bits)
        golden[f"torch.int{bits}"] = getattr(
            torch.ops.quantized, f"embedding_bag_{bits}bit_prepack"
        )(values)
    golden["torch.bf16"] = values.bfloat16().view(torch.uint8)
    golden["torch.fp8_e4m3"] = values.clamp(-448, 448).to(torch.float8_e4m3fn).view(torch.uint8)


def request(name, bags, ids):
    offsets = torch.cat([torch.zeros(1), torch.randint(6, (bags,)).cumsum(0)]).int()
    indices = torch.randint(ids, (int(offsets[-1]),)).int()
    golden[f"{name}.indices"], golden[f"{name}.offsets"] = indices, offsets
    return indices, offsets


def module_over(tables, output="fp32", **options):
    module = peer.inference_module(tables, output, **options)
    for (_, _, name), stored in zip(tables, peer.table_bytes(module), strict=True):
        stored.copy_(golden[f"table.{name}"])
    return module


def lookups():
    for rows, width, name in TABLES:
        golden[f"table.{name}"] = peer.encode(torch.randn(rows, width), name)
    indices, offsets = request("mixed", len(FEATURE_TABLES) * BATCH, ROWS)
    weights = golden["mixed.weights"] = torch.randn(len(indices))
    for name, mode in (("sum", peer.PoolingMode.SUM), ("mean", peer.PoolingMode.MEAN)):
        module = module_over(TABLES, feature_table_map=FEATURE_TABLES, pooling_mode=mode)
        golden[f"mixed.{name}"] = module(indices, offsets)
        golden[f"mixed.weighted_{name}"] = module(indices, offsets, weights)

    bad = golden["mixed.bad_indices"] = torch.where(
        torch.arange(len(indices)) % 5 == 0, 99, indices
    )
    module = module_over(TABLES, feature_table_map=FEATURE_TABLES)
    golden["mixed.warn"] = module(bad.clone(), offsets)
    golden["mixed.warn_count"] = module.bounds_check_warning

    indices, offsets = request("sequence", BATCH, ROWS)
    for output in ("fp32", "int8"):
        module = module_over(TABLES[3:4], output, pooling_mode=peer.PoolingMode.NONE)
        golden[f"sequence.{output}"] = module(indices, offsets)

    table = golden["table.fp32"].view(torch.float32)
    bag = torch.nn.functional.embedding_bag
    golden["sequence.max"] = bag(indices, table, offsets[:-1], mode="max")
    golden["sequence.padded_mean"] = bag(indices, table, offsets[:-1], padding_idx=int(indices[0]))


def pruning():
    ids = 3 * ROWS
    array = golden["pruned.array"] = (torch.randperm(ids) - (ids - ROWS)).clamp(min=-1).int()
    indices, offsets = request("pruned", 4 * BATCH, ids)
    module = module_over(TABLES[4:5], index_remapping=[array], pooling_mode=peer.PoolingMode.MEAN)
    golden["pruned.mean"] = module(indices, offsets)
    for dtype, name in ((torch.int32, "pruned.hash32"), (torch.int64, "pruned.hash64")):
        slots = golden[name] = torch.full((32, 2), -1, dtype=dtype)
        keys, ends = torch.arange(ids, dtype=dtype), torch.tensor([0, ids], dtype=dtype)
        ops.pruned_hashmap_insert(keys, array.to(dtype), ends, slots, torch.tensor([0, 32]))


def variable_batches():
    sizes = [[2, 0, 3], [1, 4, 2]]
    golden["vbe.batch_sizes"] = torch.tensor(sizes)
    module = peer.training_module([(ROWS, 4, "fp32"), (ROWS, 8, "fp32")])
    for number, table in enumerate(module.split_embedding_weights()):
        golden[f"vbe.table{number}"] = table.normal_()
    indices, offsets = (values.long() for values in request("vbe", 12, ROWS))
    golden["vbe.sum"] = module(indices, offsets, batch_size_per_feature_per_rank=sizes)
    common = importlib.import_module(
        "fbgemm_gpu.split_table_batched_embeddings_ops_training_common"
    )
    widths = torch.tensor([4, 8])
    metadata = common.generate_vbe_metadata(offsets, sizes, peer.PoolingMode.SUM, widths, "cpu")
    golden["vbe.output_offsets"] = metadata.output_offsets_feature_rank
    golden["vbe.bag_offsets"] = metadata.B_offsets


if __name__ == "__main__":
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    for step in (encodings, lookups, pruning, variable_batches):
        step()
    tensors = {name: value.detach().clone().contiguous() for name, value in golden.items()}
    save_file(tensors, Path(__file__).with_name("golden.safetensors"), {"made_by": peer.VERSION})
