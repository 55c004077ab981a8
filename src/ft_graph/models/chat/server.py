"""A model behind `/v1/chat/completions`. The server has the tokenizer and the template."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cache, partial
from typing import Any

from pydantic import field_validator

from ft_graph._support.blocking import blocking
from ft_graph.backends.server.connection import CHAT, Connection
from ft_graph.backends.server.link import Link
from ft_graph.backends.server.options import Settings
from ft_graph.backends.server.replies import Card
from ft_graph.errors import ModelError
from ft_graph.models.chat.kinds import KINDS, Kind
from ft_graph.models.chat.ollama import Ollama
from ft_graph.models.chat.protocol import Said
from ft_graph.models.chat.served import Served
from ft_graph.passes import Pass


class Options(Settings):
    server_kind: Kind | None = None
    """A name in `KINDS`, or a kind's fields. Given one, the server is not asked for its models."""

    @field_validator("server_kind", mode="before")
    @classmethod
    def _by_name(cls, kind: object) -> object:
        if isinstance(kind, str) and kind not in KINDS:
            raise ValueError(f"it is one of {', '.join(KINDS)}, or a dictionary with `on` and `off`")
        return KINDS[kind] if isinstance(kind, str) else kind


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
    if kind == KINDS["ollama"]:
        served = await Ollama.instead_of(served)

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
