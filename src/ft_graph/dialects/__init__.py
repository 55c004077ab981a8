"""How a model family opens and closes thinking and writes tool calls, told from its chat template."""

from ft_graph.dialects.dialect import Dialect

__all__ = ["Dialect"]
