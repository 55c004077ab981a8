"""Plays turns through the graph: live, to record them, and then on a clock that counts decoding steps."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from langchain_core.messages import AIMessage

from ft_graph import Policy, create_graph
from ft_graph.evaluation.clock import run_virtually, steps_since
from ft_graph.evaluation.intervals import paired
from ft_graph.evaluation.replay import NotRecordedError

POLICY = Policy(seed=0, thinking_budget=4096)


class Recorder:
    """A recorded model that generates what it lacks."""

    def __init__(self, model):
        self.model, self.name, self.capabilities = model, model.name, model.capabilities
        self.score = model.record_score

    async def generate(self, ask, listen):
        await self.model.record(ask)
        return await self.model.generate(ask, listen)


class Played(NamedTuple):
    reply: AIMessage
    tokens: int
    steps: int
    """Until the reply is whole."""

    @property
    def details(self):
        return self.reply.response_metadata["ft_graph"]


async def conversation(model, turn):
    if not (earlier := turn.follows):
        return turn.messages
    said = (await play(model, earlier, "fast")).reply.text
    return [*earlier.messages, ("assistant", said), *turn.messages]


async def play(model, turn, strategy, router=None, **settings):
    messages, graph = await conversation(model, turn), create_graph(model, policy=POLICY, router=router)
    start = asyncio.get_running_loop().time()
    context = {"strategy": strategy, "tool_schemas": turn.tools, **settings}
    reply = (await graph.ainvoke({"messages": messages}, context=context))["messages"][-1]
    return Played(reply, reply.usage_metadata["output_tokens"], steps_since(start))


async def check(model, turn):
    """JointThinking's verdict alone, with no second thinking."""
    graph = create_graph(model, policy=POLICY.replace(strategy="joint"))
    events = graph.astream(
        {"messages": turn.messages}, stream_mode="custom", interrupt_before=["second_thinking"]
    )
    verdicts = [event["verdict"] async for event in events if event["type"] == "verdict"]
    return verdicts[0] if verdicts[0] != "unchecked" else None


async def record(model, jobs, concurrency):
    """A job is a function such as `play`, and its arguments. What is on record is not generated again."""
    recorder, waiting = Recorder(model), iter(jobs)

    async def work():
        for how, *arguments in waiting:
            await how(recorder, *arguments)

    await asyncio.gather(*(work() for _ in range(concurrency)))


def replayed(model, turns, how, *arguments):
    """Each turn's result, or None where it is not on record."""

    def result(turn):
        with suppress(NotRecordedError):
            return run_virtually(how(model, turn, *arguments))

    return list(map(result, turns))


def on_record(replays):
    """How many turns come before the first that a replay lacks. Those that end sooner are no fair sample."""
    return min(([*results, None].index(None) for results in replays), default=0)


def recorded(model, turns, how, *arguments):
    """Each turn's result. All must be on record."""
    return [run_virtually(how(model, turn, *arguments)) for turn in turns]


def measured(model, turns, how, *arguments, concurrency):
    """Each turn's result. A live model first generates what is not on record."""
    if model.live:
        asyncio.run(record(model, [(how, turn, *arguments) for turn in turns], concurrency))
    return recorded(model, turns, how, *arguments)


def difference(ours, theirs):
    value, low, high = (100 * each for each in paired(ours, theirs))
    return f"{value:+.1f} ({low:+.1f} to {high:+.1f})"
