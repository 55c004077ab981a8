"""The caller's side of the engine: it submits a sequence, and turns its tokens into text."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Literal

from tokenizers.decoders import DecodeStream

from ft_graph.backends.base import Delta, Request
from ft_graph.backends.embedded.options import Options
from ft_graph.backends.embedded.sequence import Sequence
from ft_graph.blocking import Lazy
from ft_graph.dialects import Dialect
from ft_graph.errors import InputError, PromptTooLongError
from ft_graph.splitter import Splitter

if TYPE_CHECKING:
    from ft_graph.backends.embedded.engine import Engine


class EmbeddedBackend:
    def __init__(
        self, name: str, dialect: Lazy[Dialect], checkpoint: str | None = None, **options: Any
    ) -> None:
        self.dialect = dialect
        self.engine = _engine(name, dialect, Options(**options))

    async def context_window(self) -> int:
        return (await self.engine.aget()).window

    async def generate(self, request: Request) -> AsyncGenerator[Delta, None]:
        vocabulary, grammar = (await self.dialect.aget()).vocabulary, None
        if request.schema is not None:
            from ft_graph.backends.embedded.grammar import Grammar

            grammar = await asyncio.to_thread(Grammar, request.schema, vocabulary)
        decoder, stops = DecodeStream(request.prompt[-4:], skip_special_tokens=False), Splitter(request.stop)

        async with aclosing(self._follow(Sequence(request, grammar))) as updates:
            async for ids, finish in updates:
                text = ""
                for count, token in enumerate(ids, start=1):
                    if token not in vocabulary.end_ids:
                        text += stops.feed(decoder.step(vocabulary.tokenizer, token) or "")
                    if stops.rest:
                        yield Delta(text, count, ids[:count], "stop")
                        return
                yield Delta(text + (stops.flush() if finish else ""), len(ids), ids, finish)

    async def score(self, prompt: list[int]) -> float | None:
        raise NotImplementedError

    async def _follow(
        self, sequence: Sequence
    ) -> AsyncGenerator[tuple[list[int], Literal["stop", "length"] | None], None]:
        """Runs a sequence, yielding all that was sampled since the last look: a slow reader gets fewer, larger chunks."""
        engine, seen = await self.engine.aget(), len(sequence.tokens)
        if not seen:
            raise InputError("The prompt is empty.")
        if sequence.limit > engine.window:
            raise PromptTooLongError(
                f"A prompt of {seen:,} tokens and {sequence.request.max_tokens:,} more do not fit in the "
                f"context window of {engine.window:,}."
            )
        engine.submit(sequence)
        try:
            while True:
                await sequence.changed.wait()
                sequence.changed.clear()
                if isinstance(
                    finish := sequence.finish, Exception
                ):  # read first: the tokens are then complete
                    raise finish
                ids = sequence.tokens[seen:]
                seen += len(ids)
                if ids or finish:
                    yield ids, finish
                if finish:
                    return
        finally:
            if not sequence.finish:
                engine.abort(sequence)


@cache
def _engine(name: str, dialect: Lazy[Dialect], options: Options) -> "Lazy[Engine]":
    """One engine a process for the same weights and settings."""

    def start() -> "Engine":
        from ft_graph.backends.embedded.engine import Engine
        from ft_graph.backends.embedded.weights import load_weights

        load = partial(load_weights, name, options.device, options.dtype)
        return Engine(load, dialect.get().vocabulary.end_ids, options)

    return Lazy(start)
