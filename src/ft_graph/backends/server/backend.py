"""Finds the model on the server, and continues prompts through its raw completions."""

import asyncio
from functools import cache, partial
from typing import Any, NamedTuple

from ft_graph._support.blocking import Lazy, blocking
from ft_graph._support.hub import ModelFiles, canonical
from ft_graph.backends.base import Request
from ft_graph.backends.bridge import Emit
from ft_graph.backends.external import ExternalBackend, Top
from ft_graph.backends.server.connection import Connection
from ft_graph.backends.server.link import Link
from ft_graph.backends.server.options import Options
from ft_graph.backends.server.replies import Card, Reader
from ft_graph.backends.server.requests import Body, completion
from ft_graph.backends.vllm.checkpoint import ServedCheckpoint
from ft_graph.dialects import Dialect
from ft_graph.errors import InputError, ModelError
from ft_graph.latent.config import Located

STREAMING = {"stream": True, "stream_options": {"include_usage": True}, "return_token_ids": True}


class Served(NamedTuple):
    """A model that a server was found to have."""

    connection: Connection
    model: str
    window: int
    kind: str | None

    async def likeliest(self, body: Body, affinity: str) -> Top:
        body = body | {"return_tokens_as_token_ids": True}  # vLLM's word; two tokens may spell the same
        reply = await self.connection.retry(partial(self.connection.complete, body, affinity))
        return [pair for choice in reply.choices if choice.logprobs for pair in choice.logprobs.top]


class ServerBackend(ExternalBackend):
    def __init__(
        self, name: str, dialect: Lazy[Dialect], checkpoint: Located | None = None, **options: Any
    ) -> None:
        super().__init__(name, dialect, checkpoint)
        self._served = _served(name, self.checkpoint, Options.read(options))

    async def context_window(self) -> int:
        return (await self._served.aget()).window

    def close(self) -> None:
        self._served.close()

    async def _decode(self, request: Request, sampling: dict[str, Any], emit: Emit) -> None:
        served, reader = await self._served.aget(), Reader(emit)
        body = self._body(served, request, sampling) | STREAMING

        async def attempt() -> None:
            await served.connection.stream(body, request.affinity, reader.receive)
            reader.end()

        with self._served.watching(served):
            await served.connection.retry(attempt, begun=lambda: reader.begun)

    async def _likeliest(self, request: Request, sampling: dict[str, Any]) -> Top:
        served = await self._served.aget()
        with self._served.watching(served):
            return await served.likeliest(self._body(served, request, sampling), request.affinity)

    async def _score_logprobs(self, request: Request, checkpoint: ServedCheckpoint) -> dict[int, float]:
        served = await self._served.aget()
        with self._served.watching(served):
            return await fetch_logprobs(served, request, checkpoint)

    def _body(self, served: Served, request: Request, sampling: dict[str, Any]) -> Body:
        lora = self.checkpoint.lora_name if self.checkpoint and request.codebook else None
        return completion(served.kind, lora or served.model, request, sampling)


@cache
def _served(name: str, checkpoint: ServedCheckpoint | None, options: Options) -> Link[Served]:
    return Link.per_process(partial(blocking(connect), name, checkpoint, options))


async def connect(name: str, checkpoint: ServedCheckpoint | None, options: Options) -> Served:
    connection = await asyncio.to_thread(Connection, options)
    cards = {card.id: card for card in await connection.retry(connection.models)}
    card = await asyncio.to_thread(choose, name, cards, connection)
    if not (window := options.context_window or cards.get(card.parent or "", card).window):
        raise InputError(f"{connection.where} does not tell its context length. Give it as context_window.")
    served = Served(connection, card.id, window, options.server_kind or card.owned_by)
    if checkpoint:
        if checkpoint.lora_name and checkpoint.lora_name not in cards:
            raise checkpoint.not_served(connection.where)
        try:
            await fetch_logprobs(served, Request([0], 1), checkpoint)
        except InputError as error:  # without the plugin, the score's tokens may be outside its vocabulary
            raise checkpoint.not_served(connection.where) from error
    return served


def choose(name: str, cards: dict[str, Card], connection: Connection) -> Card:
    """The served model that is `name`. It is never guessed: to another, our token ids are gibberish."""
    wanted = connection.options.served_name or name
    found = [cards[wanted]] if wanted in cards else []
    found += [card for card in cards.values() if canonical(card.root or card.id) == wanted]
    if not found:
        raise ModelError(
            f"{connection.where} serves {', '.join(map(repr, cards)) or 'nothing'}, not {wanted!r}. "
            "If that is the same model under another name, give the name as served_name."
        )
    base = ModelFiles.find(name).read("adapter_config.json").get("base_model_name_or_path")
    if base and base == (found[0].root or found[0].id):
        raise ModelError(
            f"{connection.where} serves the bare base of the adapter {name!r} as {found[0].id!r}. "
            f"Start it with: ft-graph serve --model {name}"
        )
    return found[0]


async def fetch_logprobs(served: Served, request: Request, checkpoint: ServedCheckpoint) -> dict[int, float]:
    """Also proves that the server runs the plugin, with this checkpoint."""
    model = checkpoint.lora_name or served.model
    body = {"model": model, "prompt": request.prompt, **checkpoint.scoring, "logprobs": 1}
    top = await served.likeliest(body, request.affinity)
    logprobs = {token: logprob for token, logprob in top if isinstance(token, int)}
    checkpoint.check_signature(logprobs, served.connection.where)
    return logprobs
