"""Runs the graph's own nodes and edge functions without LangGraph, whose cost would dwarf a replayed turn."""

import asyncio
from collections.abc import Sequence
from itertools import count
from typing import Any, cast

from langchain_core.messages import BaseMessage

from ft_graph.nodes.diagram import DIAGRAM, FIRST, LAST, Node
from ft_graph.nodes.state import State
from ft_graph.nodes.turn import Setup, Turn

_turns = count()


class _SilentTurn(Turn):
    def say(self, block: dict[str, Any]) -> None:
        """Nobody reads the stream."""


def silent_turn(setup: Setup, history: Sequence[BaseMessage]) -> Turn:
    return _SilentTurn(setup, setup.policy, history, f"replay-{next(_turns)}", _ignore, _ignore)


async def walk(turn: Turn, state: dict[str, Any]) -> None:
    """Takes `state` as far as `respond`. If a node raises, it holds what the others came to."""

    async def run(node: Node) -> None:
        state.update(await node(cast(State, state), turn))

    step = [FIRST]
    while step != [LAST]:
        if len(step) == 1:  # a task would cost a trip through the event loop
            await run(step[0])
        else:
            for error in filter(None, await asyncio.gather(*map(run, step), return_exceptions=True)):
                raise error
        step = list(dict.fromkeys(each for node in step for each in DIAGRAM[node].follow(cast(State, state))))


def _ignore(_: object) -> None:
    pass
