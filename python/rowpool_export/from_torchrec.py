"""TorchRec's collections, of bags or of sequences: float or quantized, whole or sharded."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import Any

import torch

from . import from_fbgemm
from .changes import Change, foreign_code
from .from_pytorch import any_embedding, read_weight
from .groups import Group, Reader, State, dotted, state_of, with_changes, with_table_suffixes
from .shards import Matrix, gather
from .spec import FORMAT_BITS, ExportError, Feature, Layout
from .tables import Table, read_codes

_VIRTUAL = "it is a virtual table, whose rows are not in the order of their ids"

# Where a collection and its parts keep the modules that do the lookups, often unregistered.
_INNER_MEMBERS = (
    "_lookups",
    "_embedding_lookups_per_rank",
    "module",
    "_emb_modules",
    "_emb_module",
)


def is_collection(module: Any) -> bool:
    """Whether `module` is any kind of `EmbeddingBagCollection` or `EmbeddingCollection`."""
    of_sequences = hasattr(module, "_embedding_configs") and hasattr(module, "_need_indices")
    return (_pools(module) or of_sequences) and not isinstance(module, torch.jit.ScriptModule)


def collection(path: str, module: Any, code_path: str | None = None) -> Group:
    """Of any kind of collection. `code_path` is the path by which `ignore` names its own hooks."""
    pools, holder = _pools(module), _holder(module)
    weighting = "scale" if pools and module._is_weighted else "ignore"
    group = Group(path, {}, [])
    suffixes = {}
    for config, reader in _readers(module):
        inner, name = dotted(path, holder, config.name), table_name(path, module, config.name)
        suffixes[name] = config.name
        if reader is not None:
            pooling = config.pooling.name.lower() if pools else "sum"
            read, feature = reader, Feature(name, name, pooling, sequence=not pools)
        else:
            # A float collection calls its members, whatever has been done to them since.
            member = any_embedding(inner, getattr(module, holder)[config.name])
            if member is None or member.features[0].sequence == pools:
                expected = "EmbeddingBag" if pools else "Embedding"
                raise ExportError(f"table {name!r}: {inner} is no {expected}")
            read, [feature] = member.tables[inner], member.features
            group.changes[name] = member.changes[inner]
        group.tables[name] = partial(_read_unless_virtual, config, read)
        group.features.extend(
            replace(feature, name=key, table=name, weighting=weighting, input=key)
            for key in config.feature_names
        )
    group = replace(group, features=with_table_suffixes(group.features, suffixes))
    code_path = code_path or path
    # One is enough, since all have the same path.
    first_change = islice(_changes(code_path, module), 1)
    return with_changes(group, [*first_change, *_hidden_cache(code_path, module)])


def table_name(path: str, module: Any, config_name: str) -> str:
    """The name that a table of the collection at `path` has, as it does in a state dict.

    A state dict shows no difference between an `EmbeddingCollection` and any other module with a
    member `embeddings`, so those tables are named by their paths.
    """
    return config_name if _pools(module) else dotted(path, _holder(module), config_name)


def read_table(state: State, key: str, hint: Layout) -> list[Table]:
    """The entry `key`, with its scales and biases if they have entries of their own."""
    if key not in state:
        raise ExportError(f"its state dict has no {key!r}")
    if f"{key}_id" in state:
        raise ExportError(_VIRTUAL)
    scales, biases = (_arrays(state.get(key + suffix, ())) for suffix in ("_qscale", "_qbias"))
    if not scales and not biases:
        return read_weight(state[key], hint)
    if not scales or not biases:
        raise ExportError(f"its state dict has only one of '{key}_qscale' and '{key}_qbias'")
    return read_codes(gather(*state[key]), scales, biases, hint)


def _pools(module: Any) -> bool:
    return hasattr(module, "_embedding_bag_configs") and hasattr(module, "_is_weighted")


def _holder(module: Any) -> str:
    """The member that has a module for each table."""
    return "embedding_bags" if _pools(module) else "embeddings"


def _readers(module: Any) -> Iterator[tuple[Any, Reader | None]]:
    """Each table's config, in the order of the output, and its reader unless it is a float one."""
    if hasattr(module, "_key_to_tables"):
        # A quantized or fused collection looks up in TBEs. Its state dict may be older.
        for configs, inner in zip(module._key_to_tables.values(), module._emb_modules, strict=True):
            readers = (
                from_fbgemm.training_readers(inner._emb_module)
                if hasattr(inner, "_emb_module")
                else from_fbgemm.inference_readers(inner)
            )
            yield from zip(configs, readers, strict=True)
        return
    # A sharded one orders its outputs by its plan, which a model should not depend on.
    read = partial(_read_sharded, cache(partial(state_of, module)), _holder(module))
    for each in module._embedding_bag_configs if _pools(module) else module._embedding_configs:
        yield each, partial(read, each) if hasattr(module, "_lookups") else None


def _changes(path: str, module: Any) -> Iterator[Change]:
    yield from foreign_code(path, module)
    if from_fbgemm.has_remapping(module):
        cause = "has an inner TBE that remaps ids, which its state dict may lack"
        yield Change(path, cause, "export that TBE")
    yield from from_fbgemm.training_changes(path, module)
    for name in _INNER_MEMBERS:
        member = getattr(module, name, [])
        for inner in member if isinstance(member, list | torch.nn.ModuleList) else [member]:
            if isinstance(inner, torch.nn.Module):
                yield from _changes(path, inner)


def _hidden_cache(path: str, module: Any) -> Iterator[Change]:
    """A sharded collection flushes before it gives its state dict, but a fused one does not."""
    fused = (each for each in getattr(module, "_emb_modules", ()) if hasattr(each, "_emb_module"))
    if any(each._emb_module.lxu_cache_weights.numel() > 0 for each in fused):
        cause = "has a cache that its state dict neither holds nor flushes"
        yield Change(path, cause, "export the module itself", only_in_checkpoints=True)


def _read_unless_virtual(config: Any, read: Reader, hint: Layout) -> list[Table]:
    if getattr(config, "use_virtual_table", False):
        raise ExportError(_VIRTUAL)
    return read(hint)


def _read_sharded(state: Callable[[], State], holder: str, config: Any, _: Layout) -> list[Table]:
    kind = config.data_type.name.lower()
    layout = Layout(kind if kind in FORMAT_BITS else None, config.embedding_dim)
    return read_table(state(), f"{holder}.{config.name}.weight", layout)


def _arrays(values: Sequence[Any]) -> list[Matrix]:
    """A column-wise sharded table has a list, with an array for each shard."""
    if any(isinstance(each, list) for each in values):
        return [gather(array) for each in values for array in each if array is not None]
    present = [each for each in values if each is not None]
    return [gather(*present)] if present else []
