"""A model behind an OpenAI-compatible server. It needs the tokenizer here, but no weights and no torch."""

from ft_graph.backends.server.backend import ServerBackend

__all__ = ["ServerBackend"]
