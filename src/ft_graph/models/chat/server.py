"""A model behind `/v1/chat/completions`. The server has the tokenizer and the template."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import cache, partial
from typing import Any, NamedTuple

from pydantic import field_validator

from ft_graph._support.blocking import blocking
from ft_graph.backends.bridge import relay
from ft_graph.backends.external import LIKELIEST
from ft_graph.backends.server.connection import CHAT, Connection
from ft_graph.backends.server.link import Link
from ft_graph.backends.server.options import Settings
from ft_graph.backends.server.replies import Card, Unfinished
from ft_graph.dialects.families import Family
from ft_graph.dialects.replies import ReplyReader
from ft_graph.dialects.rewrites import one_system
from ft_graph.dialects.wire import Json, constraints, written
from ft_graph.errors import ModelError
from ft_graph.models.chat.chunks import Chunk
from ft_graph.models.chat.kinds import KINDS, Kind
from ft_graph.models.chat.protocol import Said
from ft_graph.models.sampling import affinity_of, sampling_of
from ft_graph.passes import Message, Mode, Pass
from ft_graph.policy import Policy

TRIAL: list[Message] = [
    {"role": "user", "content": "Mia has 17 pens. Mia gets 26 more. How many pens does Mia have?"}
]
ENDS = ("stop", "length", "tool_calls", "content_filter")


class Options(Settings):
    server_kind: Kind | None = None
    """A name in `KINDS`, or a kind's fields. Given one, the server is not asked for its models."""

    @field_validator("server_kind", mode="before")
    @classmethod
    def _by_name(cls, kind: object) -> object:
        if isinstance(kind, str) and kind not in KINDS:
            raise ValueError(f"it is one of {', '.join(KINDS)}, or a dictionary with `on` and `off`")
        return KINDS[kind] if isinstance(kind, str) else kind


class Served(NamedTuple):
    connection: Connection
    model: str
    kind: Kind
    window: int | None

    async def stream(self, ask: Pass, *, logprobs: bool = False) -> AsyncGenerator[Said]:
        produce = partial(self._converse, self._body(ask, logprobs), affinity_of(ask))
        async with aclosing(relay(produce, list[Said])) as piles:
            async for pile in piles:
                for said in pile:
                    yield said

    def _body(self, ask: Pass, logprobs: bool) -> Json:
        kind, policy, thinks = self.kind, ask.policy, ask.mode == "thinking"
        messages = list(written(one_system(ask.messages), kind.reasoning))
        body: Json = {"model": self.model, "messages": messages, **constraints(policy)}
        body |= {"stream": True, "stream_options": {"include_usage": True}}
        body |= sampling_of(ask, messages) if kind.samples else {}
        body |= {"logprobs": True, "top_logprobs": LIKELIEST} if logprobs else {}
        # A default budget may not fit the window, which a server would refuse. The pass keeps to that itself.
        budgets = [ask.answer_budget, *([policy.thinking_budget] if thinks else [])]
        if all(budgets):
            body[kind.max_tokens] = sum(filter(None, budgets))
        return body | (kind.on if thinks else kind.off)

    async def _converse(self, body: Json, affinity: str, emit: Callable[[Said], None]) -> None:
        begun, finish = False, None

        def receive(event: object) -> None:
            nonlocal begun, finish
            said = Chunk.model_validate(event).read()
            begun, finish = begun or bool(said.reasoning or said.text or said.calls), said.finish or finish
            emit(said)

        async def attempt() -> None:
            await self.connection.stream(body, affinity, receive)
            if finish not in ENDS:
                raise Unfinished(f"its stream ended before the reply did (finish_reason {finish!r})")

        await self.connection.retry(attempt, begun=lambda: begun)

    async def thinks(self, mode: Mode) -> bool:
        """Whether its reply to a small problem opens with reasoning, shown or only counted."""
        reader, answered = ReplyReader(Family(), None), False
        async with aclosing(self.stream(Pass(TRIAL, mode, Policy(seed=0, answer_budget=8)))) as stream:
            async for said in stream:
                parts = [("reasoning", said.reasoning), *([] if answered else reader.feed(said.text))]
                kinds = {kind for kind, text in parts if text.strip()}
                if "reasoning" in kinds or (said.usage and said.usage["output_token_details"]["reasoning"]):
                    return True
                answered = answered or "text" in kinds
        return False


class ChatServer:
    def __init__(self, name: str, **options: Any) -> None:
        self.options = Options.read(options)
        self._served = _served(name, self.options)

    async def stream(self, ask: Pass, *, logprobs: bool = False) -> AsyncGenerator[Said]:
        served = await self._served.aget()
        with self._served.watching(served):
            async with aclosing(served.stream(ask, logprobs=logprobs)) as stream:
                async for said in stream:
                    yield said

    async def context_window(self) -> int | None:
        return self.options.context_window or (await self._served.aget()).window

    def close(self) -> None:
        self._served.close()


@cache
def _served(name: str, options: Options) -> Link[Served]:
    return Link.per_process(partial(blocking(connect), options.served_name or name, options))


async def connect(name: str, options: Options) -> Served:
    """Finds what kind of server it is, and proves that its switch does something."""
    connection = await asyncio.to_thread(Connection, options, CHAT)
    cards = [] if options.server_kind else await connection.retry(connection.models)
    # Its name for the model may be longer than ours, as `qwen3:latest` is. A wrong one, it refuses itself.
    card = min(cards, key=lambda each: each.id != name, default=Card(id=name))
    kind = options.server_kind or KINDS.get(card.owned_by or "", Kind())
    served = Served(connection, name, kind, card.window if card.id == name or len(cards) == 1 else None)

    if await served.thinks("nothinking"):
        fault = f"still thinks when it is sent {kind.off}. Use a model whose thinking can be switched off"
    elif not await served.thinks("thinking"):
        fault = (
            f"returns no reasoning when it is sent {kind.on}. Use a reasoning model, with its parser if any"
        )
    else:
        return served
    raise ModelError(
        f"{connection.where} has no working switch for thinking: {name!r} {fault}. "
        'If this server takes another switch, give server_kind={"on": {...}, "off": {...}}.'
    )
