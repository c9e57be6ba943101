"""Modules that do not pool give the same rows as a sequence lookup of their export."""

# mypy: allow-untyped-decorators

from dataclasses import replace
from typing import Any

import pytest
import torch
from torch.nn import Embedding, ModuleDict
from torch.nn.utils import prune

import peer
import samples
from conftest import Check, Refused, Save
from rowpool_export import Feature, Layout, features_of
from samples import ROWS

# isort: split
from torchrec import EmbeddingCollection
from torchrec.distributed import ShardingEnv, sharding_plan
from torchrec.distributed.quant_embedding import QuantEmbeddingCollectionSharder
from torchrec.quant.embedding_modules import EmbeddingCollection as QuantizedCollection

CPU = torch.device("cpu")


def run(module: Any) -> samples.Sample:
    keys = [key for each in module._embedding_configs for key in each.feature_names]
    return samples.run_sequences(module, {key: samples.random_bags() for key in keys})


def float_collection() -> Any:
    """One table has two inputs, and one input has two tables."""
    return EmbeddingCollection(
        [
            samples.sequence_config("b", ["seen", "liked"]),
            samples.sequence_config("a", ["other", "seen"], "fp16"),
        ]
    )


def quantized_collection(kinds: list[str], split: bool) -> Any:
    return QuantizedCollection(
        [samples.sequence_config(f"t{t}", [f"f{t}"], kind) for t, kind in enumerate(kinds)],
        CPU,
        table_name_to_quantized_weights={
            f"t{t}": samples.quantized_rows(kind, 16) for t, kind in enumerate(kinds)
        },
        quant_state_dict_split_scale_bias=split,
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"padding_idx": 2},
        {"max_norm": 0.5},
        {"dtype": torch.float16},
        {"dtype": torch.bfloat16},
    ],
)
def test_embedding(check: Check, saved: Save, options: dict[str, Any]) -> None:
    sample = samples.embedding(**options)
    check(sample)
    check(sample, saved(sample.module.state_dict()), features=features_of(sample.module))


def test_a_missing_mark_is_noticed(check: Check) -> None:
    with pytest.raises(AssertionError, match="ours"):
        check(samples.embedding(), features=[Feature("embedding", "embedding", "sum", "ignore")])


def test_pruned_embedding(check: Check) -> None:
    module, bags = prune.l1_unstructured(Embedding(ROWS, 3), "weight", 0.3), samples.random_bags()
    check(samples.of_sequences(module, {"embedding": bags}, [("embedding", module(bags.indices))]))


@pytest.mark.parametrize("bits", [8, 4])
def test_quantized_embedding(check: Check, saved: Save, bits: int) -> None:
    owner = samples.quantized_bag(bits).module  # Its weight borrows the scales from it.
    weight, bags = owner.weight(), samples.random_bags()
    module = torch.ao.nn.quantized.Embedding(ROWS, 6, _weight=weight, dtype=weight.dtype)
    sample = samples.of_sequences(
        module, {"embedding": bags}, [("embedding", module(bags.indices))]
    )
    check(sample, saved(module.state_dict()), features=check(sample))


def test_tbe_that_does_not_pool(check: Check) -> None:
    module = samples.inference_tbe(["int8"], pooling_mode=peer.PoolingMode.NONE)
    bags = samples.random_bags()
    rows = module(bags.indices.int(), bags.offsets.int())
    check(samples.of_sequences(module, {"table0": bags}, [("table0", rows)]))


def test_collection_beside_bags(check: Check, saved: Save) -> None:
    sample = samples.whole_model(
        {
            "words": samples.embedding("words"),
            "bag": samples.bag("bag", "mean"),
            "history": run(float_collection()),
        }
    )
    features = check(sample)
    assert [each.name for each in features[2:]] == ["seen@b", "liked", "other", "seen@a"]
    assert features[2].table == "history.embeddings.b"
    check(sample, saved(sample.module.state_dict()), features=features)


@pytest.mark.parametrize("split", [False, True])
def test_quantized_collection(check: Check, split: bool) -> None:
    sample = run(quantized_collection(["int8", "int4", "int8"], split))
    features = check(sample)
    assert [each.name for each in features] == ["f0", "f2", "f1"]
    check(sample, sample.module.state_dict(), features=features, layouts=Layout("int8", 16))


def test_collection_sharded_for_inference(check: Check) -> None:
    whole, sharder = quantized_collection(["int8"], split=True), QuantEmbeddingCollectionSharder()
    how = {"t0": sharding_plan.row_wise()}
    plan = sharding_plan.construct_module_sharding_plan(
        whole, how, sharder=sharder, local_size=2, world_size=2, device_type="cpu"
    )
    module = sharder.shard(whole, plan, ShardingEnv.from_local(2, 0), CPU)
    module.load_state_dict(whole.state_dict())
    sample = run(whole)
    check(replace(sample, module=module))


def test_member_of_the_other_kind(refused: Refused) -> None:
    sequences, bags = float_collection(), samples.float_collection()
    sequences.embeddings["a"], bags.embedding_bags["a"] = bags.embedding_bags.a, Embedding(ROWS, 4)
    refused(sequences, "embeddings.a is no Embedding$")
    refused(bags, "embedding_bags.a is no EmbeddingBag")


def test_scripted_embedding(check: Check, refused: Refused) -> None:
    sample = samples.embedding("plain")
    whole = ModuleDict({"plain": sample.module, "other": torch.jit.script(Embedding(3, 4))})
    refused(whole, "other .* is scripted")
    check(sample, whole, ignore=["other"])
