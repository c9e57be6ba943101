"""Position weights give the outputs of TorchRec's feature-processed collections."""

# mypy: allow-untyped-decorators

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
import torch
from safetensors import safe_open

import samples
from conftest import Check, Refused, Save
from rowpool_export import Feature, Layout, export, features_of
from samples import ROWS

# isort: split
from torchrec import KeyedJaggedTensor
from torchrec.modules.feature_processor_ import (
    PositionWeightedModule,
    PositionWeightedModuleCollection,
)
from torchrec.modules.fp_embedding_modules import FeatureProcessedEmbeddingBagCollection
from torchrec.quant import embedding_modules as quantized

INPUTS = ("seen", "liked", "other")


def processors(kind: str) -> Any:
    """The longest bag fills the vector of `seen`. In a collection, `other` has no vector."""
    if kind == "collection":
        made = PositionWeightedModuleCollection({"seen": ROWS, "liked": ROWS + 3, "unused": 1})
    else:
        made = torch.nn.ModuleDict(
            {key: PositionWeightedModule(ROWS + n) for n, key in enumerate(INPUTS)}
        )
    for each in made.parameters():
        each.data.normal_()
    return made


def run(module: Any) -> samples.Sample:
    return samples.run_collection(module, {key: samples.random_bags() for key in INPUTS})


def wrapped(kind: str) -> Any:
    tables = samples.float_collection(weighted=True)
    return FeatureProcessedEmbeddingBagCollection(tables, processors(kind))


def version_of(model: Path) -> Any:
    with safe_open(model, "pt") as file:
        return json.loads(file.metadata()["rowpool.model"])["version"]


@pytest.mark.parametrize("kind", ["modules", "collection"])
@pytest.mark.parametrize("request_has_weights", [False, True])
def test_float(
    check: Check, saved: Save, model: Path, kind: str, request_has_weights: bool
) -> None:
    inputs = {key: samples.random_bags(weighted=request_has_weights) for key in INPUTS}
    sample = samples.whole_model({"sparse": samples.run_collection(wrapped(kind), inputs)})
    assert [each.name for each in check(sample)] == ["seen@b", "liked", "other", "seen@a"]
    assert version_of(model) == 2
    file = saved(sample.module.state_dict())
    check(sample, file, features=features_of(sample.module.to("meta")))


def test_padding_keeps_its_position(check: Check) -> None:
    module = wrapped("modules")
    module._embedding_bag_collection.embedding_bags.b.padding_idx = 3
    check(run(module))


@pytest.mark.parametrize("weighted", [False, True])
def test_quantized(check: Check, saved: Save, model: Path, weighted: bool) -> None:
    """Unlike a float collection, it also takes weights for a mean."""
    configs = [
        samples.config("a", ["seen", "other"], "int8"),
        samples.config("b", ["liked"], "int4", "mean"),
    ]
    module = quantized.FeatureProcessedEmbeddingBagCollection(
        configs,
        weighted,
        torch.device("cpu"),
        table_name_to_quantized_weights={
            "a": samples.quantized_rows("int8", 8),
            "b": samples.quantized_rows("int4", 8),
        },
        feature_processor=processors("collection"),
    )
    sample = run(module)
    features = check(sample)
    assert version_of(model) == (2 if weighted else 1)
    file, ignore = saved(module.state_dict()), [] if weighted else [""]
    check(sample, file, features=features, layouts=Layout("int8", 8), ignore=ignore)


def test_vectors_that_the_lookup_reads(check: Check) -> None:
    """A collection keeps reading the old vectors after a parent has assigned new ones."""
    module = wrapped("collection")
    module.load_state_dict(
        {key: 2 * each for key, each in module.state_dict().items()}, assign=True
    )
    check(run(module))


def test_vector_of_16_bits_beside_a_plain_table(check: Check) -> None:
    sample, vector = samples.bag("bag"), torch.randn(ROWS).half()
    bags = sample.inputs["bag"]
    weights = torch.cat([vector[:length] for length in bags.offsets.diff()]).float()
    sample.output = sample.module(bags.indices, bags.offsets, weights)
    state = {"bag.weight": sample.module.weight, "decay": vector}
    check(sample, state, features=[Feature("bag", "bag", position_weights="decay")])


@pytest.mark.parametrize("kind", ["modules", "collection"])
def test_features_without_their_weights(refused: Refused, kind: str) -> None:
    module = wrapped(kind)
    seen, _, other, _ = features_of(module)
    for source in (module, module.state_dict()):
        for feature in (
            replace(seen, position_weights=None),
            replace(seen, position_weights=None, weighting="ignore"),
            replace(other, position_weights=None, weighting="scale"),
        ):
            refused(source, r"changes the ids or weights .*features_of", features=[feature])


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({}, "the source has no 'w'"),
        ({"w": torch.ones(0)}, "w: "),
        ({"w": torch.ones(2, 2)}, "w: .* expected one column"),
        ({"w": torch.ones(2).double()}, "w: it is torch.float64"),
    ],
)
def test_bad_vectors(refused: Refused, entries: dict[str, Any], words: str) -> None:
    features = [Feature("f", "t", position_weights="w")]
    refused({"t.weight": torch.ones(3, 4), **entries}, f"feature 'f': {words}", features=features)


def test_processors_that_cannot_be_exported(refused: Refused, model: Path) -> None:
    module = wrapped("modules")
    liked = module._feature_processors.liked
    with liked.register_forward_hook(print):
        refused(module, "_feature_processors.liked has the forward hook")
        assert all(
            each.position_weights
            for each in export(module, model, ignore=["_feature_processors.liked"])
        )
    request = KeyedJaggedTensor(["liked"], torch.arange(2), torch.ones(2), torch.tensor([2]))
    liked.pre_process_input(request["liked"])
    refused(module, "reads the positions from the weights of a request")
    module._feature_processors.liked = torch.nn.Identity()
    refused(module, r"changes the ids or weights of a request \(Identity\)")
