"""FBGEMM's table-batched embeddings (TBE), for inference and for training."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import torch
from torch.nn.utils import parametrize

from .caches import Cache, caches_in
from .changes import Change, foreign_code
from .groups import Group, Reader, State, dotted, state_of, with_changes, with_table_suffixes
from .shards import gather
from .spec import ExportError, Feature, Layout
from .tables import Table, read_rows, row_bytes

# By PoolingMode. A module that does not pool has the features that `sequence_lookup` needs.
_NO_POOLING = 2
_POOLINGS = {0: ("sum", "scale"), 1: ("mean", "scale"), _NO_POOLING: ("sum", "ignore")}

# By EmbeddingLocation.
_BUFFERS = {
    0: "weights_dev",
    1: "weights_uvm",
    2: "weights_uvm",
    3: "weights_host",
    4: "weights_dev",
}


def inference_module(path: str, module: Any) -> Group:
    """Of an `IntNBitTableBatchedEmbeddingBagsCodegen`."""
    group = _group(
        path,
        inference_readers(module),
        module.feature_table_map,
        [spec[0] for spec in module.embedding_specs],
        getattr(module, "feature_names_per_table", None),
    )
    return with_changes(_pooled(group, module), foreign_code(path, module))


def inference_readers(module: Any) -> list[Reader]:
    """One for each table of an inference TBE."""
    tables = cache(lambda: module.split_embedding_weights_with_scale_bias(0))
    remappings = cache(partial(_remappings, module))
    count = len(module.embedding_specs)
    return [partial(_read_inference, module, tables, remappings, t) for t in range(count)]


def has_remapping(module: Any) -> bool:
    """Whether `module` is an inference TBE that maps ids to rows."""
    return hasattr(module, "index_remappings_array") and (
        _is_hashed(module) or module.index_remappings_array.numel() > 0
    )


def training_module(path: str, module: Any) -> Group:
    """Of a `SplitTableBatchedEmbeddingBagsCodegen`, or the dense kind."""
    # The dense kind does not keep its map.
    feature_tables = getattr(module, "feature_table_map", None) or _numbered(
        _places(state_of(module))
    )
    names = getattr(module, "table_names", None) or ()
    group = _pooled(_group(path, training_readers(module), feature_tables, names), module)
    return with_changes(group, [*foreign_code(path, module), *training_changes(path, module)])


def training_readers(module: Any) -> list[Reader]:
    """One for each table of a training TBE."""

    @cache
    def tables() -> Any:
        if hasattr(module, "flush"):
            module.flush()  # Its cache holds the newest rows.
        return module.split_embedding_weights()

    def read(table: int, _: Layout) -> list[Table]:
        return [_training_table([tables()[table]], module.embedding_specs[table][1])]

    return [partial(read, t) for t in range(len(module.embedding_specs))]


def training_changes(path: str, module: Any) -> Iterator[Change]:
    """What makes a training TBE look up other rows than those that it stores."""
    if parametrize.is_parametrized(module):
        yield Change(path, "has a parametrization", "call remove_parametrizations")
    if getattr(module, "_used_rowwise_adagrad_with_global_weight_decay", False) and module.training:
        yield Change(path, "applies global weight decay to lookups in training", "call eval()")


def training_state(path: str, state: State) -> Group:
    """Of a training TBE's state dict, which has all but the pooling and the names."""
    places = _places(state)
    features = {place: f for f, place in enumerate(places)}
    caches = cache(partial(caches_in, state))
    readers: list[Reader] = [
        partial(_read_training, state, caches, place, features[place]) for place in sorted(features)
    ]
    return _group(path, readers, _numbered(places), ())


def _group(
    path: str,
    readers: Sequence[Reader],
    feature_tables: Sequence[int],
    names: Sequence[str],
    feature_names: Sequence[Sequence[str]] | None = None,
) -> Group:
    if len(set(names) - {""}) != len(readers):
        # With leading zeros, name order is table order.
        digits = len(str(len(readers) - 1))
        names = [dotted(path, f"table{t:0{digits}}") for t in range(len(readers))]
    uses = Counter(feature_tables)
    named = [len(each) for each in feature_names or ()] == [uses[t] for t in range(len(readers))]
    features = []
    earlier: Counter[int] = Counter()
    for t in feature_tables:
        nth = earlier[t]
        earlier[t] += 1
        if feature_names and named:
            features.append(Feature(feature_names[t][nth], names[t], input=feature_names[t][nth]))
        else:
            features.append(Feature(names[t] if uses[t] == 1 else f"{names[t]}.{nth}", names[t]))
    return Group(path, dict(zip(names, readers, strict=True)), with_table_suffixes(features))


def _pooled(group: Group, module: Any) -> Group:
    pooling, weighting = _POOLINGS[int(module.pooling_mode)]
    sequence = int(module.pooling_mode) == _NO_POOLING
    features = [
        replace(each, pooling=pooling, weighting=weighting, sequence=sequence)
        for each in group.features
    ]
    return replace(group, features=features)


def _read_inference(
    module: Any,
    tables: Callable[[], Any],
    remappings: Callable[[], dict[int, dict[int, torch.Tensor]]],
    table: int,
    _: Layout,
) -> list[Table]:
    if not module.weight_initialized:
        raise ExportError("its module has no weights yet")
    if module.scale_bias_size_in_bytes != 4 or module.reverse_qparam:
        raise ExportError(
            "its module has reverse_qparam or a scale_bias_size_in_bytes other than 4, which "
            "FBGEMM's own CPU and CUDA lookups misread"
        )
    _name, _rows, width, kind, _location = module.embedding_specs[table]
    layout = Layout(kind.value, width)
    if layout.format == "fp8":
        layout = replace(
            layout, exponent_bits=module.fp8_exponent_bits, exponent_bias=module.fp8_exponent_bias
        )
    by_feature = remappings().get(table, {})
    first, *others = by_feature.values() or [torch.empty(0)]
    if not all(torch.equal(first, other) for other in others):
        raise ExportError(f"features {list(by_feature)} read it through different remappings")
    rows = read_rows(gather(tables()[table][0][:, : row_bytes(layout)]), layout)
    return [replace(rows, remap=first if first.numel() > 0 else None)]


def _is_hashed(module: Any) -> bool:
    on_host = module.index_remapping_hash_table_cpu is not None
    return on_host or bool(module.index_remapping_hash_table.numel() > 0)


def _remappings(module: Any) -> dict[int, dict[int, torch.Tensor]]:
    """By table and feature. FBGEMM takes one for each table, but gives the nth feature its nth."""
    if not has_remapping(module):
        return {}
    feature_tables = module.feature_table_map
    if _is_hashed(module):
        arrays = _hashed_remappings(module)
    else:
        edges = module.index_remappings_array_offsets.tolist()
        arrays = [module.index_remappings_array[first:end] for first, end in pairwise(edges)]
    found: dict[int, dict[int, torch.Tensor]] = {}
    for f, t in enumerate(feature_tables):
        found.setdefault(t, {})[f] = arrays[f if len(arrays) == len(feature_tables) else t]
    return found


def _hashed_remappings(module: Any) -> list[torch.Tensor]:
    """As arrays, which are faster. The host's map shows its contents only to a lookup."""
    counts = module.original_rows_per_table.tolist()  # For each feature.
    if len(counts) != len(module.embedding_specs):
        by_table = dict(zip(module.feature_table_map, counts, strict=True))
        counts = [by_table.get(t, 0) for t in range(len(module.embedding_specs))]
    if (on_host := module.index_remapping_hash_table_cpu) is None:
        return [_slots_as_array(module, ids, number) for number, ids in enumerate(counts)]
    ids = torch.cat([torch.arange(each, dtype=torch.int32) for each in counts])
    offsets = torch.tensor(list(accumulate(counts, initial=0)), dtype=torch.int32)
    return list(on_host.lookup(ids, offsets).split(counts))


def _slots_as_array(module: Any, ids: int, number: int) -> torch.Tensor:
    first, end = module.index_remapping_hash_table_offsets[number : number + 2].tolist()
    slots = module.index_remapping_hash_table[first:end].cpu()
    kept = slots[slots[:, 0] >= 0]
    rows = torch.full((ids if first < end else 0,), -1, dtype=slots.dtype)
    rows[kept[:, 0].long()] = kept[:, 1]
    return rows


class _Place(NamedTuple):
    """Where a training module keeps a table. Places sort in the order of the tables."""

    rows_before: int
    rows: int
    width: int
    buffer: str
    offset: int


def _places(state: State) -> list[_Place]:
    """Of each feature's table."""

    def numbers(key: str) -> list[int]:
        if key not in state:
            raise ExportError(f"a TBE's state dict has no {key!r}")
        if state[key][0].is_meta:
            raise ExportError(f"a TBE's {key!r} is on the meta device, so its tables are unknown")
        return list(state[key][0].tolist())

    columns, offsets, starts = map(numbers, ("D_offsets", "weights_offsets", "hash_size_cumsum"))
    if not len(columns) == len(starts) == len(offsets) + 1:
        raise ExportError("a TBE's state dict has offsets for different numbers of features")
    if "weights_placements" not in state:  # The dense kind.
        buffers = ["weights"] * len(offsets)
        ends = dict(pairwise(sorted(set(starts))))
        rows = [ends.get(start, start) - start for start in starts]
    else:
        buffers = [_BUFFERS[each] for each in numbers("weights_placements")]
        rows = numbers("rows_per_table")
    return [
        _Place(starts[f], rows[f], columns[f + 1] - columns[f], buffers[f], offset)
        for f, offset in enumerate(offsets)
    ]


def _numbered(places: Sequence[_Place]) -> list[int]:
    """The number of each feature's table."""
    numbers = {place: t for t, place in enumerate(sorted(set(places)))}
    return [numbers[place] for place in places]


def _read_training(
    state: State, caches: Callable[[], list[Cache]], place: _Place, feature: int, _: Layout
) -> list[Table]:
    def rows_in(buffer: torch.Tensor) -> torch.Tensor:
        stride = place.width + (8 if buffer.dtype == torch.uint8 else 0)
        end = place.offset + place.rows * stride
        if buffer.numel() < end:
            raise ExportError(f"it ends at {end} in {place.buffer!r}, which has {buffer.numel()}")
        return buffer.flatten()[place.offset : end].view(place.rows, stride)

    if place.buffer not in state:
        raise ExportError(f"its state dict has no {place.buffer!r}")
    copies = list(map(rows_in, state[place.buffer]))
    table = _training_table(copies, place.width)
    for each in caches():
        each.check_flushed(feature, copies[0])
    return [table]


def _training_table(copies: Sequence[torch.Tensor], width: int) -> Table:
    return read_rows(gather(*copies), Layout("int8", width, scales="back", scale_type="fp32"))
