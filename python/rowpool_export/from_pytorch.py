"""PyTorch's own embedding bags, float and quantized."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch

from .groups import Group, Reader
from .shards import gather, shape_of
from .spec import ExportError, Feature, Layout
from .tables import Table, read_rows, table_of

QUANTIZED_KEY = "_packed_params._packed_weight"

# The format, and the type to which PyTorch rounds scales and biases when it packs a table.
_QUANTIZED = {torch.quint8: ("int8", torch.float32), torch.quint4x2: ("int4", torch.float16)}


def float_bag(path: str, bag: Any) -> Group:
    """Of a `torch.nn.EmbeddingBag`."""
    if type(bag).forward is not torch.nn.EmbeddingBag.forward:
        warnings.warn(
            f"{path or 'the module'} ({type(bag).__name__}) has a forward of its own, such as one "
            f"that simulates quantization, but is exported as a plain EmbeddingBag",
            stacklevel=2,
        )

    def read(_: Layout) -> list[Table]:
        [table] = read_weight([bag.weight], Layout())
        if bag.max_norm is None:
            return [table]

        # The module shrinks a row when it first looks it up.
        def chunks() -> Iterator[torch.Tensor]:
            for rows in table.chunks():
                yield rows.view(bag.weight.dtype).renorm(bag.norm_type, 0, bag.max_norm)

        return [replace(table, chunks=chunks)]

    # PyTorch takes weights only for a sum.
    weighting = "scale" if bag.mode == "sum" else "ignore"
    return lone_table(
        path, read, pooling=bag.mode, weighting=weighting, padding_index=bag.padding_idx
    )


def quantized_bag(path: str, bag: Any) -> Group:
    """Of a `torch.ao.nn.quantized.EmbeddingBag`."""
    if bag.mode != "sum":
        warnings.warn(
            f"{path or 'the module'} has the mode {bag.mode!r}, but PyTorch's quantized bags "
            f"always sum, and so does its feature",
            stacklevel=2,
        )

    # Its rows can only be had as a copy, which is put off so that one table is copied at a time.
    def read(_: Layout) -> list[Table]:
        layout = _quantized_layout(bag.dtype, bag.embedding_dim)
        return [Table(layout, bag.num_embeddings, lambda: _unpacked(bag.weight()).chunks())]

    return lone_table(path, read)


def lone_table(path: str, read: Reader, **how: Any) -> Group:
    """A table and its one feature, both named after their module."""
    name = path or "embedding"
    return Group("", {name: read}, [Feature(name, name, **how)])


def read_weight(values: Sequence[Any], hint: Layout) -> list[Table]:
    """The entry that holds whole rows, from each state dict that has it."""
    shape = shape_of(values[0])
    if shape is not None and len(shape) != 2:
        raise ExportError(f"its shape is {list(shape)}; expected two dimensions")
    if type(values[0]) is torch.Tensor and values[0].is_quantized:
        if not all(torch.equal(values[0], other) for other in values[1:]):
            raise ExportError("its values differ between the state dicts")
        return [_unpacked(values[0])]
    return [read_rows(gather(*values), hint)]


def _quantized_layout(dtype: torch.dtype, width: int) -> Layout:
    if dtype not in _QUANTIZED:
        raise ExportError(f"it is {dtype}; expected quint8 or quint4x2")
    row_format, scale_dtype = _QUANTIZED[dtype]
    if row_format == "int4" and width % 2 != 0:
        raise ExportError(f"it is quint4x2 and {width} wide; PyTorch packs only even widths")
    return Layout(row_format, width, scale_type="fp32" if scale_dtype == torch.float32 else "fp16")


def _unpacked(weight: torch.Tensor) -> Table:
    rows, width = weight.shape
    layout = _quantized_layout(weight.dtype, width)
    by_row = weight.qscheme() == torch.per_channel_affine_float_qparams
    if not by_row or weight.q_per_channel_axis() != 0 or not weight.is_contiguous():
        raise ExportError("it is not quantized as an embedding bag is, with floats for each row")
    scales = weight.q_per_channel_scales()
    biases = -weight.q_per_channel_zero_points() * scales
    # int_repr() would copy the codes.
    shape = (rows, width if layout.format == "int8" else width // 2)
    codes = torch.empty(0, dtype=torch.uint8, device=weight.device)
    codes.set_(weight.untyped_storage(), weight.storage_offset(), shape)
    scale_dtype = _QUANTIZED[weight.dtype][1]
    return table_of(layout, *map(gather, (scales.to(scale_dtype), biases.to(scale_dtype), codes)))
