"""Loads a checkpoint without running code from it, and without copying its tensors."""

import pickle
import re
import zipfile
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from .spec import ExportError, about


class _Record:
    """Stands in for a class or call that only describes shards. It keeps the fields."""

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        for fields in state if isinstance(state, tuple) else (state,):
            if isinstance(fields, dict):
                vars(self).update(fields)


class _Wrapper(torch.Tensor):  # type: ignore[misc, unused-ignore]
    """Stands in for a tensor that keeps its values in its fields, such as TorchRec's INT4."""

    @classmethod
    def __torch_dispatch__(cls, *_: Any, **__: Any) -> Any:
        raise ExportError("a stand-in for a checkpoint's tensor has no values of its own")


class _Int4(_Wrapper):
    N = 2


class _Int2(_Wrapper):
    N = 4


class _ShardedTensor(_Wrapper):
    """The real one loads only in a process group of the size and rank that saved it."""

    def __setstate__(self, state: Any) -> None:
        self._shards, self._whole, *_ = state

    def local_shards(self) -> Any:
        return self._shards

    def metadata(self) -> Any:
        return self._whole


class _LocalShards(_Wrapper):
    """Stands in for TorchRec's wrapper of the shards that one rank has of a DTensor."""

    def local_shards(self) -> Any:
        return vars(self)["_local_shards"]

    def local_offsets(self) -> Any:
        return [each.offsets for each in vars(self)["_storage_meta"].chunks]


def _nested_class(*_: Any) -> type[_Record]:
    """Stands in for `getattr`, by which pickle names a class inside ShardedTensor."""
    return _Record


_RECORDS = {
    "torch.distributed.remote_device": ["_remote_device"],
    "torch.distributed._shard.metadata": ["ShardMetadata"],
    "torch.distributed._shard.sharded_tensor.shard": ["Shard"],
    "torch.distributed._shard.sharded_tensor.metadata": [
        "MEM_FORMAT_ENCODING",
        "ShardedTensorMetadata",
        "TensorProperties",
    ],
    "torch.distributed._shard.sharding_spec.api": ["EnumerableShardingSpec"],
    "torch.distributed._shard.sharding_spec.chunk_sharding_spec": ["ChunkShardingSpec"],
    "torch.distributed.checkpoint.metadata": [
        "_MEM_FORMAT_ENCODING",
        "ChunkStorageMetadata",
        "TensorProperties",
        "TensorStorageMetadata",
    ],
}
_STAND_INS: list[Any] = [
    (_nested_class, "builtins.getattr"),
    (_Int4, "torchrec.tensor_types.UInt4Tensor"),
    (_Int2, "torchrec.tensor_types.UInt2Tensor"),
    (_LocalShards, "torchrec.distributed.shards_wrapper.LocalShardsWrapper"),
    (_ShardedTensor, "torch.distributed._shard.sharded_tensor.api.ShardedTensor"),
    *((_Record, f"{module}.{name}") for module, names in _RECORDS.items() for name in names),
]


def load(path: Path) -> Mapping[str, Any]:
    """A file of `torch.save` or of safetensors."""
    with about(str(path)):
        if path.is_dir():
            raise ExportError(
                "it is a folder; make a distributed checkpoint into a file with "
                "`python -m torch.distributed.checkpoint.format_utils dcp_to_torch`"
            )
        with path.open("rb") as stream:
            is_safetensors = stream.read(9)[8:] == b"{"
        try:
            loaded = load_file(path) if is_safetensors else _unpickle(path)
        except pickle.UnpicklingError as error:
            needed = re.search(r"GLOBAL (\S+)", str(error))
            raise ExportError(
                f"loading it would run {needed[1]}; expected only tensors, as in a state dict"
                if needed
                else "it is damaged, or is not a file of torch.save or safetensors"
            ) from error
        except Exception as error:  # The loaders have no one error for a damaged file.
            raise ExportError(f"it is damaged, or is no checkpoint: {error!r}") from error
        if not isinstance(loaded, Mapping):
            raise ExportError(f"it holds a {type(loaded).__name__}; expected a state dict")
        return loaded


def _unpickle(path: Path) -> Any:
    if torch.distributed.is_available():
        import_module("torch.distributed.tensor")  # Which declares DTensor safe to load.
    with torch.serialization.safe_globals(_STAND_INS):
        return torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
