"""Models, checkpoints and stores."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import rowpool

ROOT = Path(__file__).resolve().parents[2]
ONES = np.ones((1, 2), np.float32)


def items() -> np.ndarray:
    return np.array([[1, 2], [10, 20], [100, 200]], np.float32)


def test_the_manual_runs(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    assert blocks
    exec("".join(blocks), {})


def test_a_model_has_its_names(tmp_path: Path) -> None:
    keyed = rowpool.Table(items()).with_keys([-1, 2**62, 7], "fault")
    features = [rowpool.Feature("users", name="who"), rowpool.Feature("items", "max")]
    rowpool.save_model(tmp_path / "m", {"items": items(), "users": keyed}, features)
    model = rowpool.open_model(tmp_path / "m")
    assert (model.features, model.tables) == (["who", "items"], ["items", "users"])
    assert model.columns == [(0, 2), (2, 4)]
    assert model.lookup([-1, 7, 0, 1], [0, 2, 4]).tolist() == [[101, 202, 10, 20]]
    with pytest.raises(rowpool.Error, match=r"'who', of table 'users'.*id 8"):
        model.lookup([8], [0, 1, 1])
    with pytest.raises(rowpool.Error, match="multiple of the 2 features"):
        model.lookup([7], [0, 1])
    with pytest.raises(rowpool.Error, match="live=True"):
        model.update("items", [0], ONES)
    ids, scores = model.top_k([[1, 1]], 2)
    assert (ids.tolist(), scores.tolist()) == ([[7, 2**62]], [[300, 30]])
    table = model.table("items")
    del model
    np.testing.assert_array_equal(table.dequantize(), items())


def test_features_that_share_a_table_get_names(tmp_path: Path) -> None:
    rowpool.save_model(
        tmp_path / "m", {"t": items()}, [rowpool.Feature(), rowpool.Feature("t", "max")]
    )
    assert rowpool.open_model(tmp_path / "m").features == ["t@0", "t@1"]


def test_tables_are_saved_and_read_in_place(tmp_path: Path) -> None:
    rowpool.save_tables(tmp_path / "t", {"items": rowpool.quantize(items(), "fp16")})
    assert rowpool.table_names(tmp_path / "t") == ["items"]
    assert rowpool.load_table(tmp_path / "t", "items").format == "fp16"
    tiered = rowpool.Tiered(rowpool.open_in_place(tmp_path / "t"))
    assert tiered.lookup_sequence([2, 0, -1], [0, 3]).tolist() == [[100, 200], [1, 2], [0, 0]]


def test_a_checkpoint_and_a_delta(tmp_path: Path) -> None:
    matrix = items()
    tables = {"items": matrix, "fixed": rowpool.quantize(items(), "bf16")}
    trainer = rowpool.Trainer(tables, "rowwise-adagrad", track_changes=True, epsilon=0)
    trainer.publish(tmp_path / "model")
    trainer.step([1, 1], [0, 1, 2], [[2, 2, 2, 2]], 1)
    trainer.publish(tmp_path / "delta", since=tmp_path / "model")
    trainer.save_checkpoint(tmp_path / "saved")
    with pytest.raises(rowpool.Error, match="not finite"):
        trainer.step([1], [0, 1, 1], [[np.nan] * 4], 1)
    trainer.step([0], [0, 1, 1], [[2, 2, 2, 2]], 1)
    trainer.load_checkpoint(tmp_path / "saved")
    assert (trainer.steps, trainer.state("items").tolist()) == (1, [[0], [4], [0]])
    assert matrix.tolist() == [[1, 2], [9, 19], [100, 200]]

    model = rowpool.open_model(tmp_path / "model", live=True)
    model.apply_delta(tmp_path / "delta")
    model.update("fixed", [2], ONES)
    assert model.lookup([1, 1, 2], [0, 1, 3]).tolist() == [[9, 19, 11, 21]]


def test_a_setting_of_another_optimizer_is_refused() -> None:
    with pytest.raises(rowpool.Error, match=r"momentum.*adagrad takes numbers for epsilon"):
        rowpool.Trainer([items()], "adagrad", momentum=0.5)


def test_a_store_is_trained_from_threads_and_followed(tmp_path: Path) -> None:
    store = rowpool.open_store(tmp_path, [rowpool.StoredTable("items", 2)], optimizer="sgd")
    store.put("items", [-1, 5, 6], items())
    store.erase("items", [6])
    store.commit()
    follower = rowpool.open_store(tmp_path, read_only=True)
    tiered = rowpool.Tiered(store, cache_rows=32)
    pool = rowpool.ThreadPool(2)

    def work(_: int) -> None:
        tiered.step([-1], [0, 1], ONES, 1, pool=pool)
        assert tiered.lookup([5], [0, 1], pool=pool).tolist() == [[10, 20]]

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(40)))
    tiered.commit()
    assert follower.get(0, [-1]).tolist() == [[1, 2]]
    assert follower.refresh()
    assert follower.get(0, [-1, 6], unseen="zeros").tolist() == [[-39, -38], [0, 0]]
    assert follower.ids("items").tolist() == [-1, 5]
    follower.verify()


def test_a_put_keeps_the_optimizer_s_state(tmp_path: Path) -> None:
    store = rowpool.open_store(tmp_path, [rowpool.StoredTable("t", 2, 9)], optimizer="adagrad")
    for gradient in (3, 4):
        store.put("t", [1], ONES)
        tiered = rowpool.Tiered(store, epsilon=0)
        tiered.step([1], [0, 1], ONES * gradient, 5)
        tiered.commit()
        del tiered
    assert store.get("t", [1]).tolist() == [[-3, -3]]


def test_a_store_closes(tmp_path: Path) -> None:
    with rowpool.open_store(tmp_path, [rowpool.StoredTable("users", 2)]) as store:
        store.put("users", [1], ONES)
        store.commit()
        store.put("users", [2], ONES)
        with pytest.raises(rowpool.Error, match="a row for each id"):
            store.put("users", [3, 4], ONES)
    with pytest.raises(rowpool.Error, match="closed"):
        store.ids("users")
    assert rowpool.open_store(tmp_path).ids("users").tolist() == [1]
