"""Requests to one model of a chat server, in OpenAI's words."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import Any

from ft_graph.backends.bridge import relay
from ft_graph.backends.external import LIKELIEST
from ft_graph.backends.server.connection import Connection
from ft_graph.backends.server.replies import Unfinished
from ft_graph.dialects.families import Family
from ft_graph.dialects.replies import ReplyReader
from ft_graph.dialects.rewrites import one_system
from ft_graph.dialects.wire import Json, constraints, written
from ft_graph.models.chat.chunks import Chunk
from ft_graph.models.chat.kinds import Kind
from ft_graph.models.chat.protocol import Said
from ft_graph.models.sampling import affinity_of, sampling_of
from ft_graph.passes import Message, Mode, Pass
from ft_graph.policy import Policy

TRIAL: list[Message] = [
    {"role": "user", "content": "Mia has 17 pens. Mia gets 26 more. How many pens does Mia have?"}
]
ENDS = ("stop", "length", "tool_calls", "content_filter")


@dataclass(frozen=True)
class Served:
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

    def _read(self, event: Any) -> Said:
        return Chunk.model_validate(event).read()

    async def _converse(self, body: Json, affinity: str, emit: Callable[[Said], None]) -> None:
        begun, finish = False, None

        def receive(event: object) -> None:
            nonlocal begun, finish
            said = self._read(event)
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
