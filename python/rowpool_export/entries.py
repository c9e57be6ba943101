"""Reads the entries of a state dict that features name, beside the rows of their tables."""

import torch

from .groups import State
from .key_index import Integers
from .shards import Matrix, gather
from .spec import ExportError, about


def column(entries: State, key: str, *dtypes: torch.dtype) -> Matrix:
    """An entry that has one value in each row, joined from its shards."""
    if key not in entries:
        raise ExportError(f"the source has no {key!r}")
    with about(key):
        matrix = gather(*entries[key])
        if matrix.dtype not in dtypes or matrix.columns != 1 or matrix.rows == 0:
            raise ExportError(
                f"it is {matrix.dtype} [{matrix.rows}, {matrix.columns}]; expected one column of "
                f"{' or '.join(map(str, dtypes))}, with at least one value"
            )
    return matrix


def values_of(matrix: Matrix) -> torch.Tensor:
    """A copy of a column in host memory."""
    return matrix.read(0, matrix.rows).view(matrix.dtype).flatten()


def integers(entries: State, key: str) -> Integers:
    """A copy of an int64 column in host memory."""
    values: Integers = values_of(column(entries, key, torch.int64)).numpy()
    return values


def shard_edges(entries: State, key: str) -> list[int]:
    """The first row of each shard of an int64 column, and then its number of rows."""
    matrix = column(entries, key, torch.int64)
    return sorted({matrix.rows, *(each.row for each in matrix.shards)})
