"""The training-free router: the model's own judgement, in one token, of whether a turn needs working out."""

import asyncio
from math import log
from statistics import fmean, median
from typing import Protocol

from ft_graph._support.blocking import Once
from ft_graph.dialects import prompts
from ft_graph.dialects.schemas import offered_tools
from ft_graph.passes import Message, Pass
from ft_graph.policy import Policy

PLAIN_ANSWER = 0.8  # the chance of yes and no together, below which the model is asked again
LEAST_EXAMPLES = 3  # of each kind, to which it says yes or no
DOUBT = 0.6  # how far from the easy examples toward the hard ones a turn may lie, and still be answered fast


class Judge(Protocol):
    """A look at how a model's NoThinking reply would begin."""

    async def would_call(self, ask: Pass) -> bool:
        """Whether it would call a tool without hesitating."""

    async def first_words(self, ask: Pass, *, in_english: bool) -> dict[str, float]:
        """The chances of the likeliest ones."""


class Gate:
    """Models differ in how readily they say yes, so each is first shown a few turns of both kinds."""

    def __init__(self, judge: Judge) -> None:
        self._judge, self._scale = judge, Once(self._find_scale)

    async def score(self, ask: Pass) -> float | None:
        """Easy turns lie near −1 and hard ones near 1. None if the model cannot tell them apart."""
        if offered_tools(ask.policy) and (
            ask.policy.tool_choice != "auto" or await self._judge.would_call(ask)
        ):
            return -1.0
        if not (scale := await self._scale.get()) or (odds := await self._odds(ask)) is None:
            return None
        easy, hard = scale
        return 2 * ((odds - easy) / (hard - easy) - DOUBT)

    async def _find_scale(self) -> tuple[float, float] | None:
        """The mean judgement of the easy examples and of the hard ones, if it tells the two apart."""

        async def judged(texts: tuple[str, ...]) -> list[float]:
            asks = (Pass([Message(role="user", content=text)], "nothinking", Policy()) for text in texts)
            return [odds for odds in await asyncio.gather(*map(self._odds, asks)) if odds is not None]

        easy, hard = await asyncio.gather(judged(prompts.EASY_TURNS), judged(prompts.HARD_TURNS))
        if min(len(easy), len(hard)) < LEAST_EXAMPLES or min(hard) <= median(easy):
            return None
        # Ties are no fault: where no chances are told, there are only two judgements.
        out_of_order = fmean(one > other for one in easy for other in hard)
        return (fmean(easy), fmean(hard)) if out_of_order <= 0.1 else None

    async def _odds(self, ask: Pass) -> float | None:
        """log p(yes) − log p(no). It is asked after the conversation, which the answer then finds cached."""
        messages = [*ask.messages, Message(role="user", content=prompts.GATE)]
        asked = Pass(messages, "nothinking", ask.policy.replace(task="auto", response_schema=None))
        for in_english in (False, True):
            words = await self._judge.first_words(asked, in_english=in_english)
            yes, no = (sum(p for word, p in words.items() if word.lower() == each) for each in ("yes", "no"))
            if yes + no >= PLAIN_ANSWER:
                break
        if not (yes or no):
            return None
        unlisted = min(*words.values(), 0.01)
        return log((yes or unlisted) / (no or unlisted))
