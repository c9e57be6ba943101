"""What a caller says about a model, and the error for what cannot be exported."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, pairwise

POOLINGS = ("sum", "mean", "max")
FORMAT_BITS = {
    "fp32": 32,
    "fp16": 16,
    "bf16": 16,
    "fp8": 8,
    "fp8_e4m3": 8,
    "int8": 8,
    "int4": 4,
    "int2": 2,
}
_SURROGATE = re.compile("[\ud800-\udfff]")  # UTF-8 has none, so no file could hold the name.


class ExportError(ValueError):
    """The source cannot be exported as it is described. No file has been changed."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


@dataclass(frozen=True)
class MultiProbeZch:
    """The settings of a `HashZchManagedCollisionModule`, which its state dict lacks."""

    path: str  # Of the module, with which the keys of its entries start.
    output_segments: tuple[int, ...]  # The first row of each bucket, and then the number of rows.
    max_probe: int = 128
    input_hash_size: int = 0
    divides_ids: bool = False  # Its `inference_dispatch_div_train_world_size`.
    percent_reserved_slots: float | None = None  # None if its `opt_in_prob` is -1.
    disable_fallback: bool = False
    no_bag: bool = False

    def __post_init__(self) -> None:
        _check_name(self.path)
        edges = self.output_segments
        integers = isinstance(edges, tuple) and all(type(each) is int for each in edges)
        if not (integers and len(edges) > 1 and all(a < b for a, b in pairwise(edges))):
            raise ExportError(f"output_segments is {edges!r}; expected a tuple of ascending rows")
        _check_number("max_probe", self.max_probe, 1, 2**63 - 1)
        _check_number("input_hash_size", self.input_hash_size, 0, 2**64)


@dataclass(frozen=True)
class SortedZch:
    """The settings of an `MCHManagedCollisionModule`, which its state dict lacks."""

    path: str  # Of the module, with which the keys of its entries start.
    input_hash_size: int = 2**63 - 1  # Decides which shard an id goes to.

    def __post_init__(self) -> None:
        _check_name(self.path)
        _check_number("input_hash_size", self.input_hash_size, 0, 2**64)


@dataclass(frozen=True)
class Feature:
    """One output of a model: a table, and how its bags are pooled. See `rowpool::feature`."""

    name: str
    table: str
    pooling: str = "sum"
    weighting: str = "scale"  # What per-sample weights do, if a request has any.
    padding_index: int | None = None
    input: str | None = None  # Names the bags that it reads, if `name` does not.
    max_norm: float | None = None  # As a bag's. It is applied to the table's rows, not recorded.
    norm_type: float = 2.0
    sequence: bool = False  # Its module gives a row for each id, as `sequence_lookup` does.
    position_weights: str | None = None  # Their key in the state dict, and their name in the file.
    managed_collision: MultiProbeZch | SortedZch | None = None  # It becomes the table's keys.

    def __post_init__(self) -> None:
        with about(f"feature {self.name!r}"):
            for text in (self.name, self.table, self.input or self.name):
                _check_name(text)
            check_choice("pooling", self.pooling, POOLINGS)
            check_choice("weighting", self.weighting, ("scale", "normalize", "ignore"))
            if self.weighting == "normalize" and self.pooling != "mean":
                raise ExportError(f"it normalizes weights with {self.pooling}; expected mean")
            if self.padding_index is not None:
                _check_number("padding_index", self.padding_index, -(2**63), 2**63 - 1)
            if self.max_norm is not None:
                norm = (self.max_norm, self.norm_type)
                numbers = all(isinstance(each, int | float) for each in norm)
                if not (numbers and self.max_norm >= 0 and self.norm_type > 0):
                    raise ExportError(f"max_norm and norm_type are {norm}; expected positive ones")
            if type(self.sequence) is not bool:
                raise ExportError(f"sequence is {self.sequence!r}; expected True or False")
            if self.sequence and self.pooling != "sum":
                raise ExportError(f"it is a sequence with the pooling {self.pooling}; expected sum")
            self._check_position_weights()
            self._check_managed_collision()

    def _check_position_weights(self) -> None:
        if self.position_weights is None:
            return
        _check_name(self.position_weights)
        if self.sequence or self.pooling == "max" or self.weighting != "scale":
            raise ExportError("position weights need a sum or a mean, with the weighting 'scale'")

    def _check_managed_collision(self) -> None:
        if not isinstance(self.managed_collision, MultiProbeZch | SortedZch | None):
            raise ExportError(
                f"managed_collision is {self.managed_collision!r}; expected a MultiProbeZch or a "
                f"SortedZch"
            )


@dataclass(frozen=True)
class Layout:
    """How to read rows that a state dict holds as bare bytes. See `rowpool::row_layout`."""

    format: str | None = None
    width: int | None = None
    scales: str = "front"  # Where an integer row that holds its own scale and bias keeps them,
    scale_type: str = "fp16"  # and their type.
    exponent_bits: int = 4  # For fp8.
    exponent_bias: int = 7

    def __post_init__(self) -> None:
        if self.format is not None:
            check_choice("format", self.format, FORMAT_BITS)
        if self.width is not None:
            _check_number("width", self.width, 1, 2**31 - 1)
        check_choice("scales", self.scales, ("front", "back"))
        check_choice("scale_type", self.scale_type, ("fp16", "fp32"))
        _check_number("exponent_bits", self.exponent_bits, 1, 6)
        _check_number("exponent_bias", self.exponent_bias, 0, 120)


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Puts the table, feature or file at fault in front of an error's message."""
    try:
        yield
    except ExportError as error:
        raise ExportError(f"{subject}: {error}") from error.__cause__


def printable(text: str) -> str:
    """Escapes control characters, with which a name could forge a log's lines."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def listed(names: Iterable[str]) -> str:
    """Names for a message, cut short if there are many."""
    quoted = [repr(name) for name in islice(names, 21)]
    return ", ".join(quoted[:20]) + (" and more" if len(quoted) > 20 else "") or "none"


def check_choice(what: str, value: object, choices: Iterable[str]) -> None:
    """Refuses a value that is not among the choices."""
    if value not in tuple(choices):
        raise ExportError(f"{what} is {value!r}; expected one of {listed(choices)}")


def _check_name(text: object) -> None:
    if not isinstance(text, str) or not text or _SURROGATE.search(text):
        raise ExportError(f"it has the name {text!r}; expected some text")


def _check_number(what: str, value: object, least: int, most: int) -> None:
    if type(value) is not int or not least <= value <= most:
        raise ExportError(f"{what} is {value!r}; expected an integer from {least} to {most}")
