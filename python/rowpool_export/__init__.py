"""Exports the embedding tables of PyTorch, FBGEMM and TorchRec as Rowpool models."""

from .exporter import export, features_of
from .spec import ExportError, Feature, Layout

__all__ = ["ExportError", "Feature", "Layout", "export", "features_of"]
