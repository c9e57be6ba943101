"""Exports the embedding tables of PyTorch, FBGEMM and TorchRec as Rowpool models."""

from .exporter import export, features_of
from .spec import ExportError, Feature, Layout, MultiProbeZch, SortedZch

__all__ = [
    "ExportError",
    "Feature",
    "Layout",
    "MultiProbeZch",
    "SortedZch",
    "export",
    "features_of",
]
