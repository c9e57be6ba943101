"""The part of Rowpool's C ABI that the comparisons call."""

import ctypes as c
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

FORMATS = {"fp32": 0, "fp16": 1, "bf16": 2, "fp8": 3, "int8": 5, "int4": 6, "int2": 7}


def fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Ints(c.Structure):
    _fields_ = (("data", c.c_void_p), *fields(c.c_int64, "size element_bytes"))


class TableView(c.Structure):
    _fields_ = (
        ("struct_size", c.c_size_t),
        ("data", c.c_void_p),
        *fields(c.c_int64, "rows width row_stride"),
        *fields(c.c_int32, "format scale_placement scale_type exponent_bits exponent_bias"),
        ("remap_kind", c.c_int32),
        *fields(c.c_void_p, "scales biases"),
        ("scale_stride", c.c_int64),
        ("remap", Ints),
        ("remap_ids", c.c_int64),
    )


class Bags(c.Structure):
    _fields_ = (
        ("struct_size", c.c_size_t),
        *fields(Ints, "indices offsets lengths"),
        *fields(c.c_int64, "has_length length"),
        ("weights", c.c_void_p),
    )


class LookupArgs(c.Structure):
    _fields_ = (
        ("struct_size", c.c_size_t),
        *fields(c.POINTER(Bags), "bags feature_bags"),
        ("out", c.c_void_p),
        *fields(c.c_int64, "out_rows out_columns out_stride"),
        *fields(c.c_int32, "out_format bounds"),
        *fields(c.c_void_p, "fault_counts vbe"),
        ("vbe_lookup", c.c_int64),
        *fields(c.c_void_p, "first_fault workspace"),
        ("workspace_bytes", c.c_size_t),
    )


def table_view(stored: torch.Tensor, width: int, row_format: str) -> TableView:
    """Views rows of bytes in the layout of FBGEMM's inference tables."""
    shape = len(stored), width, stored.stride(0)
    return TableView(c.sizeof(TableView), stored.data_ptr(), *shape, FORMATS[row_format])


def ints(values: torch.Tensor) -> Ints:
    return Ints(values.data_ptr(), values.numel(), values.element_size())


class Rowpool:
    """The shared library, with an executor of `threads` threads."""

    def __init__(self, build: Path, threads: int) -> None:
        self.library = c.CDLL(str(build / "src/c/librowpool_c.so"))
        self.library.rowpool_last_error.restype = c.c_char_p
        self.executor = self.create("executor_create", "executor", threads)

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self.library.rowpool_last_error().decode())

    def create(self, function: str, kind: str, *arguments: Any) -> c.c_void_p:
        """Calls a function whose last argument receives a handle, which then frees itself."""
        handle = c.c_void_p()
        self.check(getattr(self.library, f"rowpool_{function}")(*arguments, c.byref(handle)))
        destroy = getattr(self.library, f"rowpool_{kind}_destroy")
        weakref.finalize(handle, destroy, c.c_void_p(handle.value))
        return handle

    def own_copy(self, view: TableView) -> tuple[c.c_void_p, TableView]:
        """A table that Rowpool allocates as it does for any user, and its view."""
        table = self.create("quantize", "table", self.executor, c.byref(view), c.byref(view))
        owned = TableView(c.sizeof(TableView))
        self.check(self.library.rowpool_table_get_view(table, c.byref(owned)))
        return table, owned

    def plan(self, views: Sequence[TableView]) -> c.c_void_p:
        array = (TableView * len(views))(*views)
        count, none = c.c_size_t(len(views)), c.c_size_t(0)
        return self.create("plan_create", "plan", self.executor, array, count, None, none)

    def vbe_layout(self, plan: c.c_void_p, ranks: int) -> c.c_void_p:
        arguments = c.byref(plan), c.c_size_t(1), c.c_int64(ranks), FORMATS["fp32"]
        return self.create("vbe_layout_create", "vbe_layout", *arguments)

    def bind(
        self,
        plan: c.c_void_p,
        request: tuple[torch.Tensor, torch.Tensor, torch.Tensor | None],
        out: torch.Tensor,
        *,
        sequence: bool,
        vbe: tuple[c.c_void_p, torch.Tensor] | None,
    ) -> Callable[[], torch.Tensor]:
        """A lookup ready to call, with fatal bounds checks. VBE lays out its batch on each call."""
        indices, offsets, weights = request
        bags = Bags(c.sizeof(Bags), ints(indices), ints(offsets))
        bags.weights = None if weights is None else weights.data_ptr()
        args = LookupArgs(c.sizeof(LookupArgs), c.pointer(bags), None, out.data_ptr())
        args.out_rows, args.out_columns = out.shape[0], out.shape[-1]
        args.out_format = FORMATS["fp32" if out.dtype == torch.float32 else "fp16"]
        args.vbe = vbe[0] if vbe else None
        library, pointer = self.library, c.byref(args)
        lookup = library.rowpool_sequence_lookup if sequence else library.rowpool_pooled_lookup

        def call() -> torch.Tensor:
            if vbe:
                sizes = c.c_void_p(vbe[1].data_ptr())
                self.check(library.rowpool_vbe_layout_assign(vbe[0], sizes, None))
            self.check(lookup(self.executor, plan, pointer))
            return out

        return call
