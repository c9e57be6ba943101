"""Writes a model as docs/files.md describes it, atomically and in bounded memory."""

import json
import math
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import torch

from .shards import Matrix, gather, side_by_side
from .spec import ExportError, Feature, about
from .tables import Table, has_scales, row_bytes

_FILE_VERSION = "1"
_FLOAT_DTYPES = {"fp32": "F32", "fp16": "F16", "bf16": "BF16", "fp8_e4m3": "F8_E4M3"}
_ALIGNMENT = 128
_MAX_HEADER_BYTES = 100_000_000


@dataclass(frozen=True)
class _Tensor:
    name: str
    dtype: str
    shape: list[int]
    size: int
    chunks: Callable[[], Iterable[torch.Tensor]]


def write_model(
    path: Path,
    tables: Mapping[str, Table],
    features: Sequence[Feature],
    position_weights: Mapping[str, torch.Tensor],
) -> None:
    """After an error or a crash, `path` holds what it held before, or the whole new model."""
    metadata = {
        "rowpool.version": _FILE_VERSION,
        "rowpool.model": _json(_describe_model(tables, features)),
        **{f"rowpool.table.{name}": _json(_describe_table(each)) for name, each in tables.items()},
    }
    tensors = [tensor for name, each in tables.items() for tensor in _tensors(name, each)]
    tensors += [_vector(name, gather(each)) for name, each in position_weights.items()]
    # The format allows no padding, so those whose size keeps the next one aligned come first.
    tensors.sort(key=lambda each: -math.gcd(each.size, _ALIGNMENT))
    header = _header(tensors, metadata)
    with _replacing(path) as stream:
        stream.write(header)
        for each in tensors:
            with about(f"table {each.name!r}"):
                chunks = (chunk.view(torch.uint8).numpy().data for chunk in each.chunks())
                if (written := sum(map(stream.write, chunks))) != each.size:
                    raise ExportError(f"it has {written} bytes, but its shape needs {each.size}")


def _describe_model(tables: Mapping[str, Table], features: Sequence[Feature]) -> dict[str, Any]:
    described = []
    column = 0
    for each in features:
        fields = {**vars(each), "input": each.input or each.name, "column": column}
        del fields["max_norm"], fields["norm_type"], fields["managed_collision"]  # In the table.
        fields["sequence"] = each.sequence or None
        described.append({key: value for key, value in fields.items() if value is not None})
        column += tables[each.table].layout.width or 0
    version = 2 if any(each.position_weights for each in features) else 1
    return {"version": version, "tables": list(tables), "features": described}


def _describe_table(table: Table) -> dict[str, Any]:
    keys = ["format", "width"]
    if has_scales(table.layout):
        keys += ["scales", "scale_type"]
    if table.layout.format == "fp8":
        keys += ["exponent_bits", "exponent_bias"]
    remap = {} if table.remap is None else {"remap": "array", "ids": len(table.remap)}
    index = {} if table.keys is None else table.keys.description
    return {key: getattr(table.layout, key) for key in keys} | remap | index


def _tensors(name: str, table: Table) -> Iterator[_Tensor]:
    size = row_bytes(table.layout)
    dtype = _FLOAT_DTYPES.get(str(table.layout.format), "U8")
    columns = size if dtype == "U8" else table.layout.width or 0
    yield _Tensor(name, dtype, [table.rows, columns], table.rows * size, table.chunks)
    if table.remap is not None:
        yield _vector(f"{name}.remap", gather(table.remap))
    if table.keys is not None:
        yield _vector(f"{name}.remap", gather(torch.from_numpy(table.keys.words)))


def _vector(name: str, column: Matrix) -> _Tensor:
    dtype = f"{'F' if column.dtype.is_floating_point else 'I'}{8 * column.row_bytes}"
    size = column.rows * column.row_bytes
    return _Tensor(name, dtype, [column.rows], size, partial(side_by_side, [column]))


def _header(tensors: Sequence[_Tensor], metadata: Mapping[str, str]) -> bytes:
    header: dict[str, Any] = {"__metadata__": metadata}
    offset = 0
    for each in tensors:
        if each.name in header:
            raise ExportError(f"the name {each.name!r} is used twice")
        span = [offset, offset + each.size]
        header[each.name] = {"dtype": each.dtype, "shape": each.shape, "data_offsets": span}
        offset += each.size
    text = _json(header).encode()
    # Trailing spaces put the data on a cache line when the file is mapped.
    text += b" " * (-(8 + len(text)) % _ALIGNMENT)
    if len(text) > _MAX_HEADER_BYTES:
        raise ExportError(
            f"the names and descriptions take {len(text)} bytes, but a file's header may have "
            f"{_MAX_HEADER_BYTES}; export fewer features to each file"
        )
    return len(text).to_bytes(8, "little") + text


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file, which replaces `path` once it is whole and on disk."""
    target = path.resolve()  # Through a symbolic link, the file is replaced and the link kept.
    if target.exists() and not target.is_file():
        raise ExportError(f"{path}: cannot replace it: it is not a regular file")
    if not target.parent.is_dir():
        raise ExportError(f"{path}: cannot create it: there is no folder {target.parent}")
    draft = target.with_name(f".rowpool-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        # A folder that can never be synced shows it here, while the old file is still in place.
        _sync_folder(target, "the file is unchanged")
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    _sync_folder(target, "the new file is in place, but may not survive a crash")


def _sync_folder(file: Path, outcome: str) -> None:
    try:
        folder = os.open(file.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        message = f"cannot sync the folder ({error.strerror or error}); {outcome}"
        raise OSError(error.errno, message, str(file)) from error
