"""How the gate reads a chat: by the first word of its reply, or that word's chances where they are told."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import replace
from math import exp

from ft_graph.dialects import prompts
from ft_graph.dialects.families import Family
from ft_graph.dialects.replies import ReplyReader
from ft_graph.dialects.rewrites import with_user
from ft_graph.errors import InputError, PromptTooLongError
from ft_graph.models.chat.protocol import Chat, Said
from ft_graph.passes import Message, Pass

OPENING = 8  # tokens, within which a reply has got past its markers


class ChatJudge:
    def __init__(self, chat: Chat) -> None:
        self.chat, self.has_logprobs = chat, True

    async def would_call(self, ask: Pass) -> bool:
        return bool((await self._opening(ask)).calls)

    async def first_words(self, ask: Pass, *, in_english: bool) -> dict[str, float]:
        # Joined to the user's own message, the question is often passed over for the task in that message.
        *conversation, question = ask.messages
        messages = [*conversation, Message(role="assistant", content="…"), question]
        messages = with_user(messages, prompts.ANSWER_IN_ENGLISH) if in_english else messages
        ask = replace(ask, messages=messages, longest=OPENING)
        logprobs = self.has_logprobs  # another question may find them refused while this one is out
        try:
            said = await self._opening(ask, logprobs=logprobs)
        except InputError as error:
            if not logprobs or isinstance(error, PromptTooLongError):
                raise
            said, self.has_logprobs = await self._opening(ask), False  # so that is what it refused

        word, chances = first_word(said.text), defaultdict[str, float](float)
        for top in said.likeliest:
            if top and first_word(max(top, key=top.__getitem__)) == word:
                for token, logprob in top.items():
                    chances[first_word(token)] += exp(logprob)
                return dict(chances)
        return {word: 1.0}

    async def _opening(self, ask: Pass, *, logprobs: bool = False) -> Said:
        """The greedy reply, up to its first word or call."""
        ask = replace(ask, policy=ask.policy.replace(nothinking_temperature=0))
        reader, text, likeliest = ReplyReader(Family(), None), "", list[Mapping[str, float]]()
        async with aclosing(self.chat.stream(ask, logprobs=logprobs)) as stream:
            async for said in stream:
                text += "".join(part for kind, part in reader.feed(said.text) if kind == "text")
                likeliest += said.likeliest
                if said.calls or re.search(r"\w\W", text):
                    return said._replace(text=text, likeliest=likeliest)
        return Said(text=text, likeliest=likeliest)


def first_word(text: str) -> str:
    return found[0] if (found := re.search(r"\w+", text)) else ""
