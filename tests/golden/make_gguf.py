"""Writes blocks.gguf with the `gguf` package, from PyPI. Usage: python make_gguf.py

For each block type it has random bytes and their values. For those that the package can encode,
it also has the encoding of `source`.
"""

from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

WIDTH = 512
READ = (Type.Q8_0, Type.Q4_0, Type.IQ4_NL, Type.MXFP4, Type.NVFP4, Type.Q4_K, Type.Q5_K, Type.Q6_K)
# Where a block has FP16 scales, which must be finite.
HALVES = {Type.Q8_0: [0], Type.Q4_0: [0], Type.IQ4_NL: [0], Type.Q4_K: [0, 2], Type.Q5_K: [0, 2]}
HALVES[Type.Q6_K] = [208]


def random_blocks(random: np.random.Generator, kind: Type) -> np.ndarray:
    values, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(0, 256, (2 * WIDTH // values, size), dtype=np.uint8)
    for place in HALVES.get(kind, []):
        blocks[:, place + 1] &= 0xFB
    if kind == Type.MXFP4:
        blocks[:6, 0] = [0, 1, 2, 25, 254, 255]
    if kind == Type.NVFP4:
        blocks[0, :4] = [0, 0x7F, 0xFF, 0x81]
    return blocks.reshape(2, -1)


def source_rows(random: np.random.Generator) -> np.ndarray:
    rows = random.standard_normal((4, WIDTH)).astype(np.float32)
    blocks = rows.reshape(-1, 32)
    blocks *= np.exp(random.uniform(-14, 8, (len(blocks), 1))).astype(np.float32)
    blocks[0] = 0
    blocks[1] = -0.0
    # Ties in rounding, and a peak that comes with both signs.
    blocks[2] = np.arange(32) - 15.5
    blocks[2, 0] = 127
    blocks[3] = np.arange(32) / 2 - 8
    blocks[3, 31] = 8
    blocks[4] = np.arange(32) / 4 - 2
    blocks[5] = np.nextafter(np.float32(0.5), np.float32(0))
    blocks[5, 7] = -127
    return rows


def main() -> None:
    random = np.random.default_rng(1)
    writer = gguf.GGUFWriter(Path(__file__).with_name("blocks.gguf"), "test")
    writer.add_token_list(["a", "bb", ""])
    writer.add_array("nested", [[1, 2], [3]])
    writer.add_float32("ratio", 0.5)
    for kind in READ:
        blocks = random_blocks(random, kind)
        writer.add_tensor(kind.name.lower(), blocks, raw_dtype=kind)
        with np.errstate(over="ignore"):
            writer.add_tensor(f"{kind.name.lower()}.values", gguf.dequantize(blocks, kind))
    source = source_rows(random)
    writer.add_tensor("source", source)
    for kind in (Type.Q8_0, Type.Q4_0, Type.MXFP4):
        encoded = gguf.quantize(source, kind)
        writer.add_tensor(f"{kind.name.lower()}.encoded", encoded, raw_dtype=kind)
    writer.add_tensor("other", gguf.quantize(source[:1], Type.Q5_1), raw_dtype=Type.Q5_1)
    writer.add_tensor("norm", source[0, :5])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
