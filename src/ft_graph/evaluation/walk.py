"""Runs the graph's own nodes and edge functions without LangGraph, whose cost would dwarf a replayed turn."""

import asyncio
from itertools import count
from typing import Any, cast

from langchain_core.messages import HumanMessage

from ft_graph.nodes.consistency_check import after_check, consistency_check
from ft_graph.nodes.fast_answer import fast_answer
from ft_graph.nodes.gain_router import after_router, gain_router
from ft_graph.nodes.nothinking import nothinking
from ft_graph.nodes.second_thinking import second_thinking
from ft_graph.nodes.thinking import thinking
from ft_graph.nodes.turn import Setup, Turn
from ft_graph.state import State

_BRANCHES = {node.__name__: node for node in (fast_answer, thinking, nothinking)}
_turns = count()


class _SilentTurn(Turn):
    def say(self, block: dict[str, Any]) -> None:
        """Nobody reads the stream."""


async def walk(setup: Setup, question: HumanMessage, state: dict[str, Any]) -> None:
    """Takes `state` as far as `respond`. If a node raises, it holds what the others came to."""
    turn = _SilentTurn(setup, setup.policy, [question], f"replay-{next(_turns)}", _ignore, _ignore)

    async def step(node: Any) -> None:
        state.update(await node(state, turn))

    await step(gain_router)
    match [step(_BRANCHES[name]) for name in after_router(cast(State, state))]:
        case [branch]:
            await branch
        case branches:
            for error in filter(None, await asyncio.gather(*branches, return_exceptions=True)):
                raise error
    await step(consistency_check)
    if after_check(cast(State, state)) == "second_thinking":
        await step(second_thinking)


def _ignore(_: object) -> None:
    pass
