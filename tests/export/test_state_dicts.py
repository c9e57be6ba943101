"""A state dict that shows more than plain tables, or cannot show what is a table, is refused."""

# mypy: allow-untyped-decorators

from pathlib import Path
from typing import Any

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.nn import EmbeddingBag, Linear, ModuleDict

import peer
import samples
from conftest import Check, Refused, Save
from rowpool_export import Feature, export, features_of
from samples import ROWS

FP8 = torch.ones(3, 4).to(torch.float8_e4m3fn)
SCALE = torch.tensor(1 / 256)


@pytest.mark.parametrize(
    ("table", "beside"),
    [
        *(("t.weight", f"t.{name}") for name in ("weight_scale", "weight_scale_inv", "scale", "s")),
        *(("t.weight", name) for name in ("t_scale", "scale", "scales.t", "t.quantizer.amax")),
        *(("t", name) for name in ("t_scale", "t.scale", "t_zero_point", "scale")),
        ("embedding_bags.t.weight", "embedding_bags.t.weight_scale"),
    ],
)
@pytest.mark.parametrize("scale", [SCALE, SCALE.expand(3, 1).clone()])
def test_fp8_with_a_scale(
    refused: Refused, saved: Save, tmp_path: Path, table: str, beside: str, scale: torch.Tensor
) -> None:
    state = {table: FP8, beside: scale}
    save_file(state, tmp_path / "safe")
    for source in (state, saved({"model": state}), tmp_path / "safe"):
        for options in ({"pooling": "sum"}, {"features": [Feature("f", "t")]}):
            refused(source, f"table 't': .* comes with '{beside}'", **options)


@pytest.mark.parametrize(
    ("table", "beside", "value"),
    [
        ("t.weight", "t.weight_scale", 0.5),
        ("t.weight", "t.weight_mask", torch.ones(3, 4)),
        ("t.weight", "t.bias", torch.ones(4)),
        ("t.weight", "t._extra_state", {"factor": 2}),
        ("t", "t.remap", torch.arange(3)),
        ("t", "scale", SCALE),
    ],
)
def test_floats_with_another_entry(
    refused: Refused, model: Path, table: str, beside: str, value: Any
) -> None:
    state, features = {table: torch.ones(3, 4), beside: value}, [Feature("f", "t")]
    refused(state, f"comes with '{beside}'", features=features)
    export(state, model, features=features, ignore=["t"])
    assert torch.equal(load_file(model)["t"], state[table])


def test_scales_of_other_layers_do_not_matter(model: Path) -> None:
    dense = {"dense.weight": FP8, "dense.weight_scale": SCALE}
    export({"t.weight": FP8, **dense}, model, features=[Feature("f", "t")])
    assert load_file(model)["t"].dtype == FP8.dtype
    export({"t.weight": FP8.float(), "scale": SCALE}, model, features=[Feature("f", "t")])
    assert torch.equal(load_file(model)["t"], FP8.float())


@pytest.mark.parametrize("is_embedding", [False, True])
def test_layer_that_looks_like_a_bag(
    check: Check, refused: Refused, saved: Save, is_embedding: bool
) -> None:
    sample = samples.bag("bag")
    whole = ModuleDict({"bag": sample.module, "other": Linear(5, 3, bias=False)})
    if is_embedding:
        sample = samples.whole_model({"bag": sample, "other": samples.embedding("other")})
        whole["other"] = sample.module.other
    file = saved(whole.state_dict())
    refused(file, "which of 'bag.weight', 'other.weight' are tables", pooling="sum")
    check(sample, file, features=features_of(whole))


def test_pooling_takes_what_can_only_be_tables(check: Check, saved: Save) -> None:
    lone = samples.bag("bag")
    check(lone, saved(ModuleDict({"bag": lone.module}).state_dict()), pooling="sum")
    parts = samples.whole_model({name: samples.quantized_bag(8, name) for name in "ab"})
    check(parts, saved(parts.module.state_dict()), pooling="sum")


def test_matrix_beside_the_state_dict_is_not_dropped(refused: Refused) -> None:
    checkpoint = {"model": {"a.weight": torch.ones(3, 4)}, "b.weight": torch.ones(3, 4)}
    refused(checkpoint, "which of 'b.weight', 'a.weight'", pooling="sum")


def test_layer_with_the_name_of_a_collections_table(refused: Refused, model: Path) -> None:
    whole = ModuleDict({"a": Linear(4, ROWS, bias=False), "sparse": samples.float_collection()})
    refused(whole.state_dict(), "table 'a' may be 'a.weight' or", features=features_of(whole))
    whole["a"] = EmbeddingBag(ROWS, 4)
    assert export(whole.state_dict(), model, features=features_of(whole)) == export(whole, model)


def test_inference_tbes_that_no_collection_holds(refused: Refused) -> None:
    tbes = torch.nn.ModuleList([samples.inference_tbe(["int8"])])
    whole = ModuleDict({"tbes": tbes, "sparse": samples.float_collection()})
    refused(whole.state_dict(), "tbes.0 is an inference TBE", pooling="sum")


def with_a_cache(module: Any) -> dict[str, torch.Tensor]:
    """Its state dict as on a GPU, with rows 3 and 0 of its second table in the cache."""
    places = peer.training.EmbeddingLocation
    layout = peer.training.CacheState.construct(
        [ROWS, ROWS + 2], [places.DEVICE, places.MANAGED_CACHING], module.feature_table_map
    )
    rows = torch.randn(4, 8)
    rows[[1, 2]] = module.split_embedding_weights()[1][[3, 0], :8].float()
    return {
        **module.state_dict(),
        "cache_hash_size_cumsum": torch.tensor(layout.cache_hash_size_cumsum),
        "lxu_cache_state": torch.tensor([[-1, 3], [0, -1]]),
        "lxu_cache_weights": rows,
    }


@pytest.mark.parametrize("kind", ["fp32", "fp16"])
def test_cache_must_be_flushed(check: Check, refused: Refused, saved: Save, kind: str) -> None:
    module = samples.training_tbe(kind, feature_table_map=[1, 0])
    sample = samples.run_tbe(module, {"table1": ROWS + 2, "table0": ROWS})
    state = with_a_cache(module)
    if kind == "fp16":
        state["lxu_cache_weights"] *= 1 + 2**-12  # A flush rounds this away.
    check(sample, saved(state), pooling="sum")
    state["lxu_cache_weights"][1, 7] += 0.01
    for options in ({"pooling": "sum"}, {"features": features_of(module)}):
        refused(saved(state), r"table 'table1': .* may be newer; call flush\(\)", **options)


def test_cache_that_cannot_be_checked(refused: Refused) -> None:
    refused(with_a_cache(samples.training_tbe("int8")), "may be newer", pooling="sum")
    state = with_a_cache(samples.training_tbe("fp32"))
    refused({**state, "lxu_cache_state": torch.zeros(1)}, "do not match", pooling="sum")
    refused({**state, "cache_hash_size_cumsum": torch.zeros(1)}, "does not list", pooling="sum")
    del state["lxu_cache_state"]
    refused(state, "not the ids of its rows", pooling="sum")
