"""Runs coroutine nodes under LangGraph, for sync and async callers alike.

All that leans on LangGraph's private parts is here: `V3_EVENTS` and `ReasoningGraph.of`.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import Any, cast

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.config import get_config
from langgraph.graph import MessagesState
from langgraph.graph.message import push_message
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import get_runtime

from ft_graph._support.blocking import abandonable, blocking
from ft_graph.graph.batching import Batches
from ft_graph.nodes.diagram import Node
from ft_graph.nodes.state import State, Update
from ft_graph.nodes.turn import Setup, Turn
from ft_graph.policy import Policy
from ft_graph.relay import in_own_task

V3_EVENTS = "__pregel_stream_messages_v2"  # set in `configurable` under `stream_events(version="v3")`
TASKS = 16  # room for a turn's branches, and the checkpoints that are saved beside them


class Step[T](Runnable[State, T]):
    """A function and its async twin. `RunnableLambda` would add a run of its own to every trace."""

    def __init__(self, name: str, run: Callable[[State], T], arun: Callable[[State], Awaitable[T]]) -> None:
        self.name, self.run, self.arun = name, run, arun

    def invoke(self, input: State, config: RunnableConfig | None = None, **kwargs: Any) -> T:
        return self.run(input)

    async def ainvoke(self, input: State, config: RunnableConfig | None = None, **kwargs: Any) -> T:
        return await self.arun(input)


def as_node(node: Node, setup: Setup, open_turn: Callable[..., Turn]) -> Runnable[State, Update]:
    async def run(state: State) -> Update:
        runtime = get_runtime(Policy)
        # The v3 event protocol drops pushed chunks and then skips their message, so there it is sent whole.
        whole = get_config()["configurable"].get(V3_EVENTS)
        push = (lambda chunk: None) if whole else partial(push_message, state_key=None)
        return await node(state, open_turn(setup, state, runtime.context, runtime.stream_writer, push))

    return Step(node.__name__, blocking(run), run)


def as_edge(choose: Callable[[State], Any]) -> Runnable[State, Any]:
    """Spares an async run the trip to a thread that LangGraph makes for a plain function."""

    async def achoose(state: State) -> Any:
        return choose(state)

    return Step(choose.__name__, choose, achoose)


class ReasoningGraph(Batches, CompiledStateGraph[State, Any, Any, MessagesState]):
    """A compiled graph whose runs stop decoding when they are closed, cancelled or interrupted."""

    @classmethod
    def of(cls, compiled: CompiledStateGraph[Any, Any, Any, Any]) -> ReasoningGraph:
        graph = object.__new__(cls)  # `StateGraph.compile` takes no class to build
        vars(graph).update(vars(compiled))
        return graph

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:
        chunks = cast(Generator[Any], super().stream(input, of_one_turn(config), **kwargs))
        with closing(chunks), abandonable() as start:
            yield from iter(lambda: start(lambda: next(chunks, chunks)).result(), chunks)

    def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Any]:
        return in_own_task(super().astream(input, of_one_turn(config), **kwargs))


def of_one_turn(config: RunnableConfig | None) -> RunnableConfig:
    """A caller's `max_concurrency` counts turns. LangGraph would hold a turn's branches to it as well."""
    return {**(config or {}), "max_concurrency": TASKS}
