"""Raw ids read the rows that TorchRec's managed collision modules give them."""

# mypy: allow-untyped-decorators, allow-subclassing-any

import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from safetensors import safe_open
from torch.nn import ModuleDict

import collisions
import samples
from collisions import CPU, GREATEST, SLOTS, around_bags, around_sequences, multi_probe, sorted_ids
from conftest import Check, Refused, Save
from rowpool_export import ExportError, Feature, Layout, export, features_of, shards
from rowpool_export.key_index import finalized
from test_shards import sharded

# isort: split
from torchrec import EmbeddingBagCollection
from torchrec.modules import mc_modules
from torchrec.modules.mc_embedding_modules import ManagedCollisionEmbeddingBagCollection
from torchrec.quant import embedding_modules as quantized

COLLECTION = "_managed_collision_collection"
MODULE = f"{COLLECTION}._managed_collision_modules.t"
DIVIDES: dict[str, Any] = {"inference_dispatch_div_train_world_size": True}
RESERVES: dict[str, Any] = {"opt_in_prob": 50, "percent_reserved_slots": 30}

MODULES: dict[str, Callable[[], Any]] = {
    "sorted": sorted_ids,
    "sorted, one slot": partial(sorted_ids, 1),
    "one bucket": multi_probe,
    "one probe": partial(multi_probe, 6, max_probe=1),
    "probes wrap around": partial(multi_probe, 3, max_probe=128),
    "three buckets": partial(multi_probe, 3),
    "uneven buckets": partial(multi_probe, 3, output_segments=[0, 1, 30, SLOTS]),
    "ranges": partial(multi_probe, 3, input_hash_size=1000),
    "wide ranges": partial(multi_probe, 4, input_hash_size=GREATEST),
    "divided": partial(multi_probe, 3, **DIVIDES),
    "divided ranges": partial(multi_probe, 3, input_hash_size=1000, **DIVIDES),
    "reserved": partial(multi_probe, 3, **RESERVES),
    "reserved, divided": partial(multi_probe, 4, **RESERVES, **DIVIDES),
    "for inference": partial(multi_probe, 2, is_inference=True, persist_hash_zch_bucket=False),
}
BOTH_KINDS = pytest.mark.parametrize("make", [sorted_ids, partial(multi_probe, 3)])


def run_bags(wrapper: Any) -> samples.Sample:
    return samples.run_collection(wrapper, collisions.filled(wrapper))


def stored_keys(model: Path, table: str = "t") -> dict[int, int]:
    """The row of each key in a file."""
    with safe_open(model, "np") as file:
        rule_lines = json.loads(file.metadata()[f"rowpool.table.{table}"]).get("rule_lines", 0)
        lines = file.get_tensor(f"{table}.remap").reshape(-1, 8)
    buckets = lines[: len(lines) - rule_lines]
    fields = buckets.view(np.uint32)[:, 10:15]
    keys, rows = buckets[:, :5][fields > 0], fields[fields > 0] - 1
    assert len(buckets) == max(1, -(-len(keys) // 4)) and len(set(keys)) == len(keys)
    return dict(zip(keys.tolist(), rows.tolist(), strict=True))


@pytest.mark.parametrize("kind", MODULES)
@pytest.mark.parametrize(("pooling", "weighted"), [("sum", True), ("mean", False)])
def test_bags(check: Check, kind: str, pooling: str, weighted: bool) -> None:
    check(run_bags(around_bags({"t": MODULES[kind]()}, pooling, weighted)))


@pytest.mark.parametrize("kind", MODULES)
def test_sequences_and_their_checkpoint(check: Check, saved: Save, kind: str) -> None:
    wrapper = around_sequences({"t": MODULES[kind]()})
    sample = samples.run_sequences(wrapper, collisions.filled(wrapper))
    check(sample)
    untrained = around_sequences({"t": MODULES[kind]()}, torch.device("meta"))
    check(sample, saved(wrapper.state_dict()), features=features_of(untrained))


@BOTH_KINDS
def test_module_that_holds_no_id(check: Check, make: Any) -> None:
    module = make()
    inputs = {"t": collisions.raw_bags(collisions.candidates(module))}
    check(samples.run_collection(around_bags({"t": module}), inputs))


def test_sorted_module_after_evictions(check: Check, model: Path) -> None:
    module = sorted_ids().train()
    ids = collisions.candidates(module)
    for _ in range(9):
        collisions.remapped(module, ids[torch.randint(len(ids), (60,))])
    check(samples.run_collection(around_bags({"t": module}), {"t": collisions.raw_bags(ids)}))
    assert stored_keys(model).keys() == set(module._mch_sorted_raw_ids.tolist())
    assert len(stored_keys(model)) == SLOTS


@pytest.mark.parametrize("options", [{}, DIVIDES, RESERVES])
def test_without_fallback(check: Check, model: Path, options: dict[str, Any]) -> None:
    """An unsharded module drops misses only from bags of one id, and without weights."""
    module = multi_probe(3, disable_fallback=True, **options)
    ids = collisions.candidates(module)
    collisions.fill(module, ids)
    bags = samples.Bags(ids, torch.arange(len(ids) + 1), torch.empty(0))
    sample = samples.run_collection(around_bags({"t": module}, "mean"), {"t": bags})
    check(sample)
    keys = stored_keys(model)
    assert 5 < len(keys) < SLOTS and sample.output.count_nonzero(1).min() == 0
    assert collisions.remapped(module, torch.tensor(list(keys))).tolist() == list(keys.values())


def test_misses_do_not_count_in_a_mean(check: Check) -> None:
    """The module remaps each id on its own, and its table pools what is left of longer bags."""
    module = multi_probe(3, disable_fallback=True)
    wrapper = around_bags({"t": module}, "mean")
    bags = collisions.filled(wrapper)["t"]
    kept = [collisions.remapped(module, each) for each in bags.indices.split(1)]
    ends = torch.tensor([0, *map(len, kept)]).cumsum(0)
    output = wrapper._embedding_module.embedding_bags.t(torch.cat(kept), ends[bags.offsets])
    check(samples.Sample(wrapper, {"t": bags}, output))


def test_no_bag_reads_the_first_row(check: Check) -> None:
    wrapper = around_sequences({"t": multi_probe(3, disable_fallback=True, no_bag=True)})
    check(samples.run_sequences(wrapper, collisions.filled(wrapper), mutate_miss_lengths=False))


def test_identity_that_no_id_divides_to(check: Check, model: Path) -> None:
    module = multi_probe(3, max_probe=SLOTS, **DIVIDES)
    module._hash_zch_identities.data[[0, 16, 32]] = GREATEST // 3
    inputs = {"t": collisions.raw_bags(collisions.candidates(module))}
    check(samples.run_collection(around_bags({"t": module}), inputs))
    assert stored_keys(model).keys() == {-3, -2, -1, GREATEST - 1, GREATEST}


def test_several_tables_and_inputs_in_a_model(check: Check, saved: Save) -> None:
    configs = [
        samples.config("a", ["seen", "liked"], rows=SLOTS),
        samples.config("b", ["other"], pooling="mean", width=4, rows=SLOTS),
    ]
    modules = mc_modules.ManagedCollisionCollection(
        {"a": multi_probe(2), "b": sorted_ids()}, configs
    )
    wrapper = ManagedCollisionEmbeddingBagCollection(EmbeddingBagCollection(configs), modules)
    sample = samples.whole_model({"sparse": run_bags(wrapper.eval())})
    assert [each.name for each in check(sample)] == ["seen", "liked", "other"]
    check(sample, saved(sample.module.state_dict()), features=features_of(sample.module))


@BOTH_KINDS
@pytest.mark.parametrize("kind", ["int8", "int4"])
@pytest.mark.parametrize("pools", [False, True])
def test_quantized(check: Check, saved: Save, make: Any, kind: str, pools: bool) -> None:
    config = partial(samples.config, width=16) if pools else samples.sequence_config
    configs = [config("t", ["t"], kind, rows=SLOTS)]
    parts = {
        "table_name_to_quantized_weights": {"t": samples.quantized_rows(kind, 16, SLOTS)},
        "managed_collision_collection": mc_modules.ManagedCollisionCollection(
            {"t": make()}, configs
        ),
    }
    if pools:
        module = quantized.QuantManagedCollisionEmbeddingBagCollection(configs, False, CPU, **parts)
    else:
        module = quantized.QuantManagedCollisionEmbeddingCollection(configs, CPU, **parts)
    run = samples.run_collection if pools else samples.run_sequences
    sample = run(module.eval(), collisions.filled(module))
    features = check(sample)
    check(sample, saved(module.state_dict()), features=features, layouts=Layout(kind, 16))


@pytest.mark.parametrize("crowded", [0, 15])
def test_keys_that_overflow_their_buckets(check: Check, crowded: int) -> None:
    """All the keys start in one of the 16 buckets, and from the last they go on to the first."""
    ids = np.arange(4000, dtype=np.uint64)
    chosen = torch.tensor(ids[finalized(ids) >> np.uint64(60) == crowded].astype(np.int64))
    module = sorted_ids(64)
    collisions.remapped(module.train(), chosen[:63])
    check(samples.run_collection(around_bags({"t": module}), {"t": collisions.raw_bags(chosen)}))


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_million_keys(
    check: Check, model: Path, monkeypatch: pytest.MonkeyPatch, is_sorted: bool
) -> None:
    monkeypatch.setattr(shards, "CHUNK_BYTES", 8 << 20)
    slots = 1 << 20
    ids = torch.randint(-GREATEST, GREATEST, (slots,))
    if is_sorted:
        module = sorted_ids(slots)
        module._mch_sorted_raw_ids[:-1] = ids[1:].sort().values
    else:
        module = multi_probe(8, slots)
        module._hash_zch_identities.data[collisions.remapped(module, ids), 0] = ids
    wrapper = around_bags({"t": module})
    start = time.thread_time()
    export(wrapper, model)
    assert time.thread_time() - start < 5
    check(samples.run_collection(wrapper, {"t": collisions.raw_bags(ids[::500])}))


def shards_of_sorted_ids(count: int, ids: torch.Tensor) -> tuple[Any, dict[str, Any]]:
    """An untrained wrapper, and the joined state dict of shards that each trained on `ids`."""
    wrapper, size = around_bags({"t": sorted_ids()}), SLOTS // count
    edges = list(range(0, SLOTS + 1, size))
    parts = [sorted_ids().rebuild_with_output_id_range((at, at + size), edges) for at in edges[:-1]]
    collisions.remapped(parts[0], ids)
    state = {key: value.clone() for key, value in wrapper.state_dict().items()}
    for key, value in parts[0].state_dict().items():
        joined = torch.cat([each.state_dict()[key] for each in parts])
        state[f"{MODULE}.{key}"] = joined if len(value) == size else value
    return wrapper, state


def test_sorted_shards_loaded_into_one_module(check: Check) -> None:
    wrapper, state = shards_of_sorted_ids(3, torch.arange(9))
    state[f"{MODULE}._mch_sorted_raw_ids"][16:20] = torch.arange(-4, 0)
    wrapper.load_state_dict(state)
    sample = samples.run_collection(wrapper, {"t": collisions.raw_bags(torch.arange(-9, 20))})
    check(sample, wrapper.state_dict(), features=check(sample))


def test_sorted_shards_that_cannot_be_exported(refused: Refused) -> None:
    wrapper, state = shards_of_sorted_ids(3, torch.arange(9))
    features, key = features_of(wrapper), f"{MODULE}._mch_sorted_raw_ids"
    refused(state, "do not show whether it had 3 shards or one", features=features)
    state[key] = sharded((SLOTS,), *(((at,), state[key][at : at + 16]) for at in (0, 16, 32)))
    wrapper.get_submodule(MODULE)._input_hash_size = 0
    refused(state, "has 3 shards and the input_hash_size 0", features=features_of(wrapper))


def test_three_sorted_shards_get_the_ids_that_fbgemm_sends_them(check: Check) -> None:
    wrapper, state = shards_of_sorted_ids(3, torch.arange(9))
    key = f"{MODULE}._mch_sorted_raw_ids"
    state[key] = sharded((SLOTS,), *(((at,), state[key][at : at + 16]) for at in (0, 16, 32)))
    bags = collisions.raw_bags(torch.arange(-40, 9))
    count = len(bags.indices)
    lengths = torch.ops.fbgemm.block_bucketize_sparse_features(
        torch.ones(count, dtype=torch.int64),
        bags.indices,
        bucketize_pos=False,
        sequence=False,
        block_sizes=torch.tensor([-(-wrapper.get_submodule(MODULE).input_size() // 3)]),
        my_size=3,
        keep_orig_idx=True,
    )[0]
    ranks = lengths.view(3, count).argmax(0)
    assert len(ranks.unique()) == 3
    first = sorted_ids().rebuild_with_output_id_range((0, 16), [0, 16, 32, 48])
    collisions.remapped(first, torch.arange(9))
    own = collisions.remapped(first.eval(), bags.indices)
    rows = torch.where(ranks == 0, own, 16 * ranks + 15)
    sequences = around_sequences({"t": sorted_ids()})
    table = sequences._embedding_module.embeddings.t
    state = {**sequences.state_dict(), **{k: v for k, v in state.items() if k.startswith(MODULE)}}
    sample = samples.of_sequences(None, {"t": bags}, [("t", table(rows))])
    check(sample, state, features=features_of(sequences))


def test_multi_probe_shards(check: Check, refused: Refused) -> None:
    """Under `no_bag` a miss reads the first row of its shard."""
    whole = multi_probe(4, disable_fallback=True, no_bag=True)
    wrapper = around_sequences({"t": whole})
    bags = collisions.filled(wrapper)["t"]
    rows, blocks = torch.empty_like(bags.indices), []
    for rank, first in enumerate((0, 24)):
        part = whole.rebuild_with_output_id_range((first, first + 24)).eval()
        part._hash_zch_identities.data = whole._hash_zch_identities[first : first + 24]
        own = bags.indices % 4 // 2 == rank
        rows[own] = collisions.remapped(part, bags.indices[own])
        blocks.append(((first, 0), part._hash_zch_identities))
    table = wrapper._embedding_module.embeddings.t
    state = {**wrapper.state_dict(), f"{MODULE}._hash_zch_identities": sharded((SLOTS, 1), *blocks)}
    sample = samples.of_sequences(None, {"t": bags}, [("t", table(rows))])
    check(sample, state, features=features_of(wrapper))
    dividing = around_sequences({"t": multi_probe(4, **DIVIDES)})
    refused(state, "its shards stored whole ids", features=features_of(dividing))


def test_input_hash_func(check: Check, refused: Refused) -> None:
    module = sorted_ids()
    sample = run_bags(around_bags({"t": module}))
    module._input_hash_func = torch.remainder
    refused(sample.module, f"table 't': {MODULE} has an input_hash_func")
    with pytest.raises(ExportError, match="input_hash_func"):
        features_of(sample.module)
    check(sample, ignore=[MODULE])


@pytest.mark.parametrize(
    ("inner", "path"),
    [("", "forward"), *((each, each) for each in (COLLECTION, MODULE, f"{MODULE}.input_mapper"))],
)
def test_ignored_hook_keeps_the_keys(check: Check, refused: Refused, inner: str, path: str) -> None:
    sample = run_bags(around_bags({"t": multi_probe(3)}))
    sample.module.get_submodule(inner).register_forward_hook(print)
    refused(sample.module, f"table 't': {path} has the forward hook")
    check(sample, ignore=[path])


class Shifted(mc_modules.MCHManagedCollisionModule):
    def remap(self, features: Any, *_: Any) -> Any:
        return features


class Modulo(mc_modules.ManagedCollisionModule):
    def output_size(self) -> int:
        return SLOTS


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Shifted(SLOTS, CPU, mc_modules.LFU_EvictionPolicy(), 1), "a remap of its own"),
        (lambda: Modulo(CPU, [0, SLOTS]), r"changes the ids or weights of a request \(Modulo\)"),
        (lambda: sorted_ids(output_global_offset=SLOTS), "rows from 48 to 95"),
        (lambda: multi_probe(2).rebuild_with_output_id_range((24, 48)), "cover rows 0:48"),
        (lambda: multi_probe(3, opt_in_prob=50, percent_reserved_slots=1), "reserves no row"),
        (lambda: multi_probe(2, output_segments=[0, 2, SLOTS], **RESERVES), "reserves all"),
        (lambda: multi_probe(2, output_segments=[0, SLOTS]), "2 buckets, but 2 output_segments"),
        (lambda: multi_probe(1, input_hash_size=2**63), "beyond the range of int64"),
    ],
)
def test_module_that_cannot_be_exported(refused: Refused, make: Any, words: str) -> None:
    refused(around_bags({"t": make()}), words)


def test_collection_that_uses_another_tables_module(refused: Refused) -> None:
    def wrapper(order: str, *keys: str) -> Any:
        configs = [samples.config(t, [key], rows=SLOTS) for t, key in zip("ab", keys, strict=True)]
        modules = mc_modules.ManagedCollisionCollection({t: sorted_ids() for t in order}, configs)
        return ManagedCollisionEmbeddingBagCollection(EmbeddingBagCollection(configs), modules)

    refused(wrapper("ba", "x", "y"), "in another order than its tables")
    refused(wrapper("ab", "x", "x"), "remaps 'x' for several tables")


def test_padding_row(refused: Refused) -> None:
    wrapper = around_bags({"t": sorted_ids()})
    wrapper._embedding_module.embedding_bags.t.padding_idx = 0
    refused(wrapper, "padding_idx, which is a row here")


@BOTH_KINDS
def test_features_without_the_settings(refused: Refused, make: Any) -> None:
    whole = ModuleDict({"sparse": around_bags({"t": make()})})
    words = r"table 't': sparse changes the ids .* pass features=features_of\(model\)"
    refused(whole.state_dict(), words, pooling="sum")
    for source in (whole, whole.state_dict()):
        refused(source, words, features=[Feature("t", "t")])
        mixed = [*features_of(whole), Feature("rows", "t")]
        refused(source, "differ in managed_collision", features=mixed, ignore=["sparse"])


def test_settings_that_do_not_fit_the_checkpoint(refused: Refused) -> None:
    state = around_bags({"t": multi_probe(3)}).state_dict()
    for module, words in (
        (multi_probe(4), "saved with 3 buckets; its settings have 4"),
        (multi_probe(3, 24), "has 48 slots, in buckets that cover rows 0:24"),
        (sorted_ids(), "has no '.*_mch_sorted_raw_ids'"),
    ):
        refused(state, words, features=features_of(around_bags({"t": module})))
    key = f"{MODULE}._hash_zch_identities"
    [feature] = features_of(around_bags({"t": multi_probe(3)}))
    refused(
        {**state, key: state[key].int()}, "expected one column of torch.int64", features=[feature]
    )
    pruned = samples.inference_tbe(["int8"], index_remapping=[samples.remapping(12)])
    refused(pruned, "it is pruned", features=[replace(feature, table="table0")])
