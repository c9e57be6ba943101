"""TorchRec's modules that apply managed collision or position weights before a collection."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from . import from_torchrec
from .changes import Change, changed_request, exportable_request, foreign_code
from .groups import Group, dotted, state_of, with_changes
from .sorted_zch import SEGMENTS_ENTRY
from .spec import ExportError, Feature, MultiProbeZch, SortedZch, about, listed

_COLLISIONS = "_managed_collision_collection"

# By class: the member that holds the tables, or "" if the wrapper is the collection itself, and
# the member that changes requests. A float and a quantized class share one name.
_WRAPPERS = {
    "modules.BaseManagedCollisionEmbeddingCollection": ("_embedding_module", _COLLISIONS),
    "distributed.BaseShardedManagedCollisionEmbeddingCollection": (
        "_embedding_module",
        _COLLISIONS,
    ),
    "quant.QuantManagedCollisionEmbeddingBagCollection": ("", _COLLISIONS),
    "quant.QuantManagedCollisionEmbeddingCollection": ("", _COLLISIONS),
    "modules.FeatureProcessedEmbeddingBagCollection": (
        "_embedding_bag_collection",
        "_feature_processors",
    ),
    "distributed.ShardedFeatureProcessedEmbeddingBagCollection": (
        "_embedding_bag_collection",
        "_feature_processors",
    ),
    "quant.FeatureProcessedEmbeddingBagCollection": ("", "feature_processor"),
}
_REMAPPING_METHODS = ("preprocess", "profile", "remap", "_zero_collision_hash")


def read_wrapper(path: str, wrapper: Any) -> Group | None:
    """The tables in a wrapper, and features that do what it does. None for any other module."""
    if (members := _members(wrapper)) is None:
        return None
    holder, changer = members
    tables = getattr(wrapper, holder) if holder else wrapper
    if not from_torchrec.is_collection(tables) or (holder and _members(tables)):
        return None
    if holder:
        group = from_torchrec.collection(dotted(path, holder), tables)
        group = with_changes(group, foreign_code(code_path(path), wrapper))
    else:
        group = from_torchrec.collection(path, tables, code_path(path))
    if changer == _COLLISIONS:
        return _with_managed_collision(group, path, wrapper, tables)
    return _with_position_weights(group, path, wrapper, changer)


def code_path(path: str) -> str:
    """How `ignore` names a wrapper's hooks, since its own path leaves out all that it does."""
    return dotted(path, "forward")


def _classes(module: Any) -> list[str]:
    """Its classes from TorchRec, each with the name of its subpackage."""
    return [
        f"{each.__module__.split('.')[1]}.{each.__name__}"
        for each in type(module).__mro__
        if each.__module__.startswith("torchrec.")
    ]


def _members(module: Any) -> tuple[str, str] | None:
    return next((_WRAPPERS[each] for each in _classes(module) if each in _WRAPPERS), None)


def _with_managed_collision(group: Group, path: str, wrapper: Any, tables: Any) -> Group:
    inner, collection = dotted(path, _COLLISIONS), getattr(wrapper, _COLLISIONS)
    entries = {dotted(inner, key): values for key, values in state_of(collection).items()}
    is_sharded = "distributed.ShardedManagedCollisionCollection" in _classes(collection)
    settings = {}
    for name, module in collection._managed_collision_modules.items():
        own = dotted(inner, "_managed_collision_modules", name)
        table = from_torchrec.table_name(group.path, tables, name)
        with about(own):
            settings[table] = _settings_of(own, module)
        changes = group.changes.setdefault(table, [])
        if settings[table] is None:
            changes.append(changed_request(path, type(module).__name__))
        else:
            changes.extend(_remapping_changes(own, module))
        if isinstance(settings[table], SortedZch) and not is_sharded:
            # It searches all its ids at once, whatever segments it has loaded.
            first = module._output_global_offset
            entries[dotted(own, SEGMENTS_ENTRY)] = [torch.tensor([first, first + module._zch_size])]
    features = [
        replace(each, managed_collision=settings.get(each.table)) for each in group.features
    ]
    if is_sharded and collection.need_preprocess:  # That step drops the weights of a request.
        features = [replace(each, weighting="ignore") for each in features]
    lacking = exportable_request(path, type(wrapper).__name__, _has_managed_collision)
    group = with_changes(group, [*foreign_code(inner, collection), *_mispairings(path, collection)])
    changes_by_table = {name: [*each, lacking] for name, each in group.changes.items()}
    for each in features:
        if each.padding_index is not None:
            cause = "has a table with a padding_idx, which is a row here, but a raw id in a model"
            changes_by_table[each.table].append(Change(path, cause, "remove the padding_idx"))
    return replace(group, features=features, changes=changes_by_table, entries=entries)


def _has_managed_collision(feature: Feature) -> bool:
    return feature.managed_collision is not None


def _settings_of(path: str, module: Any) -> MultiProbeZch | SortedZch | None:
    if "modules.MCHManagedCollisionModule" in _classes(module):
        return SortedZch(path, module._input_hash_size)
    if "modules.HashZchManagedCollisionModule" not in _classes(module):
        return None
    if len(segments := tuple(module._output_segments)) != module._buckets + 1:
        raise ExportError(f"it has {module._buckets} buckets, but {len(segments)} output_segments")
    return MultiProbeZch(
        path,
        segments,
        module._max_probe,
        module._input_hash_size,
        divides_ids=module.input_mapper._inference_dispatch_div_train_world_size,
        percent_reserved_slots=None
        if module._opt_in_prob == -1
        else module._percent_reserved_slots,
        disable_fallback=module._disable_fallback,
        no_bag=getattr(module, "_no_bag", False),
    )


def _remapping_changes(path: str, module: Any) -> Iterator[Change]:
    yield from foreign_code(path, module, other_methods=_REMAPPING_METHODS)
    if hasattr(module, "input_mapper"):
        yield from foreign_code(dotted(path, "input_mapper"), module.input_mapper)
    if getattr(module, "_input_hash_func", None) is not None:
        cause = "has an input_hash_func, which a model file cannot hold"
        yield Change(path, cause, "apply it to the ids before they reach the module")


def _mispairings(path: str, collection: Any) -> Iterator[Change]:
    """Where a collection remaps a table's ids with the module of another table."""
    inputs = collection._table_to_features
    # A sharded collection finds a table's module by name, and any other by its position.
    by_position = hasattr(collection, "_embedding_configs")
    if by_position and list(collection._managed_collision_modules) != list(inputs):
        cause = "has its managed collision modules in another order than its tables"
        yield Change(path, cause, "list both in one order")
    uses = Counter(key for keys in inputs.values() for key in keys)
    if shared := [key for key, count in uses.items() if count > 1]:
        cause = f"remaps {listed(shared)} for several tables, which all get one table's rows"
        yield Change(path, cause, "give each table keys of its own")


def _with_position_weights(group: Group, path: str, wrapper: Any, member: str) -> Group:
    inner, processors = dotted(path, member), getattr(wrapper, member)
    vectors: dict[str, tuple[str, torch.Tensor]] = {}  # By input: the key and the weights.
    changes: list[Change] = []
    is_dict = isinstance(processors, torch.nn.ModuleDict)
    for name, module in processors.items() if is_dict else [("", processors)]:
        own = dotted(inner, name)
        if is_dict and "modules.PositionWeightedModule" in _classes(module):
            vectors[name] = dotted(own, "position_weight"), module.position_weight
        elif "modules.PositionWeightedModuleCollection" in _classes(module) and not is_dict:
            for key, weights in module.position_weights_dict.items():
                vectors[key] = dotted(own, "position_weights", key), weights
        else:
            return with_changes(group, [changed_request(path, type(module).__name__)])
        changes.extend(foreign_code(own, module))
        # Row-wise shards see only parts of bags, so their wrapper passes the positions that way.
        if getattr(module, "_pre_processed", False) and not getattr(
            wrapper, "_row_wise_sharded", False
        ):
            cause = "reads the positions from the weights of a request, after pre_process_input"
            changes.append(Change(own, cause, "export a module that has not been pre-processed"))
    # The weights of a request are replaced in any case: by ones, if an input has no vector.
    features = [
        replace(each, position_weights=vectors[each.input][0])
        if each.input in vectors and each.weighting == "scale"
        else replace(each, weighting="ignore")
        for each in group.features
    ]
    unweighted = {each.input for each in features if each.position_weights is None}

    def exported_by(feature: Feature) -> bool:
        if feature.position_weights is not None:
            return True
        return feature.weighting == "ignore" and (feature.input or feature.name) in unweighted

    changes.append(exportable_request(path, type(wrapper).__name__, exported_by))
    entries = {key: [weights] for key, weights in vectors.values()}
    return replace(with_changes(group, changes), features=features, entries=entries)
