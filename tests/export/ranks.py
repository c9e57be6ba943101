"""Shards collections over two processes, and saves each one's state dicts and run in a folder."""

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh

import collisions
import samples
from rowpool_export import ExportError, Feature, export, features_of
from samples import Bags

# isort: split
import torchrec
from torchrec.distributed import sharding_plan as plans
from torchrec.distributed.embedding import EmbeddingCollectionSharder
from torchrec.distributed.embeddingbag import EmbeddingBagCollectionSharder
from torchrec.distributed.fp_embeddingbag import FeatureProcessedEmbeddingBagCollectionSharder
from torchrec.distributed.mc_embedding import ManagedCollisionEmbeddingCollectionSharder
from torchrec.distributed.mc_embeddingbag import ManagedCollisionEmbeddingBagCollectionSharder
from torchrec.modules.feature_processor_ import PositionWeightedModuleCollection
from torchrec.modules.fp_embedding_modules import FeatureProcessedEmbeddingBagCollection

META = torch.device("meta")
PLAN = {
    "columns": plans.column_wise(ranks=[1, 0, 1, 0]),
    "rows": plans.row_wise(),
    "whole": plans.table_wise(rank=1),
    "replicas": plans.data_parallel(),
}


def collection() -> torch.nn.Module:
    configs = [samples.config(name, [name], width=16) for name in PLAN]
    return torchrec.EmbeddingBagCollection(configs, is_weighted=True, device=META)


def sequences() -> Any:
    return torchrec.EmbeddingCollection([samples.sequence_config("t", ["t"])], META)


def position_weighted() -> Any:
    tables = torchrec.EmbeddingBagCollection([samples.config("t", ["t"])], True, META)
    return FeatureProcessedEmbeddingBagCollection(
        tables, PositionWeightedModuleCollection({"t": 9})
    )


def collision_bags() -> Any:
    modules = {
        "sorted": collisions.sorted_ids(),
        "ranges": collisions.sorted_ids(input_hash_size=999),
        "probed": collisions.multi_probe(4),
        "reserved": collisions.multi_probe(4, opt_in_prob=50, percent_reserved_slots=30),
        "skipping": collisions.multi_probe(2, disable_fallback=True),
    }
    return collisions.around_bags(modules, weighted=True, device=META)


def collision_sequences() -> Any:
    modules = {"sorted": collisions.sorted_ids(), "probed": collisions.multi_probe(4)}
    return collisions.around_sequences(modules, device=META)


# These are sharded row-wise. Each table has one input, with the table's name.
ROW_WISE: dict[str, tuple[Callable[[], Any], Any]] = {
    "sequences": (sequences, EmbeddingCollectionSharder),
    "position_weighted": (position_weighted, FeatureProcessedEmbeddingBagCollectionSharder),
    "collision_bags": (collision_bags, ManagedCollisionEmbeddingBagCollectionSharder),
    "collision_sequences": (collision_sequences, ManagedCollisionEmbeddingCollectionSharder),
}


def unsharded(kind: str) -> Any:
    return torch.nn.ModuleDict({"sparse": ROW_WISE[kind][0]()})


def sharded_features(kind: str) -> list[Feature]:
    """Those of the unsharded module, except that sharded managed collision drops weights."""
    return [
        replace(each, weighting="ignore") if each.managed_collision else each
        for each in features_of(unsharded(kind))
    ]


def shard(model: Any, tables: dict[str, Any], sharder: Any, output_dtensor: bool = False) -> Any:
    plan = plans.construct_module_sharding_plan(
        model.sparse, tables, sharder=sharder, local_size=2, world_size=2, device_type="cpu"
    )
    env = torchrec.distributed.ShardingEnv(
        2, dist.get_rank(), dist.group.WORLD, output_dtensor=output_dtensor
    )
    whole_plan = torchrec.distributed.types.ShardingPlan({"sparse": plan})
    return torchrec.distributed.DistributedModelParallel(
        model, env, torch.device("cpu"), whole_plan, [sharder]
    )


def save_run(sample: samples.Sample, file: Path) -> None:
    inputs = {name: tuple(bags) for name, bags in sample.inputs.items()}
    rows = None if sample.sequences is None else sample.sequences.detach()
    torch.save((inputs, sample.output.detach(), rows), file)


def filled_request(sharded: Any, names: list[str]) -> dict[str, Bags]:
    """Fills this rank's part of a module, and makes a request for what all ranks hold."""
    if not hasattr(sharded, "_managed_collision_collection"):
        for name, each in sharded.named_parameters():
            if "position_weights" in name:
                each.data.copy_(torch.linspace(-2, 3, len(each)))
        return {name: samples.random_bags() for name in names}
    modules = sharded._managed_collision_collection._managed_collision_modules
    torch.manual_seed(3)
    inputs = {name: collisions.raw_bags(collisions.candidates(modules[name])) for name in names}
    for name in names:
        collisions.fill(modules[name], inputs[name].indices)
    return inputs


def run_by_parts(sharded: Any, inputs: dict[str, Bags], names: list[str]) -> samples.Sample:
    """A sharded sequence lookup needs a GPU, so this remaps the ids and reads the shards' rows."""
    rows = {name: inputs[name].indices for name in names}
    if hasattr(sharded, "_managed_collision_collection"):
        remapped = samples.looked_up(sharded._managed_collision_collection, inputs).wait()
        rows = {name: remapped[name].values() for name in names}
        sharded = sharded._embedding_module
    results = []
    for name in names:
        parts = [None, None]
        [own] = sharded.state_dict()[f"embeddings.{name}.weight"].local_shards()
        dist.all_gather_object(parts, own.tensor.detach().clone())
        results.append((name, torch.cat(parts)[rows[name]]))
    return samples.of_sequences(None, inputs, results)


def run_row_wise(kind: str, folder: Path) -> None:
    model, features = unsharded(kind), sharded_features(kind)
    names = [each.name for each in features]
    sharder = ROW_WISE[kind][1]()
    sharded = shard(model, {name: plans.row_wise() for name in names}, sharder).eval()
    inputs = filled_request(sharded.module.sparse, names)
    run_module = run_by_parts if features[0].sequence else samples.run_collection
    sample = run_module(sharded.module.sparse, inputs, names)
    save_run(sample, folder / f"{kind}{dist.get_rank()}.run")
    torch.save(sharded.state_dict(), folder / f"{kind}{dist.get_rank()}")
    dcp.save(sharded.state_dict(), checkpoint_id=folder / kind)
    assert features_of(sharded) == features
    with pytest.raises(ExportError, match="state dicts of all ranks"):
        export(sharded, folder / "refused")


def run(rank: int, folder: Path) -> None:
    dist.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    torch.manual_seed(rank)
    for kind in ("ShardedTensor", "DTensor"):
        model = torch.nn.ModuleDict({"sparse": collection()})
        sharded = shard(model, PLAN, EmbeddingBagCollectionSharder(), kind == "DTensor")
        state = sharded.state_dict()
        assert type(state["sparse.embedding_bags.rows.weight"]).__name__ == kind
        torch.save(state, folder / f"{kind}{rank}")
        sample = samples.run_collection(sharded.module.sparse, order=list(PLAN))
        save_run(sample, folder / f"{kind}{rank}.run")
        assert features_of(sharded) == features_of(collection())
        with pytest.raises(ExportError, match="state dicts of all ranks"):
            export(sharded, folder / "refused")
    dcp.save(state, checkpoint_id=folder / "folder")
    for kind in ROW_WISE:
        run_row_wise(kind, folder)

    mesh, values = init_device_mesh("cpu", (2,)), torch.arange(35.0).view(7, 5)
    places = {"rows": Shard(0), "columns": Shard(1), "replicas": Replicate()}
    torch.save(
        {name: distribute_tensor(values, mesh, [each]) for name, each in places.items()},
        folder / f"plain{rank}",
    )
    dist.destroy_process_group()


if __name__ == "__main__":
    # Forking saves importing everything twice.
    child = os.fork()
    run(0 if child else 1, Path(sys.argv[1]))
    if child:
        sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
