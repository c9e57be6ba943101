"""Rowpool's training, through its C ABI."""

import ctypes as c
from collections.abc import Callable, Sequence

import torch

from c_abi import Bags, LookupArgs, Rowpool, TableView, fields, ints, table_view

POOLINGS = {"sum": 0, "max": 2}


class Feature(c.Structure):
    _fields_ = (
        ("struct_size", c.c_size_t),
        *fields(c.c_int32, "table pooling weighting"),
        *fields(c.c_int16, "has_padding_index has_column"),
        *fields(c.c_int64, "padding_index column"),
    )


class Optimizer(c.Structure):
    _fields_ = (("struct_size", c.c_size_t), ("kind", c.c_int32), ("settings", c.c_float * 9))


class TrainingStep(c.Structure):
    _fields_ = (("count", c.c_int64), ("learning_rate", c.c_float))


class BackwardArgs(c.Structure):
    _fields_ = (
        ("struct_size", c.c_size_t),
        ("max_gradient", c.c_float),
        ("round_to_nearest", c.c_int32),
        *fields(c.c_int64, "seed skip_finite_check"),
    )


class TrainedTable(c.Structure):
    _fields_ = (
        ("struct_size", c.c_size_t),
        ("weights", c.POINTER(TableView)),
        ("state", c.c_void_p),
        *fields(c.c_int64, "state_columns frozen"),
        ("name", c.c_char_p),
    )


def tensor_of(view: TableView, dtype: torch.dtype) -> torch.Tensor:
    """A table of floats, whose memory it borrows."""
    stored = (c.c_char * (view.rows * view.row_stride)).from_address(view.data)
    return torch.frombuffer(stored, dtype=dtype).view(view.rows, -1)[:, : view.width]


class Trainer:
    """Trains its own copies of tables. `most` is a request's indices and bags."""

    def __init__(
        self,
        owner: Rowpool,
        views: Sequence[TableView],
        kind: int,
        learning_rate: float,
        most: tuple[int, int],
        *,
        pooling: str = "sum",
    ) -> None:
        self._owner, library = owner, owner.library
        self._kept, self.views = zip(*map(owner.own_copy, views), strict=True)
        self._optimizer = Optimizer(c.sizeof(Optimizer))
        owner.check(library.rowpool_optimizer_init(c.byref(self._optimizer), kind))
        self._step = TrainingStep(0, learning_rate)
        tables, features = (TrainedTable * len(views))(), (Feature * len(views))()
        for number, view in enumerate(self.views):
            columns = library.rowpool_state_columns(kind, c.c_int64(view.width))
            state = self._zeros(view.rows * columns) if columns else None
            tables[number] = TrainedTable(c.sizeof(TrainedTable), c.pointer(view), state, columns)
            features[number] = Feature(c.sizeof(Feature), number, POOLINGS[pooling])
        sizes = c.c_size_t(len(views)), features, c.c_size_t(len(views))
        self._trainer = owner.create("trainer_create", "trainer", owner.executor, tables, *sizes)
        self._grouping = owner.create("grouping_create", "grouping")
        self._bytes = c.c_size_t()
        limits = map(c.c_int64, (*most, 0))
        owner.check(
            library.rowpool_grouping_bytes(
                owner.executor, self._trainer, *limits, c.byref(self._bytes)
            )
        )
        self._workspace = self._zeros(self._bytes.value // 4 + 1)
        library.rowpool_trainer_plan.restype = c.c_void_p
        self._plan = c.c_void_p(library.rowpool_trainer_plan(self._trainer))
        self._out: torch.Tensor | None = None

    def _zeros(self, floats: int) -> int:
        """Memory that Rowpool allocates, as `table::zeros` gives it to a C++ caller."""
        zeros = torch.zeros(floats, 1)
        table, view = self._owner.own_copy(table_view(zeros.view(torch.uint8), 1, "fp32"))
        self._kept += (table,)
        return int(view.data)

    def bind(
        self,
        request: tuple[torch.Tensor, torch.Tensor, torch.Tensor | None],
        gradient: torch.Tensor,
        *,
        check_finite: bool = True,
    ) -> Callable[[], None]:
        """A step ready to call, with fatal bounds checks."""
        owner, library = self._owner, self._owner.library
        self._out = torch.empty_like(gradient) if self._out is None else self._out
        forward = owner.bind(self._plan, request, self._out, sequence=False, vbe=None)
        bags = Bags(c.sizeof(Bags), ints(request[0]), ints(request[1]))
        args = LookupArgs(
            c.sizeof(LookupArgs), c.pointer(bags), None, gradient.data_ptr(), *gradient.shape
        )
        args.workspace, args.workspace_bytes = self._workspace, self._bytes.value
        options = BackwardArgs(c.sizeof(BackwardArgs), skip_finite_check=not check_finite)
        how = c.byref(self._optimizer), c.byref(self._step), c.byref(options)

        def call() -> None:
            forward()
            owner.check(
                library.rowpool_group_pooled(
                    owner.executor, self._trainer, c.byref(args), self._grouping
                )
            )
            owner.check(library.rowpool_update(owner.executor, self._grouping, *how))

        return call
