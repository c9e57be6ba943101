"""Turns matrices into rows as Rowpool stores them. Codes, scales and biases are never rounded."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch

from .key_index import KeyIndex
from .shards import Matrix, same_bytes, side_by_side
from .spec import FORMAT_BITS, ExportError, Layout

FLOAT_FORMATS = {
    torch.float32: "fp32",
    torch.float16: "fp16",
    torch.bfloat16: "bf16",
    torch.float8_e4m3fn: "fp8_e4m3",
}


@dataclass(frozen=True)
class Table:
    """Rows that are made as they are written. Each has its scale and bias in front."""

    layout: Layout  # With its format and width.
    rows: int
    chunks: Callable[[], Iterable[torch.Tensor]]
    remap: torch.Tensor | None = None  # The row of each id, or -1.
    keys: KeyIndex | None = None  # The rows of raw ids, in a table without `remap`.


def has_scales(layout: Layout) -> bool:
    """Whether each row has a scale and a bias."""
    return str(layout.format).startswith("int")


def row_bytes(layout: Layout) -> int:
    """Of a layout that has its format and width."""
    bits = (layout.width or 0) * FORMAT_BITS[str(layout.format)]
    return _scale_and_bias_bytes(layout) + (bits + 7) // 8


def table_of(layout: Layout, *matrices: Matrix) -> Table:
    """A table whose rows are those of the matrices, one after another."""
    return Table(replace(layout, scales="front"), matrices[0].rows, partial(side_by_side, matrices))


def read_rows(matrix: Matrix, hint: Layout) -> Table:
    """Floats, or bytes that hold whole rows. Their padding is dropped."""
    if matrix.dtype in FLOAT_FORMATS:
        return table_of(Layout(FLOAT_FORMATS[matrix.dtype], matrix.columns), matrix)
    layout = _with_format(matrix, hint)
    if len(matrix.strips()) > 1:
        raise ExportError("its bytes are in column shards, so it needs separate scales and biases")
    if layout.width is None:
        raise ExportError(
            f"its rows of {matrix.columns} bytes may be padded, so they do not give its width; "
            f"pass a layout with a width"
        )
    needed, extra = row_bytes(layout), _scale_and_bias_bytes(layout)
    if all(matrix.columns != needed + -needed % 2**power for power in range(13)):
        raise ExportError(
            f"its rows have {matrix.columns} bytes, but {layout.width} {layout.format} values take "
            f"{needed}, or that rounded up to a multiple of a power of two"
        )
    if matrix.columns > needed and not _same_in_all_rows(matrix.between(needed, matrix.columns)):
        raise ExportError(
            f"{layout.width} {layout.format} values take {needed} bytes of its {matrix.columns}, "
            f"but the rest differ between rows, so they are no padding; correct the layout, or "
            f"cut those bytes off"
        )
    if layout.scales == "front" or not extra:
        return table_of(layout, matrix.between(0, needed))
    codes_end = needed - extra
    return table_of(layout, matrix.between(codes_end, needed), matrix.between(0, codes_end))


def read_codes(
    codes: Matrix, scales: Sequence[Matrix], biases: Sequence[Matrix], hint: Layout
) -> list[Table]:
    """Codes with one array of scales and one of biases, or with a pair for each column shard.

    Column shards with scales of their own stay apart, since joining them would round them again.
    """
    layout = _with_format(codes, hint)
    if not has_scales(layout):
        raise ExportError(f"it has scales, but its format is {layout.format}; expected integers")
    kinds = {
        (each.rows, each.columns, FLOAT_FORMATS.get(each.dtype)) for each in (*scales, *biases)
    }
    if kinds not in ({(codes.rows, 1, "fp16")}, {(codes.rows, 1, "fp32")}):
        found = sorted(
            {f"{each.dtype} [{each.rows}, {each.columns}]" for each in (*scales, *biases)}
        )
        raise ExportError(
            f"its scales and biases are {' and '.join(found)}; expected all to be float16 or all "
            f"float32, with one value for each of {codes.rows} rows"
        )
    layout = replace(layout, scale_type=FLOAT_FORMATS[scales[0].dtype])
    strips = codes.strips() if len(scales) > 1 else {0: codes}
    if not len(scales) == len(biases) == len(strips):
        raise ExportError(
            f"it has {len(scales)} arrays of scales and {len(biases)} of biases for "
            f"{len(codes.strips())} column shards; expected one of each, or as many"
        )
    # TorchRec lists the arrays in the order of the shards, which is not that of the columns.
    order = list(dict.fromkeys(each.column for each in codes.shards)) if len(scales) > 1 else [0]
    per_byte = 8 // FORMAT_BITS[str(layout.format)]
    widths = [each.columns * per_byte for each in strips.values()]
    if layout.width is not None:
        spare = sum(widths) - layout.width
        if not 0 <= spare < per_byte:
            raise ExportError(
                f"it has {sum(widths)} {layout.format} codes a row; expected {layout.width}"
            )
        widths[-1] -= spare
    pairs = [[scales[at], biases[at]] for at in map(order.index, strips)]
    # Shards that were cut from one quantized table have the same scales, and are one again.
    if all(same_bytes(pairs[0], other) for other in pairs[1:]):
        return [table_of(replace(layout, width=sum(widths)), *pairs[0], codes)]
    return [
        table_of(replace(layout, width=width), *pair, strip)
        for width, pair, strip in zip(widths, pairs, strips.values(), strict=True)
    ]


def _same_in_all_rows(matrix: Matrix) -> bool:
    first = matrix.read(0, min(matrix.rows, 1))
    return all(bool((rows == first).all()) for rows in side_by_side([matrix]))


def _with_format(matrix: Matrix, hint: Layout) -> Layout:
    if matrix.dtype != torch.uint8:
        raise ExportError(
            f"it is {matrix.dtype}; expected uint8, or without scales float32, float16, bfloat16 "
            f"or float8_e4m3fn"
        )
    if matrix.columns == 0:
        raise ExportError("it has no columns")
    if matrix.codes_per_byte > 1:
        return replace(hint, format=f"int{8 // matrix.codes_per_byte}")
    if hint.format is None:
        raise ExportError("its bytes do not say what they encode; pass a layout with a format")
    return hint


def _scale_and_bias_bytes(layout: Layout) -> int:
    return 2 * FORMAT_BITS[layout.scale_type] // 8 if has_scales(layout) else 0
