"""Whatever changes a lookup but cannot go into a model file. It is refused unless it is ignored."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

from .spec import ExportError, Feature

# The names that quantizers give to what decodes a weight.
SCALE_NAME = re.compile(r"scal(e|ing)|zero_?p|zeros|a(bs)?max|(\b|_)zp(\b|_)", re.IGNORECASE)

_LOOKUP_METHODS = (
    "__call__",
    "_call_impl",
    "forward",
    "_forward_impl",
    "input_dist",
    "compute",
    "output_dist",
    "compute_and_output_dist",
)
# The packages whose lookups the exporter knows. PyTorch's QAT and reference bags are in others.
_KNOWN_CODE = ("torch.nn.", "torch.ao.nn.quantized.modules.", "fbgemm_gpu.", "torchrec.")


@dataclass(frozen=True)
class Change:
    """One reason why an export would differ from its source."""

    path: str  # Of the module at fault, as `ignore` names it.
    cause: str  # Follows the path in a sentence.
    remedy: str
    only_in_checkpoints: bool = False  # An export of the module itself is right.
    exported_by: Callable[[Feature], bool] = lambda _: False  # Whether a feature has the change.


def refuse(changes: Iterable[Change], ignored: Collection[str]) -> None:
    """Raises `ExportError` for the first change whose path is not ignored."""
    for each in changes:
        if each.path not in ignored:
            raise ExportError(
                f"{each.path or 'the module'} {each.cause}; {each.remedy}, or pass "
                f"ignore=[{each.path!r}] to leave that out of the model"
            )


def changed_request(path: str, sign: str) -> Change:
    """The change of a feature processor, of managed collision or of ITEP, known by `sign`."""
    return Change(
        path,
        f"changes the ids or weights of a request ({sign})",
        "export the tables alone and make the same changes to each request",
    )


def exportable_request(path: str, sign: str, exported_by: Callable[[Feature], bool]) -> Change:
    """The change of position weights or of managed collision, for features that lack it."""
    remedy = "pass features=features_of(model), which have its settings"
    return replace(changed_request(path, sign), remedy=remedy, exported_by=exported_by)


def foreign_code(
    path: str, module: Any, exported_hook: Any = None, other_methods: Iterable[str] = ()
) -> Iterator[Change]:
    """The hooks and overridden methods that a call of `module` would run."""
    for name in (*_LOOKUP_METHODS, *other_methods):
        method = getattr(module, name, None)
        source = getattr(method, "__module__", None) or ""
        bound = getattr(method, "__self__", None) is module
        if method is not None and not (bound and source.startswith(_KNOWN_CODE)):
            simulated = source.startswith("torch.ao.")
            yield Change(
                path,
                f"({type(module).__name__}) has a {name} of its own",
                "convert it to a quantized bag"
                if simulated
                else "put the rows that it computes into a plain module",
            )
    shared = torch.nn.modules.module
    for kind, hooks in {
        "forward pre-hook": module._forward_pre_hooks,
        "forward hook": module._forward_hooks,
        "global forward pre-hook": shared._global_forward_pre_hooks,
        "global forward hook": shared._global_forward_hooks,
    }.items():
        for hook in hooks.values():
            if hook is not exported_hook:
                name = getattr(hook, "__name__", type(hook).__name__)
                cause = f"has the {kind} {name}, which may change its lookups"
                yield Change(path, cause, "remove the hook")
