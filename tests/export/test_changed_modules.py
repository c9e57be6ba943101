"""A module whose lookups were changed gives its own output, or is refused."""

# mypy: allow-untyped-decorators, allow-subclassing-any

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pytest
import torch
from torch.nn import EmbeddingBag, ModuleDict
from torch.nn.utils import parametrizations, parametrize, prune

import peer
import samples
from conftest import Check, Refused, Save
from rowpool_export import ExportError, Feature, export, features_of
from samples import ROWS, Sample

# isort: split
from torchrec.modules import feature_processor_, itep_modules, mc_modules
from torchrec.modules.fp_embedding_modules import FeatureProcessedEmbeddingBagCollection
from torchrec.modules.fused_embedding_modules import FusedEmbeddingBagCollection
from torchrec.modules.itep_embedding_modules import ITEPEmbeddingBagCollection
from torchrec.modules.mc_embedding_modules import ManagedCollisionEmbeddingBagCollection
from torchrec.quant import embedding_modules as quantized

CPU = torch.device("cpu")


def pruned(bag: Any) -> None:
    prune.l1_unstructured(bag, "weight", 0.3)
    prune.random_unstructured(bag, "weight", 0.3)


def parametrized(step: Any) -> Callable[[Any], Any]:
    return lambda bag: parametrize.register_parametrization(bag, "weight", step)


COMPUTED: dict[str, Callable[[Any], Any]] = {
    "prune": pruned,
    "weight_norm": torch.nn.utils.weight_norm,
    "spectral_norm": lambda bag: torch.nn.utils.spectral_norm(bag).eval(),
    "parametrized weight_norm": parametrizations.weight_norm,
    "parametrized spectral_norm": lambda bag: parametrizations.spectral_norm(bag).eval(),
    "tanh": parametrized(torch.nn.Tanh()),
}


def step(module: Any) -> None:
    """Changes the parameters as an optimizer would, with no lookup afterwards."""
    with torch.no_grad():
        for each in module.parameters():
            each.add_(torch.randn_like(each))


def stepped_bag(kind: str, **options: Any) -> Sample:
    """The module has not run since its step. A twin gave the output."""
    twins = []
    for _ in range(2):
        torch.manual_seed(2)
        twins.append(EmbeddingBag(ROWS, 5, mode="sum", include_last_offset=True, **options))
        COMPUTED[kind](twins[-1])
        step(twins[-1])
    bags = samples.random_bags()
    with torch.no_grad():
        return Sample(twins[0], {"embedding": bags}, twins[1](*bags))


def fused_collection() -> Any:
    configs = [samples.config("a", ["a"])]
    return FusedEmbeddingBagCollection(configs, torch.optim.SGD, {"lr": 1}, device=CPU)


@pytest.mark.parametrize("kind", COMPUTED)
@pytest.mark.parametrize("max_norm", [None, 0.5])
def test_computed_weight_after_a_step(check: Check, kind: str, max_norm: float | None) -> None:
    check(stepped_bag(kind, max_norm=max_norm))


@pytest.mark.parametrize("kind", COMPUTED)
def test_state_dict_of_a_computed_weight(
    check: Check, refused: Refused, saved: Save, kind: str
) -> None:
    sample = stepped_bag(kind)
    file = saved(sample.module.state_dict())
    for options in ({"pooling": "sum"}, {"features": features_of(sample.module)}):
        if kind == "prune":
            check(sample, file, **options)
        else:
            refused(file, "table 'embedding': its rows are computed from", **options)


@pytest.mark.parametrize(
    "change",
    [
        torch.nn.utils.spectral_norm,
        partial(parametrizations.spectral_norm, n_power_iterations=1),
        parametrized(torch.nn.Dropout()),
    ],
)
def test_weight_that_differs_for_each_lookup(refused: Refused, change: Any) -> None:
    bag = change(EmbeddingBag(ROWS, 5))
    step(bag)
    before = copy.deepcopy(bag.state_dict())
    refused(bag, r"differently, for each lookup; call eval\(\)")
    torch.testing.assert_close(bag.state_dict(), before, rtol=0, atol=0)


def test_max_norm_reaches_a_checkpoint(check: Check, refused: Refused, saved: Save) -> None:
    sample = samples.bag(max_norm=0.5, norm_type=1)
    [feature] = features_of(copy.deepcopy(sample.module).to("meta"))
    file = saved(sample.module.state_dict())
    assert check(sample, file, features=[feature]) == check(sample)
    check(sample, features=[Feature("embedding", "embedding")])
    refused(file, "differ in max_norm", features=[feature, Feature("other", "embedding")])
    refused(samples.quantized_bag(8).module, "max_norm needs fp32", features=[feature])


def test_weight_shared_under_another_max_norm(refused: Refused, model: Path) -> None:
    bags = ModuleDict({"a": EmbeddingBag(ROWS, 5), "b": EmbeddingBag(ROWS, 5, max_norm=1)})
    bags.a.weight = bags.b.weight
    refused(bags, "table 'a': a shares a weight")
    bags.a.max_norm = 1
    assert len(export(bags, model)) == 2


def test_negative_padding_set_afterwards(check: Check) -> None:
    sample = samples.bag(mode="mean", padding_idx=-1)
    sample.module.padding_idx = -1
    check(sample)


def test_changed_bags_in_a_collection(check: Check, saved: Save) -> None:
    module = samples.float_collection()
    a, b = module.embedding_bags["a"], module.embedding_bags["b"]
    a.max_norm, a.padding_idx, a.mode = 0.1, 2, "max"
    pruned(b)
    step(module)
    file, stale = saved(module.state_dict()), b.weight
    rows = a.weight.detach().clone()
    sample = samples.run_collection(module)
    a.weight.data, b.weight = rows, stale  # As before the lookup.
    check(sample)
    check(sample, file, features=features_of(module))


def test_collection_is_read_from_the_tbe_that_looks_up(check: Check) -> None:
    module = fused_collection()
    module.embedding_bags["a"].weight = torch.nn.Parameter(torch.zeros(ROWS, 8))
    check(samples.run_collection(module))


def test_caches_are_flushed(check: Check, monkeypatch: pytest.MonkeyPatch) -> None:
    """A cache needs a GPU, so here a flush brings back rows that were taken away."""
    collection, tbe = fused_collection(), samples.training_tbe("fp32")
    for sample, cached in (
        (samples.run_collection(collection), collection._emb_modules[0]._emb_module),
        (samples.run_tbe(tbe, {"table0": ROWS, "table1": ROWS}), tbe),
    ):
        rows = cached.weights_host.detach()
        monkeypatch.setattr(cached, "flush", partial(rows.copy_, rows.clone()))
        rows.zero_()
        check(sample)


def test_cache_that_a_checkpoint_would_hide(model: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    module = fused_collection()
    tbe = module._emb_modules[0]._emb_module
    tbe.lxu_cache_weights = torch.ones(32, 8)
    monkeypatch.setattr(tbe, "flush", lambda: None)
    with pytest.raises(ExportError, match="has a cache that its state dict neither"):
        features_of(module)
    assert export(module, model) == features_of(module, ignore=[""])


def doubled_by_a_subclass(module: Any) -> None:
    base = type(module)
    members = {"forward": lambda self, *inputs: 2 * base.forward(self, *inputs)}
    module.__class__ = type("Doubled", (base,), members)


CODE: dict[str, Callable[[Any], Any]] = {
    "forward hook": lambda module: module.register_forward_hook(lambda _, __, out: 2 * out),
    "forward pre-hook": lambda module: module.register_forward_pre_hook(lambda _, ids: ids),
    "Doubled. has a forward of its own": doubled_by_a_subclass,
    "a forward of its own": lambda module: setattr(module, "forward", copy.copy(module).forward),
}
MODULES: dict[str, Callable[[], Sample]] = {
    "bag": lambda: samples.bag("part"),
    "embedding": lambda: samples.embedding("part"),
    "quantized bag": lambda: samples.quantized_bag(8, "part"),
    "inference": lambda: samples.run_tbe(samples.inference_tbe(["int8"]), {"part.table0": ROWS}),
    "training": lambda: samples.run_tbe(
        samples.training_tbe("dense"), {"part.table0": ROWS, "part.table1": ROWS}
    ),
    "collection": lambda: samples.run_collection(samples.float_collection()),
    "fused": lambda: samples.run_collection(fused_collection()),
    "quantized": lambda: samples.run_collection(samples.quantized_collection(split=True)),
    "sharded": lambda: samples.run_collection(samples.sharded_for_inference("int8", None, True)),
}


@pytest.mark.parametrize("kind", MODULES)
@pytest.mark.parametrize("words", CODE)
def test_code_of_the_user(check: Check, refused: Refused, kind: str, words: str) -> None:
    sample = samples.whole_model({"part": MODULES[kind]()})
    CODE[words](sample.module.part)
    message = rf"table '.+': part .*{words}.* ignore=\['part'\]"
    refused(sample.module, message)
    with pytest.raises(ExportError, match=message):
        features_of(sample.module)
    check(sample, ignore=["part"])


@pytest.mark.parametrize(
    ("kind", "inner"),
    [
        ("collection", lambda module: module.embedding_bags["a"]),
        ("fused", lambda module: module._emb_modules[0]._emb_module),
        ("quantized", lambda module: module._emb_modules[1]),
        ("sharded", lambda module: next(iter(module.tbes_configs()))),
    ],
)
def test_hook_inside_a_collection(refused: Refused, kind: str, inner: Any) -> None:
    module = MODULES[kind]().module
    CODE["forward hook"](inner(module))
    refused(module, "has the forward hook")


def test_global_hook(refused: Refused) -> None:
    with torch.nn.modules.module.register_module_forward_hook(lambda _, __, out: 2 * out):
        refused(EmbeddingBag(ROWS, 5), "global forward hook")


def test_only_the_tables_that_are_read_matter(check: Check) -> None:
    sample = samples.bag("plain")
    bags = ModuleDict({"plain": sample.module, "hooked": EmbeddingBag(ROWS, 5)})
    CODE["forward hook"](bags.hooked)
    check(sample, bags, features=[Feature("plain", "plain")])


def test_ignored_hook_keeps_the_pruning(check: Check) -> None:
    sample = stepped_bag("prune")
    sample.module.register_forward_hook(print)
    check(sample, ignore=[""])


def test_simulated_quantization(refused: Refused) -> None:
    qconfig = torch.ao.quantization.default_embedding_qat_qconfig
    bag = torch.ao.nn.qat.EmbeddingBag(3, 4, qconfig=qconfig)
    refused(bag, "a forward of its own; convert it")
    refused(bag.state_dict(), "comes with 'weight_fake_quant", pooling="sum")


class Halved(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = super().__torch_function__(func, types, args, kwargs)
        return result / 2 if func is torch.nn.functional.embedding_bag else result


class Marked(torch.nn.Parameter):
    """Changes no operator."""


def test_subclasses_of_tensors(check: Check, refused: Refused) -> None:
    sample = samples.bag()
    bag, rows = sample.module, sample.module.weight.detach()
    bag.weight = Marked(rows)
    check(sample)
    bag.weight = torch.nn.Parameter(rows.as_subclass(Halved))
    refused(bag.state_dict(), "it is a Halved", pooling="sum")
    with pytest.raises(ExportError, match="has a Halved as its weight"):
        features_of(bag)


@pytest.mark.parametrize("scale", [1 / 256, torch.nn.Buffer(torch.tensor(1 / 256))])
def test_fp8_bag_with_a_scale(refused: Refused, model: Path, scale: Any) -> None:
    bag = EmbeddingBag.from_pretrained(torch.ones(3, 4).to(torch.float8_e4m3fn))
    assert len(export(bag, model)) == 1
    bag.weight_scale = scale
    refused(bag, "'weight_scale' beside its FP8 weight")


def test_quantized_bag_with_pruned_weights(refused: Refused) -> None:
    bag = samples.quantized_bag(8).module
    bag.pruned_weights = True
    refused(bag, "has pruned_weights")


def test_remapping_inside_a_collection(refused: Refused) -> None:
    module = quantized.EmbeddingBagCollection(
        [samples.config("a", ["a"], "int8")], False, CPU, register_tbes=True
    )
    module.tbes[0].set_index_remappings_array([samples.remapping(12)])
    refused(module, "inner TBE that remaps ids")
    refused(module.state_dict(), "comes with 'tbes.0.index_remappings_array'", pooling="sum")


def test_dense_tbe_with_computed_weights(refused: Refused) -> None:
    first, second = samples.training_tbe("dense"), samples.training_tbe("dense")
    prune.l1_unstructured(first, "weights", 0.3)
    parametrize.register_parametrization(second, "weights", torch.nn.Tanh())
    for module, words in ((first, "pre-hook L1Unstructured"), (second, "has a parametrization")):
        refused(module, words)
        refused(module.state_dict(), "has no 'weights'", pooling="sum")


def test_global_weight_decay(refused: Refused, model: Path) -> None:
    module = samples.training_tbe(
        "fp32",
        optimizer=peer.training.OptimType.EXACT_ROWWISE_ADAGRAD,
        weight_decay_mode=peer.training.WeightDecayMode.DECOUPLE_GLOBAL,
        global_weight_decay=peer.training.GlobalWeightDecayDefinition(),
    )
    refused(module, "global weight decay")
    assert len(export(module.eval(), model)) == 2


def positions() -> Any:
    lengths = dict.fromkeys(["seen", "liked", "other"], 3)
    return feature_processor_.PositionWeightedModuleCollection(lengths)


def collisions(tables: Any) -> Any:
    configs = tables.embedding_bag_configs()
    policy = mc_modules.LFU_EvictionPolicy()
    maps = {
        each.name: mc_modules.MCHManagedCollisionModule(ROWS, CPU, policy, 1) for each in configs
    }
    return mc_modules.ManagedCollisionCollection(maps, configs)


def itep() -> Any:
    return itep_modules.GenericITEPModule({"a": 20, "b": 20})


class Halving(feature_processor_.FeatureProcessorsCollection):
    def forward(self, features: Any) -> Any:
        features.weights().div_(2)
        return features


@pytest.mark.parametrize(
    "wrap",
    [
        lambda tables: FeatureProcessedEmbeddingBagCollection(tables, Halving()),
        lambda tables: FeatureProcessedEmbeddingBagCollection(tables, positions()),
        lambda tables: ManagedCollisionEmbeddingBagCollection(tables, collisions(tables)),
        lambda tables: ITEPEmbeddingBagCollection(tables, itep()),
    ],
)
def test_wrapper_whose_change_the_features_lack(
    check: Check, refused: Refused, saved: Save, wrap: Any
) -> None:
    sample = samples.run_collection(samples.float_collection(weighted=True))
    whole = ModuleDict({"sparse": wrap(sample.module)})
    file, words = saved(whole.state_dict()), "table 'b': sparse changes the ids or weights"
    features = features_of(whole, ignore=["sparse"])
    refused(file, words, pooling="sum")
    refused(file, words, features=features)
    check(sample, whole, ignore=["sparse"])
    check(sample, file, features=features, ignore=["sparse"])


@pytest.mark.parametrize(
    "wrap",
    [
        lambda tables: FeatureProcessedEmbeddingBagCollection(tables, Halving()),
        lambda tables: ITEPEmbeddingBagCollection(tables, itep()),
    ],
)
def test_wrapper_that_cannot_be_exported(refused: Refused, wrap: Any) -> None:
    whole = ModuleDict({"sparse": wrap(samples.float_collection(weighted=True))})
    words = r"table 'b': sparse changes the ids or weights of a request \((Halving|ITEP)"
    refused(whole, words)
    with pytest.raises(ExportError, match=words):
        features_of(whole)


def test_quantized_collection_with_a_feature_processor(refused: Refused, model: Path) -> None:
    module = quantized.FeatureProcessedEmbeddingBagCollection(
        [samples.config("a", ["seen"], "int8")], True, CPU, feature_processor=Halving()
    )
    refused(module, "changes the ids or weights")
    module.feature_processor = positions()
    refused(module.state_dict(), "changes the ids or weights", pooling="sum")
    assert len(export(module, model, ignore=[""])) == 1


@pytest.mark.parametrize("make", [lambda _: positions(), collisions])
def test_changer_beside_the_tables(check: Check, refused: Refused, make: Any) -> None:
    sample = samples.run_collection(samples.float_collection(weighted=True))
    whole = ModuleDict({"tables": sample.module, "before": make(sample.module)})
    refused(whole, "before changes the ids or weights")
    refused(whole.state_dict(), "before changes the ids or weights", pooling="sum")
    check(sample, whole, ignore=["before"])


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.jit.script(EmbeddingBag(3, 4)),
        # The real ones need a GPU or a store.
        type("SSDTableBatchedEmbeddingBags", (torch.nn.Module,), {}),
        type("KVEmbeddingInference", (torch.nn.Module,), {}),
    ],
)
def test_module_that_pools_but_cannot_be_read(check: Check, refused: Refused, make: Any) -> None:
    sample = samples.bag("plain")
    sample = replace(sample, module=ModuleDict({"plain": sample.module, "other": make()}))
    refused(sample.module, "other .* pools, but the exporter cannot read its rows")
    check(sample, features=[Feature("plain", "plain")])
    check(sample, ignore=["other"])


def test_bag_in_a_module_that_is_named_embedding(check: Check) -> None:
    sample = samples.bag("bag")
    check(sample, type("Embedding", (ModuleDict,), {})({"bag": sample.module}))
