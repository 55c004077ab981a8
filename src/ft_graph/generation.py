"""One pass on a live backend: the reasoning, then the answer, each a request that continues the last."""

import zlib
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace
from itertools import accumulate
from string import ascii_uppercase
from typing import Any, Literal

from ft_graph import prompts
from ft_graph.answers import extract_answer
from ft_graph.backends import Backend, Request
from ft_graph.budgets import BARE_ANSWER, FORCED_ANSWER, Budgets
from ft_graph.dialects import Dialect
from ft_graph.dialects.tool_calls import CALL, END_CALL, Calls, offered_tools, read_calls, required_call
from ft_graph.passes import Draft, Listener, Pass, Piece
from ft_graph.splitter import Splitter, Trimmer

BARE_ANSWERS = {"math": {"type": "number"}, "choice": {"enum": [*ascii_uppercase]}}


class Generation:
    def __init__(
        self,
        ask: Pass,
        prompt: list[int],
        budgets: Budgets,
        dialect: Dialect,
        backend: Backend,
        listen: Listener,
    ) -> None:
        self.ask, self.policy, self.budgets = ask, ask.policy, budgets
        self.dialect, self.backend, self.listen = dialect, backend, listen
        self.tools, self.required_call = offered_tools(ask.policy), required_call(ask.policy)
        self.request = first_request(ask, prompt)
        self.input_tokens = len(prompt)
        self.written = {"reasoning": Trimmer(), "text": Trimmer()}
        self.calls = Calls([], [], "")
        self.generated, self.sampled = "", list[int]()  # by the last request, and not yet in the prompt
        self.reached_budget = False

    async def run(self) -> Draft:
        cut_off = self.ask.mode == "thinking" and await self.think()
        if not self.called:
            await self.answer()
        return Draft(
            reasoning=self.written["reasoning"].text,
            text=self.written["text"].text,
            tool_calls=self.calls.valid,
            invalid_tool_calls=self.calls.invalid,
            finish_reason="length" if self.reached_budget else "tool_calls" if self.calls.valid else "stop",
            cut_off=cut_off,
            input_tokens=self.input_tokens,
        )

    async def think(self) -> bool:
        """Reasons until the closing marker, the model's end or the budget. True if it was the budget."""
        self.write("reasoning", self.dialect.opening(self.ask))
        stop = ("</think>",) if self.dialect.thinks else ()
        cut_off = await self.decode("reasoning", max_tokens=self.budgets.thinking, stop=stop)
        ends_in_a_call = not cut_off and self.generated.rstrip().endswith(END_CALL)
        if ends_in_a_call and self.tools and not self.required_call:
            self.calls = read_calls(self.generated[last_calls(self.generated) :], self.tools)
        elif self.wants_a_box and not self.dialect.thinks and not self.tools:
            # The working is done and only the box is missing, so no second turn is asked for.
            self.append("\n\n")
            self.budgets = self.budgets._replace(answer=0)
        else:
            self.append(self.dialect.closing(self.ask, self.generated))
        return cut_off

    async def answer(self) -> None:
        if self.required_call:
            self.append(f"{CALL}\n")
            self.reached_budget = await self.decode_answer(hidden, schema=self.required_call)
            self.calls = read_calls(CALL + self.generated, self.tools)
        elif self.policy.response_schema is not None:
            await self.answer_in_json(self.policy.response_schema)
        else:
            if self.budgets.answer:
                await self.answer_freely()
            if not self.called:
                await self.force_missing_answer()

    async def answer_freely(self) -> None:
        splitter = Splitter([CALL] if self.tools else [])
        self.reached_budget = await self.decode_answer(splitter.feed, stop=self.policy.stop)
        self.calls = read_calls(splitter.rest, self.tools)
        self.write("text", splitter.flush() + self.calls.text)

    async def answer_in_json(self, schema: dict[str, Any]) -> None:
        if self.tools:  # the schema would forbid a call, so the model is first left free to make one
            self.reached_budget = await self.decode_answer(hidden)
            self.calls = read_calls(self.generated, self.tools)
        if not self.called:
            self.reached_budget = await self.decode_answer(schema=schema, stop=self.policy.stop)

    async def force_missing_answer(self) -> None:
        """Starts the model's sentence for it, where the task needs a box or the reply would be empty."""
        text = self.written["text"].text
        if self.wants_a_box and extract_answer(text) is None:
            lead = ("\n\n" if text else "") + prompts.FINAL_ANSWER
            self.write("text", lead + await self.fill_box(lead))
        elif not text:
            self.generated, self.sampled = "", []
            self.append(prompts.ANY_ANSWER)
            self.reached_budget = await self.decode_forced(stop=self.policy.stop)
            if not self.written["text"].text:
                self.write("text", prompts.ANY_ANSWER)

    async def fill_box(self, lead: str) -> str:
        """What follows `lead` up to the closing brace. A box that holds no answer is asked for again."""
        self.append(lead)
        ran_on = await self.decode_forced(hidden, stop=("\n", *self.policy.stop))
        may_be_cut = ran_on or self.policy.stop  # closing it then would make an answer of half a value
        if extract_answer(lead + (self.generated if may_be_cut else close_box(self.generated))) is None:
            self.append(f"\n\n{prompts.FINAL_ANSWER}")  # the first, a calculation as a rule, stays as working
            await self.decode_forced(hidden, max_tokens=BARE_ANSWER, schema=BARE_ANSWERS[self.policy.task])
            return close_box(self.generated.strip('" \n'))
        return close_box(self.generated)

    @property
    def called(self) -> bool:
        return bool(self.calls.valid or self.calls.invalid)

    @property
    def wants_a_box(self) -> bool:
        return self.policy.task in ("math", "choice") and self.policy.response_schema is None

    async def decode_answer(self, show: Callable[[str], str] = str, **settings: Any) -> bool:
        return await self.decode("text", show, max_tokens=self.budgets.answer, **settings)

    async def decode_forced(self, show: Callable[[str], str] = str, **settings: Any) -> bool:
        greedy = {"max_tokens": FORCED_ANSWER, "min_tokens": 1, "temperature": 0.0}
        return await self.decode("text", show, **greedy | settings)

    async def decode(
        self, kind: Literal["reasoning", "text"], show: Callable[[str], str] = str, **settings: Any
    ) -> bool:
        """Continues the prompt, writing what `show` lets through. True if it reached `max_tokens`."""
        texts, self.sampled, finish = [], [], None
        async with aclosing(self.backend.generate(replace(self.request, **settings))) as deltas:
            async for delta in deltas:
                texts.append(delta.text)
                self.sampled += delta.ids
                finish = delta.finish
                self.write(kind, show(delta.text), delta.tokens)
        self.generated = "".join(texts)
        return finish == "length"

    def write(self, kind: Literal["reasoning", "text"], text: str, tokens: int = 0) -> None:
        if (text := self.written[kind].feed(text)) or tokens:
            self.listen(Piece(kind, text, tokens))

    def append(self, text: str) -> None:
        """Moves what was last generated into the prompt, followed by `text`."""
        added = self.dialect.vocabulary.respell(self.generated, self.sampled, then=text)
        self.request = replace(self.request, prompt=self.request.prompt + added)
        self.generated, self.sampled = "", []


def first_request(ask: Pass, prompt: list[int]) -> Request:
    policy = ask.policy
    temperature, top_p = {
        "thinking": (policy.thinking_temperature, policy.thinking_top_p),
        "nothinking": (policy.nothinking_temperature, policy.nothinking_top_p),
        "codebook": (0.0, 1.0),
    }[ask.mode]
    seed = policy.seed
    if seed is not None:  # the prompt is part of it, or every question would be sampled with the same luck
        seed = zlib.crc32(f"{seed} {ask.mode} {ask.sample} {prompt}".encode())
    return Request(
        prompt,
        max_tokens=0,
        temperature=temperature,
        top_p=top_p,
        seed=seed,
        codebook=ask.mode == "codebook",
        affinity=affinity_of(ask),
    )


def affinity_of(ask: Pass) -> str:
    question = next((each["content"] for each in ask.messages if each["role"] == "user"), "")
    return f"{zlib.crc32(question.encode()):08x}"


def hidden(text: str) -> str:
    return ""


def last_calls(reasoning: str) -> int:
    """Where the unbroken run of calls that ends the reasoning starts. Earlier calls were only considered."""
    start = max(reasoning.rfind(CALL), 0)
    while reasoning[:start].rstrip().endswith(END_CALL):
        start = max(reasoning.rfind(CALL, 0, start), 0)
    return start


def close_box(text: str) -> str:
    """The continuation of an opened box, up to the brace that closes it, which is added if it is missing."""
    depths = [0, *accumulate((character == "{") - (character == "}") for character in text)]
    return text[: depths.index(-1)] if -1 in depths else text.rstrip() + "}" * (depths[-1] + 1)
