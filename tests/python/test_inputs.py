"""Bad input raises an error, and objects keep alive what they borrow."""

import contextlib
import gc
import subprocess
import sys
import threading
import time
import weakref
from pathlib import Path

import numpy as np
import pytest
import rowpool
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.mark.parametrize(
    ("changes", "code", "words"),
    [
        ({"indices": [0, 4]}, "index_out_of_range", "index 4"),
        ({"offsets": [0, 3]}, "bad_offsets", "offsets run from 0 to 3"),
        ({"offsets": [0, 1]}, "bad_offsets", "one entry more than there are bags"),
        ({"padding_index": -5}, "invalid_argument", "expected from -4 to 3"),
        ({"out": TABLE[3:]}, "invalid_argument", "out overlaps table 0"),
        ({"indices": [0.5, 1]}, "invalid_argument", "indices holds float64"),
        ({"indices": [[0], [1]]}, "invalid_argument", "indices has 2 dimensions"),
        ({"indices": [[0], [1, 2]]}, "invalid_argument", "indices is no array"),
        ({"offsets": None}, "invalid_argument", "offsets holds object"),
        ({"weights": []}, "invalid_argument", "weights has 0 entries"),
        ({"mode": "median"}, "invalid_argument", "one of sum, mean, max"),
        ({"table": TABLE.astype(float)}, "invalid_argument", "table is float64"),
        ({"table": TABLE.astype(">f4")}, "invalid_argument", "table is >f4"),
        ({"table": TABLE.T}, "invalid_argument", "column stride of 3"),
        ({"table": None}, "invalid_argument", "table is NoneType"),
        ({"out": np.broadcast_to(np.float32(0), (1, 3))}, "invalid_argument", "read-only"),
        ({"out": np.zeros((1, 2), np.float32)}, "invalid_argument", "at least 3 columns"),
    ],
)
def test_errors_name_their_cause(changes: dict[str, object], code: str, words: str) -> None:
    with pytest.raises(rowpool.Error, match=words) as raised:
        rowpool.embedding_bag(**{"table": TABLE, "indices": [0, 1], "offsets": [0, 2], **changes})
    assert raised.value.code == code


def test_an_output_may_not_overlap_the_request() -> None:
    memory = np.zeros(3, np.int32)
    with pytest.raises(rowpool.Error, match="out overlaps indices"):
        rowpool.embedding_bag(TABLE, memory, [0, 3], out=memory.view(np.float32).reshape(1, 3))


def test_a_list_may_mix_numpy_integers_with_others() -> None:
    keyed = rowpool.Table(TABLE[:2]).with_keys([np.uint64(2**63 + 5), 17])
    assert rowpool.embedding_bag(keyed, [2**63 + 5], [0, 1]).tolist() == [[0, 1, 2]]


def test_a_step_needs_a_table_to_train() -> None:
    with pytest.raises(rowpool.Error, match="every table is frozen"):
        rowpool.Trainer([rowpool.Table(TABLE)]).step([0], [0, 1], TABLE[:1], 0.1)


def test_a_step_takes_its_options() -> None:
    weights = np.ones((1, 3), np.float16)
    trainer = rowpool.Trainer([weights])
    for _ in range(100):
        trainer.step([0], [0, 1], np.ones((1, 3)), 1e-4, stochastic_rounding=False)
    trainer.step([0], [0, 1], TABLE[:1], 0.5, max_gradient=1)
    assert weights.tolist() == [[1, 0.5, 0.5]]


def test_nvfp4_keeps_small_values_and_its_scale() -> None:
    values = np.full((1, 64), 3 * 2**-14, np.float32)
    small = rowpool.quantize(values, "nvfp4")
    with pytest.raises(rowpool.Error, match="table_scale"):
        rowpool.Table.from_bytes(small.to_bytes(), 64, "nvfp4")
    viewed = rowpool.Table.from_bytes(small.to_bytes(), 64, "nvfp4", table_scale=small.table_scale)
    np.testing.assert_array_equal(viewed.dequantize(), values)


def test_bounds_are_always_checked() -> None:
    plan = rowpool.Plan([TABLE])
    assert plan.lookup([1, 99], [0, 2], bounds="skip").tolist() == [[3, 4, 5]]
    with pytest.raises(rowpool.Error, match="bounds is 'none'"):
        plan.lookup([1, 99], [0, 2], bounds="none")


@pytest.mark.parametrize("kind", ["i1", "u2", "u4", "u8", ">i4", ">i8"])
def test_any_integers_are_ids(kind: str) -> None:
    ids = np.array([3, 0, 1], kind)[::-2]
    assert rowpool.embedding_bag(TABLE, ids, np.array([0, 2], kind)).tolist() == [[12, 14, 16]]


def test_a_list_may_have_any_64_bit_ids() -> None:
    keyed = rowpool.Table(TABLE).with_keys([2**63 + 5, 17, -2, 0])
    assert rowpool.embedding_bag(keyed, [2**64 - 2, 17], [0, 2]).tolist() == [[9, 11, 13]]


def test_a_gradient_has_the_output_s_shape() -> None:
    matrix = TABLE.copy()
    trainer = rowpool.Trainer([matrix])
    with pytest.raises(rowpool.Error, match="gradient has 4 columns"):
        trainer.step([0], [0, 1], np.ones((1, 4)), 1)
    trainer.step([0, 0], [0, 1, 2], np.broadcast_to(TABLE[1], (2, 3)), 1)
    assert matrix[0].tolist() == [-6, -7, -8]


def test_the_interpreter_ends_under_a_running_call() -> None:
    program = """
import numpy, rowpool, threading, time
def work():
    while True:
        rowpool.embedding_bag(numpy.ones((1, 999), "f4"), numpy.zeros(999, int), [0, 999])
threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_rows_may_lie_apart_or_backwards() -> None:
    assert rowpool.embedding_bag(TABLE[::-2, 1:], [1], [0, 1]).tolist() == [[4, 5]]
    assert rowpool.embedding_bag(TABLE.T[:, :1], [2], [0, 1]).tolist() == [[2]]


class OnlyDLPack:
    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def __dlpack__(self, **options: object) -> object:
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self) -> object:
        return self.values.__dlpack_device__()


def test_dlpack_alone_is_enough() -> None:
    given = map(OnlyDLPack, (TABLE, np.array([1, 0, 2])[::2], np.array([0, 2])))
    assert rowpool.embedding_bag(*given).tolist() == [[9, 11, 13]]


def test_a_path_of_any_bytes_is_reported() -> None:
    with pytest.raises(rowpool.Error, match="xff") as raised:
        rowpool.open_model("missing-\udcff")
    assert raised.value.code == "io_error"


shapes = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)
kinds = st.sampled_from(["f2", "f4", "f8", "i4", "i8", "u1", "u8", "?", "c8", "U1"])
anything = (
    arrays.arrays(kinds, shapes)
    | arrays.arrays(kinds, shapes).map(np.transpose)
    | st.lists(st.integers(-2, 5) | st.integers(), max_size=5)
    | st.sampled_from([None, "text", b"bytes", 3, TABLE, [0, 1], np.ones((1, 3), np.float32)])
)


@given(anything, anything, anything, anything)
def test_no_arrays_crash_a_call(a: object, b: object, c: object, d: object) -> None:
    trainer = rowpool.Trainer([TABLE.copy()], "adam")
    for call in (
        lambda: rowpool.embedding_bag(a, b, c, weights=d),
        lambda: rowpool.embedding_bag(TABLE, a, b, out=np.copy(c)),
        lambda: rowpool.quantize(a, "int4").with_keys(b).dequantize(),
        lambda: rowpool.Table.from_bytes(a, 4, "fp8").to_bytes(),
        lambda: rowpool.Plan([a, b]).lookup_sequence(c, d),
        lambda: rowpool.Plan(a),
        lambda: trainer.top_k(a, 2),
        lambda: trainer.step(a, b, c, 0.1, d),
        lambda: trainer.step([0], [0, 1], a, 0.1, sequence=True),
    ):
        with contextlib.suppress(rowpool.Error):
            call()
    assert np.isfinite(trainer.lookup([0], [0, 1])).all()


@pytest.mark.filterwarnings("ignore:nanobind")
def test_an_object_that_was_never_made_is_refused() -> None:
    with pytest.raises(rowpool.Error):
        rowpool.embedding_bag(rowpool.Table.__new__(rowpool.Table), [0], [0, 1])
    with pytest.raises(TypeError):
        rowpool.Plan.__new__(rowpool.Plan).lookup([0], [0, 1])
    with pytest.raises(TypeError):
        rowpool.Plan([TABLE], [None])
    with pytest.raises(rowpool.Error, match="cannot make"):
        rowpool.Plan.__init__(rowpool.Trainer.__new__(rowpool.Trainer), [TABLE])


@pytest.mark.parametrize("make", [rowpool.Plan, rowpool.Trainer, lambda m: rowpool.Table(m[0])])
def test_a_matrix_lives_as_long_as_its_user(make: type) -> None:
    matrix = TABLE.copy()
    watched = weakref.ref(matrix)
    user = make([matrix])
    del matrix
    gc.collect()
    assert watched() is not None
    del user
    assert watched() is None


def test_other_threads_run_during_a_lookup() -> None:
    plan = rowpool.Plan([np.ones((1, 4096), np.float32)])
    ids = np.zeros(100_000, np.int32)
    offsets = np.arange(0, len(ids) + 1, 100)
    out = np.zeros((len(offsets) - 1, 4096), np.float32)
    for _ in range(50):
        out[:] = 0
        worker = threading.Thread(target=lambda: plan.lookup(ids, offsets, out=out))
        worker.start()
        # Only a thread that runs during the call can see its first row without its last.
        is_half_done = False
        while worker.is_alive() and not is_half_done:
            is_half_done = out[0, 0] != 0 and out[-1, 0] == 0
            time.sleep(0)
        worker.join()
        if is_half_done:
            return
    pytest.fail("the lookup kept the GIL")


def test_the_stubs_have_every_name() -> None:
    folder = Path(rowpool.__file__).parent
    stubs = (folder / "__init__.pyi").read_text()
    assert (folder / "py.typed").exists()
    for name in dir(rowpool):
        assert name.startswith("_") or f"def {name}(" in stubs or f"class {name}" in stubs
