"""Lookups and training steps give what PyTorch gives."""

from dataclasses import dataclass

import numpy as np
import pytest
import rowpool
import torch
from hypothesis import given
from hypothesis import strategies as st


@dataclass
class Case:
    table: np.ndarray
    indices: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray | None
    mode: str
    padding: int | None

    def by_torch(self, table: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.embedding_bag(
            torch.from_numpy(self.indices),
            table,
            torch.from_numpy(self.offsets),
            mode=self.mode,
            per_sample_weights=None if self.weights is None else torch.from_numpy(self.weights),
            include_last_offset=True,
            padding_idx=self.padding,
        )

    def by_rowpool(self, table: object) -> np.ndarray:
        return rowpool.embedding_bag(
            table, self.indices, self.offsets, self.mode, self.weights, padding_index=self.padding
        )


@st.composite
def cases(draw: st.DrawFn, width_step: int = 1) -> Case:
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = draw(st.integers(1, 50))
    width = draw(st.integers(1, 200 // width_step)) * width_step
    kind = draw(st.sampled_from([np.int32, np.int64]))
    offsets = np.cumsum([0, *draw(st.lists(st.integers(0, 40), min_size=1, max_size=9))])
    mode = draw(st.sampled_from(["sum", "mean", "max"]))
    weighted = mode == "sum" and draw(st.booleans())
    return Case(
        random.standard_normal((rows, width), np.float32),
        random.integers(0, rows, offsets[-1]).astype(kind),
        offsets.astype(kind),
        random.standard_normal(offsets[-1], np.float32) if weighted else None,
        mode,
        draw(st.none() | st.integers(-rows, rows - 1)),
    )


def assert_close(actual: np.ndarray, expected: torch.Tensor) -> None:
    np.testing.assert_allclose(actual, expected.detach().numpy(), rtol=1e-4, atol=1e-4)


@given(cases(), st.sampled_from([torch.float32, torch.float16, torch.bfloat16]))
def test_float_tables(case: Case, dtype: torch.dtype) -> None:
    table = torch.from_numpy(case.table).to(dtype)
    assert_close(case.by_rowpool(table), case.by_torch(table.float()))


@given(cases(32), st.sampled_from(["fp8", "int8", "int4", "int2", "q8_0", "q4_0", "mxfp4"]))
def test_quantized_tables(case: Case, name: str) -> None:
    table = rowpool.quantize(case.table, name)
    assert (table.rows, table.width, table.format) == (*case.table.shape, name)
    assert_close(case.by_rowpool(table), case.by_torch(torch.from_numpy(table.dequantize())))


def test_fused_rows_are_pytorchs() -> None:
    matrix = torch.randn(20, 16, generator=torch.Generator().manual_seed(0))
    packed = torch.ops.quantized.embedding_bag_byte_prepack(matrix)
    viewed = rowpool.Table.from_bytes(packed, 16, "int8", fused=True)
    assert_close(viewed.dequantize(), torch.ops.quantized.embedding_bag_byte_unpack(packed))
    np.testing.assert_array_equal(rowpool.quantize(matrix, "int8", fused=True).to_bytes(), packed)


@pytest.mark.parametrize(
    ("name", "peer", "settings"),
    [("sgd", torch.optim.SGD, {}), ("adagrad", torch.optim.Adagrad, {"eps": 0.5})],
)
@given(cases())
def test_training_steps(name: str, peer: type, settings: dict[str, float], case: Case) -> None:
    theirs = torch.tensor(case.table, requires_grad=True)
    optimizer = peer([theirs], lr=0.1, **settings)
    padding = None if case.padding is None else case.padding % len(case.table)
    feature = rowpool.Feature(0, case.mode, padding_index=padding)
    trainer = rowpool.Trainer(
        [case.table], name, [feature], **({"epsilon": 0.5} if settings else {})
    )
    gradient = np.cos(np.arange((len(case.offsets) - 1) * trainer.width, dtype=np.float32))
    gradient = gradient.reshape(-1, trainer.width)
    case.by_torch(theirs).backward(torch.from_numpy(gradient))
    optimizer.step()
    trainer.step(case.indices, case.offsets, gradient, 0.1, case.weights)
    assert_close(case.table, theirs)


def test_tensors_are_read_and_written_in_place() -> None:
    table = torch.zeros(3, 2)
    plan = rowpool.Plan([table])
    table += 2
    out = torch.zeros(1, 4, dtype=torch.bfloat16)
    plan.lookup(torch.tensor([0, 9, 1])[::2], torch.tensor([0, 2]), out=out[:, 1:3])
    assert out.tolist() == [[0, 4, 4, 0]]


def test_a_module_s_weight_is_taken() -> None:
    bag = torch.nn.EmbeddingBag(5, 3, mode="sum")
    assert_close(rowpool.embedding_bag(bag.weight, [1, 2], [0, 2]), bag(torch.tensor([[1, 2]])))


def test_bfloat16_with_gaps_is_copied() -> None:
    matrix = torch.arange(6).reshape(2, 3).bfloat16()
    np.testing.assert_array_equal(rowpool.quantize(matrix.T, "fp32").dequantize(), matrix.T.float())
    pooled = rowpool.embedding_bag(matrix, [0, 1], [0, 2], weights=matrix[:, 1])
    assert pooled.tolist() == [[12, 17, 22]]
