"""The embedded runtime: continuous batching over transformers' own layers, on one device."""

from ft_graph.backends.embedded.backend import EmbeddedBackend

__all__ = ["EmbeddedBackend"]
