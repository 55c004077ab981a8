"""vLLM in this process, and the plugin that lets any vLLM engine serve a checkpoint."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ft_graph.backends.vllm.backend import VLLMBackend

__all__ = ["VLLMBackend"]


def __getattr__(name: str) -> Any:
    """Every vLLM process imports this package for the plugin, and should pay for no more."""
    if name != "VLLMBackend":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ft_graph.backends.vllm.backend import VLLMBackend

    return VLLMBackend
