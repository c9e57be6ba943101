"""FBGEMM's table-batched embeddings (TBE), for inference and for training."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch

from .groups import Group, Reader, State, dotted, state_of, with_table_suffixes
from .shards import gather
from .spec import ExportError, Feature, Layout
from .tables import Table, read_rows

# By PoolingMode. A module that does not pool has the features that `sequence_lookup` needs.
_POOLINGS = {0: ("sum", "scale"), 1: ("mean", "scale"), 2: ("sum", "ignore")}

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
    specs = module.embedding_specs
    readers: list[Reader] = [partial(_read_inference, module, t) for t in range(len(specs))]
    group = _group(
        path,
        readers,
        module.feature_table_map,
        [spec[0] for spec in specs],
        getattr(module, "feature_names_per_table", None),
    )
    return _pooled(group, module)


def training_module(path: str, module: Any) -> Group:
    """Of a `SplitTableBatchedEmbeddingBagsCodegen`, or the dense kind."""
    if hasattr(module, "flush"):
        module.flush()  # Its cache holds the newest rows.
    group = training_state(path, state_of(module), getattr(module, "table_names", None) or ())
    return _pooled(group, module)


def training_state(path: str, state: State, names: Sequence[str] = ()) -> Group:
    """The same from a state dict, which has all but the pooling and the names."""
    places = _places(state)
    tables = sorted(set(places))
    readers: list[Reader] = [partial(_read_training, state, place) for place in tables]
    return _group(path, readers, [tables.index(place) for place in places], names)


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
    for f, t in enumerate(feature_tables):
        nth = list(feature_tables[:f]).count(t)
        if feature_names and named:
            features.append(Feature(feature_names[t][nth], names[t], input=feature_names[t][nth]))
        else:
            features.append(Feature(names[t] if uses[t] == 1 else f"{names[t]}.{nth}", names[t]))
    return Group(path, dict(zip(names, readers, strict=True)), with_table_suffixes(features))


def _pooled(group: Group, module: Any) -> Group:
    pooling, weighting = _POOLINGS[int(module.pooling_mode)]
    features = [replace(each, pooling=pooling, weighting=weighting) for each in group.features]
    return replace(group, features=features)


def _read_inference(module: Any, table: int, _: Layout) -> list[Table]:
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
    stored = module.split_embedding_weights_with_scale_bias(0)[table][0]
    return [replace(read_rows(gather(stored), layout), remap=_remap(module, table))]


def _remap(module: Any, table: int) -> torch.Tensor | None:
    """FBGEMM takes a remapping for each table, but applies its nth to the nth feature."""
    feature_tables = module.feature_table_map
    features = [f for f, t in enumerate(feature_tables) if t == table]
    hashed = module.index_remapping_hash_table_cpu is not None
    if hashed or module.index_remapping_hash_table.numel() > 0:
        count = len(module.embedding_specs)
        read = partial(_hashed_remap, module, int(module.original_rows_per_table[features[0]]))
    elif module.index_remappings_array.numel() > 0:
        count = len(module.index_remappings_array_offsets) - 1
        read = partial(_array_remap, module)
    else:
        return None
    first, *others = map(read, features if count == len(feature_tables) else [table])
    if not all(torch.equal(first, other) for other in others):
        raise ExportError(f"features {features} read it through different remappings")
    return first if first.numel() > 0 else None


def _array_remap(module: Any, number: int) -> torch.Tensor:
    first, end = module.index_remappings_array_offsets[number : number + 2].tolist()
    return module.index_remappings_array[first:end]


def _hashed_remap(module: Any, ids: int, number: int) -> torch.Tensor:
    """As an array, which is faster. The host's map shows its contents only to a lookup."""
    if (on_host := module.index_remapping_hash_table_cpu) is not None:
        offsets = [0] * (number + 1) + [ids] * (len(module.embedding_specs) - number)
        return on_host.lookup(torch.arange(ids).int(), torch.tensor(offsets).int())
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
        return list(state[key][0].tolist())

    columns, offsets, starts = map(numbers, ("D_offsets", "weights_offsets", "hash_size_cumsum"))
    if not len(columns) == len(starts) == len(offsets) + 1:
        raise ExportError("a TBE's state dict has offsets for different numbers of features")
    if "weights" in state:
        buffers = ["weights"] * len(offsets)
        rows = [min((s for s in starts if s > start), default=start) - start for start in starts]
    else:
        buffers = [_BUFFERS[each] for each in numbers("weights_placements")]
        rows = numbers("rows_per_table")
    return [
        _Place(starts[f], rows[f], columns[f + 1] - columns[f], buffers[f], offset)
        for f, offset in enumerate(offsets)
    ]


def _read_training(state: State, place: _Place, _: Layout) -> list[Table]:
    def rows_in(buffer: torch.Tensor) -> torch.Tensor:
        stride = place.width + (8 if buffer.dtype == torch.uint8 else 0)
        end = place.offset + place.rows * stride
        if buffer.numel() < end:
            raise ExportError(f"it ends at {end} in {place.buffer!r}, which has {buffer.numel()}")
        return buffer.flatten()[place.offset : end].view(place.rows, stride)

    if place.buffer not in state:
        raise ExportError(f"its state dict has no {place.buffer!r}")
    matrix = gather(*map(rows_in, state[place.buffer]))
    return [read_rows(matrix, Layout("int8", place.width, scales="back", scale_type="fp32"))]
