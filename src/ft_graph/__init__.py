"""A reasoning policy for LangGraph agents over a local model: answer fast, or think and check."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ft_graph.chat_model import ChatFT
    from ft_graph.graph import create_graph
    from ft_graph.loading import load_model
    from ft_graph.policy import Policy
    from ft_graph.tool import create_reasoning_tool

__all__ = ["ChatFT", "Policy", "create_graph", "create_reasoning_tool", "load_model"]

DEFAULT_MODEL = "Qwen/Qwen3-4B"

# Imported on first use, so that the command line's help and vLLM's plugin loader pay for none of it.
_HOMES = {
    "ChatFT": "chat_model",
    "create_reasoning_tool": "tool",
    "Policy": "policy",
    "create_graph": "graph",
    "load_model": "loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ft_graph' has no attribute {name!r}")
    return getattr(import_module(f"ft_graph.{_HOMES[name]}"), name)
