"""Real managed collision modules that hold random ids, and requests that hit and miss them."""

from collections.abc import Mapping
from typing import Any

import torch

import samples
from samples import Bags

# isort: split
import torchrec
from torchrec.modules import mc_embedding_modules as wrappers
from torchrec.modules import mc_modules
from torchrec.modules.hash_mc_modules import HashZchManagedCollisionModule

CPU = torch.device("cpu")
SLOTS = 48
GREATEST = 2**63 - 1
EDGE_IDS = [*range(-5, 6), GREATEST, GREATEST - 1, -GREATEST - 1, -GREATEST, 2**62, 2**62 - 1]


def multi_probe(buckets: int = 1, slots: int = SLOTS, **options: Any) -> Any:
    """Its windows are shorter than its buckets, unless the options say otherwise."""
    return HashZchManagedCollisionModule(slots, CPU, buckets, **{"max_probe": 7, **options}).eval()


def sorted_ids(slots: int = SLOTS, **options: Any) -> Any:
    policy = mc_modules.LFU_EvictionPolicy()
    return mc_modules.MCHManagedCollisionModule(slots, CPU, policy, 1, **options).eval()


def around_bags(
    modules: Mapping[str, Any], pooling: str = "sum", weighted: bool = False, device: Any = CPU
) -> Any:
    """Each table has one input, with the table's name."""
    configs = [
        samples.config(name, [name], pooling=pooling, rows=each.output_size())
        for name, each in modules.items()
    ]
    tables = torchrec.EmbeddingBagCollection(configs, weighted, device)
    collection = mc_modules.ManagedCollisionCollection(dict(modules), configs)
    return wrappers.ManagedCollisionEmbeddingBagCollection(tables, collection).eval()


def around_sequences(modules: Mapping[str, Any], device: Any = CPU) -> Any:
    """Each table has one input, with the table's name."""
    configs = [
        samples.sequence_config(name, [name], rows=each.output_size())
        for name, each in modules.items()
    ]
    tables = torchrec.EmbeddingCollection(configs, device)
    collection = mc_modules.ManagedCollisionCollection(dict(modules), configs)
    return wrappers.ManagedCollisionEmbeddingCollection(tables, collection).eval()


def candidates(module: Any, count: int = 200) -> torch.Tensor:
    """Ids that a module accepts: small ones, ones of 64 bits, and those at the edges."""
    size = module.input_size()
    if size and isinstance(module, HashZchManagedCollisionModule):
        return torch.cat([torch.randint(size, (count - 2,)), torch.tensor([0, size - 1])])
    small = torch.randint(-500, 1500, (count // 2,))
    wide = torch.randint(-GREATEST, GREATEST, (count - len(small) - len(EDGE_IDS),))
    return torch.cat([small, wide, torch.tensor(EDGE_IDS)])


def fill(module: Any, ids: torch.Tensor) -> None:
    """Stores some of the ids. A module that is a shard gets those of other shards too."""
    if isinstance(module, HashZchManagedCollisionModule):
        _scatter(module, ids)
    else:
        chosen = ids[torch.randperm(len(ids))[: module.output_size() * 3 // 4]]
        remapped(module.train(), chosen)
        module.eval().evict()


def _scatter(module: Any, ids: torch.Tensor) -> None:
    """Only a GPU trains this module, so identities go to random slots of their buckets.

    Some then lie outside their windows or in reserved rows. Others are copied over a neighbour, or
    to another bucket, and some slots stay empty.
    """
    slots = module._hash_zch_identities.data.view(-1)
    chosen = ids[torch.randperm(len(ids))[: 2 * module._output_segments[-1]]]
    identities, sizes, starts = module.input_mapper(chosen, module._output_global_offset_tensor)
    for identity, slot in zip(
        identities, starts + (torch.rand(len(sizes)) * sizes).long(), strict=True
    ):
        if 0 <= slot < len(slots):
            slots[slot] = identity
    slots[1::6] = slots[0::6].clone()
    slots[2::12] = slots[2::12].flip(0)
    slots[3::8] = -1


def remapped(module: Any, ids: torch.Tensor) -> torch.Tensor:
    """The rows that a module gives to ids."""
    return module({"t": torchrec.JaggedTensor(ids, lengths=torch.ones_like(ids))})["t"].values()


def raw_bags(ids: torch.Tensor) -> Bags:
    """Each has 0 to 3 ids, and there are as many bags as ids."""
    lengths = torch.arange(len(ids)) % 4
    offsets = torch.cat([torch.zeros(1).long(), lengths.cumsum(0)]).clamp(max=len(ids))
    return Bags(ids, offsets, torch.randn(len(ids)))


def filled(wrapper: Any) -> dict[str, Bags]:
    """Fills a wrapper's modules, and returns a request for it."""
    collection = wrapper._managed_collision_collection
    inputs = {}
    for table, module in collection._managed_collision_modules.items():
        ids = candidates(module)
        fill(module, ids)
        for key in collection._table_to_features[table]:
            inputs[key] = raw_bags(ids[torch.randperm(len(ids))])
    return inputs
