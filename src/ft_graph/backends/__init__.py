"""Where tokens come from: one small protocol, and the runtimes behind it."""

from ft_graph.backends.base import Backend, Delta, Request

__all__ = ["Backend", "Delta", "Request"]
