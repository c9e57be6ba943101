"""A case for each operator that FBGEMM has on the CPU, at any size.

named_ops.hpp makes Rowpool's call from a case's `op`, inputs and numbers.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

import peer  # noqa: F401 (it loads the operators)

NOTHING = torch.zeros(0, dtype=torch.int32)


@dataclass(frozen=True)
class Size:
    name: str
    features: int
    batch: int
    bag: int  # The mean length; lengths are uniform up to twice that.
    history: int  # The same, of a jagged tensor.
    width: int
    ranks: int


@dataclass(frozen=True)
class OpCase:
    name: str
    op: str
    inputs: Sequence[Tensor]
    peer: Callable[[], Any]
    numbers: Sequence[int] = ()
    copies: bool = False  # Whether memcpy is its measure.
    order: Sequence[int] = ()  # Rowpool's outputs among the peer's, unless they are all of them.

    def expected(self) -> list[Tensor]:
        found = self.peer()
        parts = [found] if isinstance(found, Tensor) else list(found)
        parts = [parts[i] for i in self.order] if self.order else parts
        return [part.detach().contiguous() for part in parts if isinstance(part, Tensor)]


def _call(name: str, *arguments: Any) -> Callable[[], Any]:
    return functools.partial(getattr(torch.ops.fbgemm, name).default, *arguments)


def _backward(outputs: Any, inputs: Sequence[Tensor], gradients: Any) -> Callable[[], Any]:
    """For an operator whose backward has no name of its own."""
    return functools.partial(torch.autograd.grad, outputs, inputs, gradients, retain_graph=True)


def _lengths(count: int, mean: int) -> Tensor:
    return torch.randint(0, 2 * mean + 1, (count,), dtype=torch.int32)


def _offsets(lengths: Tensor) -> Tensor:
    return torch.ops.fbgemm.asynchronous_complete_cumsum(lengths.flatten())


def _scans(size: Size) -> Iterator[OpCase]:
    lengths = _lengths(size.features * size.batch, size.bag)
    offsets = _offsets(lengths)
    total, starts = int(offsets[-1]), offsets[:-1].clone()
    for name in ("complete_cumsum", "inclusive_cumsum", "exclusive_cumsum"):
        yield OpCase(name, name, [lengths], _call(f"asynchronous_{name}", lengths))
    name, rows = "batched_complete_cumsum", lengths.view(size.features, -1)
    yield OpCase(name, name, [rows], _call(f"asynchronous_{name}", rows))
    name = "offsets_range"
    yield OpCase(name, name, [starts], _call(name, starts, total))
    name = "lengths_range"
    yield OpCase(name, name, [lengths], _call(name, lengths, [total]))
    name, features = "segment_sum_csr", torch.arange(size.features + 1, dtype=torch.int32)
    yield OpCase(
        name, name, [features, lengths], _call(name, size.batch, features, lengths), [size.batch]
    )


def _jagged(size: Size) -> Iterator[OpCase]:
    lengths = _lengths(size.batch, size.history).long()
    offsets = _offsets(lengths)
    rows, longest = int(offsets[-1]), size.history * 3 // 2
    x, gradient = torch.randn(rows, size.width), torch.randn(rows, size.width)
    y = torch.randn(size.batch, longest, size.width)
    pad = "jagged_to_padded_dense"
    name = "jagged_2d_to_dense"
    yield OpCase(name, pad, [x, offsets], _call(name, x, offsets, longest), [0], True)
    bags = _offsets(_lengths(size.features * size.batch, size.bag).long())
    name, ids = "jagged_1d_to_dense", torch.randint(1 << 40, (int(bags[-1]),))
    yield OpCase(name, pad, [ids, bags], _call(name, ids, bags, size.bag * 3 // 2, -1), [-1], True)
    outer = _offsets(_lengths(size.batch, 2).long())
    inner = _offsets(_lengths(int(outer[-1]), size.bag).long())
    nested = torch.randn(int(inner[-1]), size.width)
    peer_call = _call(pad, nested, [outer, inner], [3, size.bag * 3 // 2], 2.0)
    yield OpCase(f"{pad}-nested", pad, [nested, outer, inner], peer_call, [2], True)
    name = "dense_to_jagged"
    for label, called in ((name, f"{name}_forward"), (f"{pad}_backward", f"{pad}_backward")):
        yield OpCase(label, name, [y, offsets], _call(called, y, [offsets], rows), copies=True)
    for op in ("add", "add_jagged_output", "mul"):
        name = f"jagged_dense_elementwise_{op}"
        yield OpCase(name, op, [x, y, offsets], _call(name, x, [offsets], y))
    name = "jagged_dense_elementwise_mul_backward"
    peer_call = _call(name, gradient, [offsets], y, x)
    yield OpCase(name, "mul_backward", [gradient, x, y, offsets], peer_call)

    name, chosen = "jagged_index_select", torch.randint(size.batch, (size.batch,))
    out_offsets = _offsets(lengths[chosen])
    out_rows = int(out_offsets[-1])
    peer_call = _call(name, x, lengths, chosen, out_rows)
    yield OpCase(name, name, [chosen, lengths, x], peer_call, copies=True, order=[1, 0])
    name, incoming = f"{name}_backward", torch.randn(out_rows, size.width)
    ends = out_offsets[1:].clone(), offsets[1:].clone()
    peer_call = _call("jagged_index_add_2d_forward", incoming, chosen, *ends, out_rows, rows)
    yield OpCase(name, name, [chosen, lengths, incoming], peer_call)


def _permutes(size: Size) -> Iterator[OpCase]:
    lengths = _lengths(size.features * size.batch, size.bag)
    total = int(lengths.sum())
    ids, weights = torch.randint(1 << 40, (total,)), torch.randn(total)
    features, bags = torch.randperm(size.features).int(), torch.randperm(len(lengths)).int()
    for op, name, permute, shaped in (
        ("permute_2d", "permute_2D_sparse_data", features, lengths.view(size.features, -1)),
        ("permute_1d", "permute_1D_sparse_data", bags, lengths),
    ):
        for suffix, extra in (("", None), ("-weighted", weights)):
            peer_call = _call(name, permute, shaped, ids, extra, total)
            yield OpCase(name + suffix, op, [permute, shaped, ids, weights], peer_call, copies=True)
    name = "invert_permute"
    yield OpCase(name, name, [bags], _call(name, bags))
    name, batches = "expand_into_jagged_permute", _lengths(size.features, size.batch)
    inputs = [features, _offsets(batches), _offsets(batches[features])]
    yield OpCase(name, name, inputs, _call(name, *inputs, int(batches.sum())))


def _bucketize(size: Size, rare_forms: bool) -> Iterator[OpCase]:
    features, ranks, rows = size.features, size.ranks, 100_003
    lengths = _lengths(features * size.batch, size.bag).long()
    total = int(lengths.sum())
    ids, weights = torch.randint(rows * 21 // 20, (total,)), torch.randn(total)
    blocks = torch.full((features,), -(-rows // ranks))
    bounds = torch.randint(rows, (features, ranks + 1)).sort().values
    bounds[:, 0], bounds[:, -1] = 0, rows
    sizes = torch.full((features,), size.batch)
    sizes[0], sizes[1] = size.batch // 2, 2 * size.batch - size.batch // 2
    forms: dict[str, dict[str, Any]] = {
        "": {},
        "-sequence": {"sequence": True},
        "-uneven": {"sequence": True, "bounds": bounds, "sizes": sizes},
    }
    if rare_forms:
        many = torch.full((features,), 3 * ranks)
        forms |= {
            "-blocks": {"sequence": True, "blocks": blocks // 3, "total": many},
            "-dealt": {"sequence": True, "blocks": blocks * 0, "total": many},
            "-uneven-dealt": {"sequence": True, "blocks": blocks * 0, "bounds": bounds},
            "-kept": {"sequence": True, "keep": True},
            "-negative": {"sequence": True, "ids": ids - rows // 2},
            "-some-kept": {"sequence": True, "keeps": torch.arange(features) % 2},
        }
    for suffix, form in forms.items():
        own_ids, own_blocks = form.get("ids", ids), form.get("blocks", blocks)
        sequence, keep = form.get("sequence", False), form.get("keep", False)
        peer_call = _call(
            "block_bucketize_sparse_features_inference",
            *(lengths, own_ids, sequence, sequence, own_blocks, ranks),
            *(weights if sequence else None, form.get("sizes"), 2 * size.batch),
            *(list(form["bounds"]) if "bounds" in form else None, sequence, keep),
            *(form.get("total"), form["keeps"].bool() if "keeps" in form else None),
        )
        optional = [form.get(key, NOTHING) for key in ("total", "bounds", "sizes", "keeps")]
        inputs = [lengths, own_ids, weights, own_blocks, *optional]
        yield OpCase(
            f"block_bucketize{suffix}", "block_bucketize", inputs, peer_call, [ranks, keep]
        )


def _reorders(size: Size) -> Iterator[OpCase]:
    requests = _offsets(_lengths(max(size.batch // 64, 3), min(size.batch, 64)) + 1)
    ads = int(requests[-1])
    for suffix, broadcast in (("", False), ("-broadcast", True)):
        numbers = [ads, size.features, broadcast]
        lengths = _lengths(size.features * (len(requests) - 1 if broadcast else ads), size.bag)
        name = "reorder_batched_ad_lengths"
        reorder = _call(name, lengths, requests, ads, broadcast)
        yield OpCase(name + suffix, "reorder_lengths", [requests, lengths], reorder, numbers, True)
        name, before, after = "reorder_batched_ad_indices", _offsets(lengths), _offsets(reorder())
        ids = torch.randint(1 << 40, (int(before[-1]),))
        peer_call = _call(name, before, ids, after, requests, ads, broadcast, int(after[-1]))
        inputs = [requests, before, ids, after]
        yield OpCase(name + suffix, "reorder_indices", inputs, peer_call, numbers, True)


def _pooled(size: Size) -> Iterator[OpCase]:
    widths = (size.width // 4 * torch.randint(1, 5, (size.features,))).long()
    permute = torch.randperm(size.features)
    numbers = [*widths.tolist(), *permute.tolist()]
    x = torch.randn(size.batch, int(widths.sum()))
    lists = _offsets(widths), permute, _offsets(widths[permute]), permute.argsort()
    name = "permute_pooled_embs"
    yield OpCase(name, "regroup", [x], _call(name, x, *lists), numbers, True)
    peer_call = _call(name, x, *lists[2:], *lists[:2])
    yield OpCase(f"{name}_backward", "regroup_backward", [x], peer_call, numbers, True)

    half = size.features // 2
    keys = [[str(k) for k in part.tolist()] for part in torch.arange(size.features).split(half)]
    groups = [[str(k) for k in part.tolist()] for part in permute.split(half)]
    inputs = [torch.randn(size.batch, int(part.sum())) for part in widths.split(half)]
    lengths = [part.tolist() for part in widths.split(half)]
    plan = torch.ops.fbgemm.kt_regroup_arguments(inputs[0], keys, lengths, groups)
    name = "permute_multi_embedding"
    yield OpCase(name, "regroup", inputs, _call(name, inputs, *plan), numbers, True)
    leaves = [each.clone().requires_grad_() for each in inputs]
    outputs = torch.ops.fbgemm.permute_multi_embedding(leaves, *plan)
    gradients = [torch.randn_like(each) for each in outputs]
    peer_call = _backward(outputs, leaves, gradients)
    yield OpCase(f"{name}_backward", "regroup_backward", gradients, peer_call, numbers, True)

    bags = torch.randint(1, size.batch // 2 + 1, (size.features,))
    numbers = [*widths.tolist(), *bags.tolist()]
    flat = torch.randn(int((widths * bags).sum()))
    chosen = torch.cat([torch.randint(count, (size.batch,)) for count in bags.tolist()])
    shapes = [size.batch] * size.features, bags.tolist(), widths.tolist()
    name = "batch_index_select_dim0"
    select = _call(name, flat, chosen, *shapes, True)
    expand = "expand_vbe_output"
    yield OpCase(name, expand, [flat, chosen], lambda: select().view_as(x), numbers, True)
    leaf = flat.clone().requires_grad_()
    peer_call = _backward(_call(name, leaf, chosen, *shapes, True)(), [leaf], x.flatten())
    yield OpCase(f"{name}_backward", f"{expand}_backward", [x, chosen], peer_call, numbers)

    host = torch.device("cpu")
    parts = [torch.randn(size.batch, x.shape[1] // size.ranks) for _ in range(size.ranks)]
    name = "merge_pooled_embeddings"
    yield OpCase(name, name, parts, _call(name, parts, size.batch, host, 1), [1], True)
    name = "sum_reduce_to_one"
    yield OpCase(name, name, parts, _call(name, parts, host))


def cases(size: Size, *, rare_forms: bool = False) -> Iterator[OpCase]:
    torch.manual_seed(1)
    yield from _scans(size)
    yield from _jagged(size)
    yield from _permutes(size)
    yield from _bucketize(size, rare_forms)
    yield from _reorders(size)
    yield from _pooled(size)
