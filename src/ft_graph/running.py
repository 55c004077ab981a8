"""Runs coroutine nodes under LangGraph, for sync and async callers alike."""

from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import Any, cast

from langchain_core.runnables import Runnable
from langgraph._internal._runnable import RunnableCallable
from langgraph.config import get_config
from langgraph.graph import MessagesState
from langgraph.graph.message import push_message
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import get_runtime

from ft_graph.batching import batch_together
from ft_graph.blocking import abandonable, blocking
from ft_graph.nodes.turn import Setup, Turn
from ft_graph.policy import Policy
from ft_graph.relay import in_own_task
from ft_graph.state import State, Update


def as_node(
    node: Callable[[State, Turn], Awaitable[Update]], setup: Setup, open_turn: Callable[..., Turn]
) -> Runnable[State, Update]:
    async def run(state: State) -> Update:
        runtime = get_runtime(Policy)
        # The v3 event protocol drops pushed chunks and then skips their message, so there it is sent whole.
        whole = get_config()["configurable"].get("__pregel_stream_messages_v2")
        push = (lambda chunk: None) if whole else partial(push_message, state_key=None)
        return await node(state, open_turn(setup, state, runtime.context, runtime.stream_writer, push))

    return RunnableCallable(blocking(run), run, name=node.__name__, trace=False)


def as_edge(choose: Callable[[State], Any]) -> Runnable[State, Any]:
    """Spares an async run the trip to a thread that LangGraph makes for a plain function."""

    async def achoose(state: State) -> Any:
        return choose(state)

    return RunnableCallable(choose, achoose, name=choose.__name__, trace=False)


class ReasoningGraph(CompiledStateGraph[State, Any, Any, MessagesState]):
    """A compiled graph whose runs stop decoding when they are closed, cancelled or interrupted."""

    @classmethod
    def of(cls, compiled: CompiledStateGraph[Any, Any, Any, Any]) -> "ReasoningGraph":
        compiled.__class__ = cls  # `StateGraph.compile` takes no class to build
        return cast(ReasoningGraph, compiled)

    def stream(self, *args: Any, **kwargs: Any) -> Iterator[Any]:
        chunks = cast(Generator[Any], super().stream(*args, **kwargs))
        with closing(chunks), abandonable() as call:
            yield from iter(lambda: call(lambda: next(chunks, chunks)), chunks)

    def astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        return in_own_task(super().astream(*args, **kwargs))

    def batch(self, *args: Any, **kwargs: Any) -> list[Any]:
        return batch_together(super().batch, *args, **kwargs)
