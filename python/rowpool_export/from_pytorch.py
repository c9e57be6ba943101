"""PyTorch's own `EmbeddingBag` and `Embedding`, float and quantized."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from .changes import SCALE_NAME, Change, foreign_code
from .groups import Group, Reader, with_changes
from .shards import gather, has_own_operators, is_fp8, shape_of
from .spec import ExportError, Feature, Layout, printable
from .tables import Table, read_rows, table_of
from .weights import computed_table, weight_hook

QUANTIZED_KEY = "_packed_params._packed_weight"

# The format, and the type to which PyTorch rounds scales and biases when it packs a table.
_QUANTIZED = {torch.quint8: ("int8", torch.float32), torch.quint4x2: ("int4", torch.float16)}

# An `Embedding` returns the stored row of its `padding_idx`, so its feature has no padding index.
_SEQUENCE: dict[str, Any] = {"weighting": "ignore", "sequence": True}


def any_embedding(path: str, module: Any) -> Group | None:
    """The table and feature of an `EmbeddingBag` or an `Embedding`, or None for another module."""
    if isinstance(module, torch.nn.EmbeddingBag):
        return _float_table(path, module, _pooling_of(module))
    if isinstance(module, torch.nn.Embedding):
        return _float_table(path, module, _SEQUENCE)
    classes = [each.__name__ for each in type(module).__mro__]
    if "EmbeddingBag" in classes and hasattr(module, "_packed_params"):
        return _quantized_bag(path, module)
    if "Embedding" in classes and hasattr(module, "_packed_params"):
        return _quantized_table(path, module, _SEQUENCE)
    return None


def _pooling_of(bag: Any) -> dict[str, Any]:
    how = {"pooling": bag.mode, "padding_index": bag.padding_idx}
    if bag.padding_idx is not None and bag.padding_idx < 0:
        how["padding_index"] += bag.num_embeddings
    if bag.mode != "sum":  # PyTorch takes weights only for a sum.
        how["weighting"] = "ignore"
    return how


def _float_table(path: str, module: Any, how: dict[str, Any]) -> Group:
    def read(_: Layout) -> list[Table]:
        computed = computed_table(module)
        return [computed] if computed else read_weight([module.weight], Layout())

    if module.max_norm is not None:
        how = how | {"max_norm": float(module.max_norm), "norm_type": float(module.norm_type)}
    changes = [*foreign_code(path, module, weight_hook(module)), *_encoded_weight(path, module)]
    return with_changes(lone_table(path, read, **how), changes)


def _encoded_weight(path: str, bag: Any) -> Iterator[Change]:
    members = {**vars(bag), **bag._modules, **bag._buffers, **bag._parameters}
    weight = members.get("weight")
    remedy = "give it the decoded rows as a plain tensor"
    if has_own_operators(weight):
        yield Change(path, f"has a {type(weight).__name__} as its weight", remedy)
    # PyTorch cannot look FP8 up, so other code decodes it, with whatever lies beside it.
    for name, value in members.items() if is_fp8(weight) else ():
        is_scale = isinstance(value, torch.Tensor) or SCALE_NAME.search(name)
        if is_scale and name not in ("weight", "scale_grad_by_freq"):
            yield Change(path, f"has {name!r} beside its FP8 weight", remedy)


def _quantized_bag(path: str, bag: Any) -> Group:
    if bag.mode != "sum":
        message = (
            f"{path or 'the module'} has the mode {bag.mode!r}, but PyTorch's quantized bags "
            f"always sum, and so does its feature"
        )
        warnings.warn(printable(message), stacklevel=2)
    changes = []
    if bag.pruned_weights:
        cause = "has pruned_weights, so it maps ids to rows by an argument of each call"
        changes.append(Change(path, cause, "export the table before it is pruned"))
    return with_changes(_quantized_table(path, bag, {}), changes)


def _quantized_table(path: str, module: Any, how: dict[str, Any]) -> Group:
    # Its rows can only be had as a copy, which is put off so that one table is copied at a time.
    def read(_: Layout) -> list[Table]:
        layout = _quantized_layout(module.dtype, module.embedding_dim)
        return [Table(layout, module.num_embeddings, lambda: _unpacked(module.weight()).chunks())]

    return with_changes(lone_table(path, read, **how), foreign_code(path, module))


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
