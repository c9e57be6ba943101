"""Times the Python package's calls on a request so small that the lookup itself takes no time."""

import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import rowpool


def main() -> None:
    matrix = np.ones((100, 16), np.float32)
    table = rowpool.quantize(matrix, "int4")
    indices, offsets = np.array([1, 2]), np.array([0, 2])
    out = np.empty((1, 16), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        rowpool.save_model(Path(folder) / "model", [table])
        model = rowpool.open_model(Path(folder) / "model")
    calls: dict[str, Callable[[], object]] = {
        "Model.lookup": lambda: model.lookup(indices, offsets),
        "Model.lookup into out": lambda: model.lookup(indices, offsets, out=out),
        "embedding_bag of a Table": lambda: rowpool.embedding_bag(table, indices, offsets),
        "embedding_bag of an array": lambda: rowpool.embedding_bag(matrix, indices, offsets),
    }
    for name, call in calls.items():
        seconds = np.median(timeit.repeat(call, number=10_000, repeat=11)) / 10_000
        print(f"{name}: {seconds * 1e6:.2f} us")


if __name__ == "__main__":
    main()
