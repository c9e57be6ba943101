"""Loads the FBGEMM wheel with its fast kernels, and builds its modules."""

import ctypes
import importlib
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

# torch's wheels hold two copies of cpuinfo and initialize only the one in libtorch. Left alone,
# FBGEMM binds to the other, sees no AVX2, and silently runs its reference loops, ten times slower.
ctypes.CDLL(str(Path(torch.__file__).parent / "lib/libtorch.so"), ctypes.RTLD_GLOBAL)

fbgemm = importlib.import_module("fbgemm_gpu")
inference = importlib.import_module("fbgemm_gpu.split_table_batched_embeddings_ops_inference")
training = importlib.import_module("fbgemm_gpu.split_table_batched_embeddings_ops_training")
configs = importlib.import_module("fbgemm_gpu.split_embedding_configs")
utilities = importlib.import_module("fbgemm_gpu.tbe.utils")

warnings.filterwarnings("ignore", "To copy construct", module="fbgemm_gpu")

PoolingMode = inference.PoolingMode
VERSION = f"fbgemm-gpu-cpu {fbgemm.__version__} on torch {torch.__version__}"


def require_jit() -> None:
    """Refuses to race a peer that is not at its best."""
    library = ctypes.CDLL(str(Path(fbgemm.__path__[0]) / "fbgemm.so"))
    sees_avx2 = library["_ZN6fbgemm20fbgemmHasAvx2SupportEv"]
    sees_avx2.restype = ctypes.c_bool
    if torch.backends.cpu.get_cpu_capability().startswith("AVX") and not sees_avx2():
        raise RuntimeError("FBGEMM does not see this processor's AVX2, so it would be slow")


def encode(
    values: torch.Tensor, row_format: str, exponent: tuple[int, int] = (4, 7)
) -> torch.Tensor:
    """Rows of bytes as FBGEMM's inference tables hold them. `exponent` is FP8's bits and bias."""
    fp8 = configs.FP8QuantizationConfig(*exponent)
    codes, scales = utilities.quantize_embs(values, configs.SparseType(row_format), fp8)
    return codes if scales is None else torch.cat([scales, codes], dim=1)


def inference_module(
    tables: Sequence[tuple[int, int, str]], output: str = "fp32", **options: Any
) -> Any:
    """Inference TBE over (rows, width, format) tables, with its default bounds checks."""
    host = inference.EmbeddingLocation.HOST
    specs = [("", rows, width, configs.SparseType(name), host) for rows, width, name in tables]
    module = inference.IntNBitTableBatchedEmbeddingBagsCodegen(
        specs, device="cpu", output_dtype=configs.SparseType(output), **options
    )
    module.initialize_weights()
    return module


def training_module(tables: Sequence[tuple[int, int, str]], **options: Any) -> Any:
    """Training TBE, the only one with variable batches. All tables have the first one's format."""
    place = training.EmbeddingLocation.HOST, training.ComputeDevice.CPU
    return training.SplitTableBatchedEmbeddingBagsCodegen(
        [(rows, width, *place) for rows, width, _ in tables],
        weights_precision=configs.SparseType(tables[0][2]),
        **options,
    )


def table_bytes(module: Any) -> list[torch.Tensor]:
    """Each table of either module, as writable rows of bytes."""
    if isinstance(module, training.SplitTableBatchedEmbeddingBagsCodegen):
        return [table.view(torch.uint8) for table in module.split_embedding_weights()]
    return [parts[0] for parts in module.split_embedding_weights_with_scale_bias(0)]
