"""Runs a blocking batch so that its inputs are decoded together."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_config_list

from ft_graph.blocking import abandonable

T = TypeVar("T")

CONCURRENCY = 64


def batch_together(
    batch: Callable[..., list[T]],
    inputs: list[Any],
    config: RunnableConfig | Sequence[RunnableConfig] | None = None,
    **kwargs: Any,
) -> list[T]:
    """Calls a runnable's `batch`. LangChain would size its pool by the CPU count, and starve the model's."""
    configs = [{"max_concurrency": CONCURRENCY, **each} for each in get_config_list(config, len(inputs))]
    with abandonable() as call:
        return call(partial(batch, inputs, configs, **kwargs))
