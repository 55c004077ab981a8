"""The caller's side of the engine: it submits a sequence, and turns its tokens into text."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from tokenizers.decoders import DecodeStream

from ft_graph._support.blocking import Lazy
from ft_graph.backends.base import Delta, Request
from ft_graph.backends.embedded.options import Options
from ft_graph.backends.embedded.sequence import Sequence
from ft_graph.dialects import Dialect
from ft_graph.dialects.splitter import Splitter
from ft_graph.latent.config import Located, read_score

if TYPE_CHECKING:
    from ft_graph.backends.embedded.engine import Engine
    from ft_graph.backends.embedded.grammar import Grammar

LOGPROBS = 20


class EmbeddedBackend:
    def __init__(
        self, name: str, dialect: Lazy[Dialect], checkpoint: Located | None = None, **options: Any
    ) -> None:
        self.dialect, self.engine = dialect, _engine(name, dialect, Options(**options))
        self.checkpoint = (checkpoint.name, checkpoint.config.digest) if checkpoint else None

    async def context_window(self) -> int:
        return (await self.engine.aget()).window

    async def generate(self, request: Request) -> AsyncGenerator[Delta]:
        vocabulary, grammar = (await self.dialect.aget()).vocabulary, None
        if request.schema is not None:
            from ft_graph.backends.embedded.grammar import Grammar

            grammar = await asyncio.to_thread(Grammar, request.schema, vocabulary)
        # A token can read differently at the very start of a text, so the decoder is shown what precedes it.
        context = [token for token in request.prompt[-1:] if vocabulary.decode([token]).isascii()]
        decoder, stops = DecodeStream(context, skip_special_tokens=False), Splitter(request.stop)

        async with aclosing(self._follow(await self._sequence(request, grammar))) as updates:
            async for ids, finish in updates:
                text = ""
                for count, token in enumerate(ids, start=1):
                    if token not in vocabulary.end_ids:
                        text += stops.feed(decoder.step(vocabulary.tokenizer, token) or "")
                    if stops.rest:
                        yield Delta(text, count, ids[:count], "stop")
                        return
                yield Delta(text + (stops.flush() if finish else ""), len(ids), ids, finish)

    async def score(self, prompt: list[int], affinity: str = "") -> float | None:
        sequence = await self._sequence(Request(prompt, max_tokens=0, codebook=True))
        await self._complete(sequence)
        return read_score(sequence.score)

    async def logprobs(self, request: Request) -> dict[str, float] | None:
        sequence = await self._sequence(Request(request.prompt, max_tokens=1, codebook=request.codebook))
        sequence.wanted_logprobs = LOGPROBS
        await self._complete(sequence)
        vocabulary, by_text = (await self.dialect.aget()).vocabulary, dict[str, float]()
        for token, logprob in sequence.logprobs.items():
            by_text.setdefault(vocabulary.decode([token]), logprob)
        return by_text

    def close(self) -> None:
        if engine := self.engine.take():
            engine.close()

    async def _sequence(self, request: Request, grammar: Grammar | None = None) -> Sequence:
        engine = await self.engine.aget()
        request.check(engine.window, self.checkpoint)
        adapter = await engine.adapter(*self.checkpoint) if request.codebook and self.checkpoint else None
        # A router alone leaves the keys as they are, so the answer finds its prefill cached.
        changes = adapter and adapter.checkpoint.config.changes_the_model
        return Sequence(request, grammar, adapter if changes else None, scorer=adapter)

    async def _complete(self, sequence: Sequence) -> None:
        async for _ in self._follow(sequence):
            pass

    async def _follow(
        self, sequence: Sequence
    ) -> AsyncGenerator[tuple[list[int], Literal["stop", "length"] | None]]:
        """Runs a sequence, yielding what is new since the last look: a busy reader gets larger chunks."""
        engine, seen = await self.engine.aget(), len(sequence.tokens)
        engine.submit(sequence)
        try:
            while True:
                await sequence.changed.wait()
                sequence.changed.clear()
                finish = sequence.finish  # read first: the tokens are then complete
                if isinstance(finish, Exception):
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
def _engine(name: str, dialect: Lazy[Dialect], options: Options) -> Lazy[Engine]:
    """One engine a process for the same weights and settings."""

    def start() -> Engine:
        from ft_graph.backends.embedded.engine import Engine

        return Engine(name, dialect.get().vocabulary, options)

    return Lazy(start)
