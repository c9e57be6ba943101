"""Shards a collection over two processes, and saves each one's state dicts and run in a folder."""

import os
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh

import samples
from rowpool_export import ExportError, export, features_of

# isort: split
import torchrec
from torchrec.distributed import sharding_plan as plans
from torchrec.distributed.embeddingbag import EmbeddingBagCollectionSharder

PLAN = {
    "columns": plans.column_wise(ranks=[1, 0, 1, 0]),
    "rows": plans.row_wise(),
    "whole": plans.table_wise(rank=1),
    "replicas": plans.data_parallel(),
}


def collection() -> torch.nn.Module:
    configs = [samples.config(name, [name], width=16) for name in PLAN]
    return torchrec.EmbeddingBagCollection(configs, is_weighted=True, device=torch.device("meta"))


def run(rank: int, folder: Path) -> None:
    dist.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    torch.manual_seed(rank)
    for kind in ("ShardedTensor", "DTensor"):
        sharder = EmbeddingBagCollectionSharder()
        model = torch.nn.ModuleDict({"sparse": collection()})
        plan = plans.construct_module_sharding_plan(
            model.sparse, PLAN, sharder=sharder, local_size=2, world_size=2, device_type="cpu"
        )
        env = torchrec.distributed.ShardingEnv(
            2, rank, dist.group.WORLD, output_dtensor=kind == "DTensor"
        )
        sharded = torchrec.distributed.DistributedModelParallel(
            model,
            env,
            torch.device("cpu"),
            torchrec.distributed.types.ShardingPlan({"sparse": plan}),
            [sharder],
        )
        state = sharded.state_dict()
        assert type(state["sparse.embedding_bags.rows.weight"]).__name__ == kind
        torch.save(state, folder / f"{kind}{rank}")
        sample = samples.run_collection(sharded.module.sparse, order=list(PLAN))
        inputs = {name: tuple(bags) for name, bags in sample.inputs.items()}
        torch.save((inputs, sample.output.detach()), folder / f"{kind}{rank}.run")
        assert features_of(sharded) == features_of(collection())
        with pytest.raises(ExportError, match="state dicts of all ranks"):
            export(sharded, folder / "refused")
    dcp.save(state, checkpoint_id=folder / "folder")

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
