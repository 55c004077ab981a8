"""vLLM in this process: one engine for the same weights and settings, started on first use."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from ft_graph._support.blocking import Lazy, blocking
from ft_graph.backends.base import Delta, Request
from ft_graph.backends.bridge import Emit
from ft_graph.backends.external import ExternalBackend, Top
from ft_graph.backends.vllm.checkpoint import ServedCheckpoint
from ft_graph.dialects import Dialect
from ft_graph.errors import BackendError
from ft_graph.latent.config import Located

if TYPE_CHECKING:
    from ft_graph.backends.vllm.engine import Engine

_engines: dict[object, Lazy[Engine]] = {}


class VLLMBackend(ExternalBackend):
    def __init__(
        self, name: str, dialect: Lazy[Dialect], checkpoint: Located | None = None, **arguments: Any
    ) -> None:
        """`arguments` are those of vLLM's `AsyncEngineArgs`."""
        super().__init__(name, dialect, checkpoint)
        key = name, self.checkpoint, json.dumps(arguments, sort_keys=True, default=repr)
        starter = partial(blocking(start), name, self.checkpoint, arguments)
        self.engine = _engines.get(key) or _engines.setdefault(key, Lazy.per_process(starter))

    async def context_window(self) -> int:
        return (await self.engine.aget()).window

    def close(self) -> None:
        if (engine := self.engine.made) and self.engine.forget(engine):
            engine.close()

    async def _decode(self, request: Request, sampling: dict[str, Any], emit: Emit) -> None:
        async with self._running() as engine:
            outputs = engine.run(request.prompt, sampling, codebook=request.codebook, schema=request.schema)
            async with aclosing(outputs):
                async for output in outputs:
                    if output.finish_reason not in (None, "stop", "length"):
                        raise BackendError(f"vLLM gave up on the request ({output.finish_reason}).")
                    emit(Delta(output.text, len(output.token_ids), output.token_ids, output.finish_reason))

    async def _likeliest(self, request: Request, sampling: dict[str, Any]) -> Top:
        async with self._running() as engine:
            return [*(await engine.logprobs(request.prompt, sampling, codebook=request.codebook)).items()]

    async def _score_logprobs(self, request: Request, checkpoint: ServedCheckpoint) -> dict[int, float]:
        async with self._running() as engine:
            return await fetch_logprobs(engine, request.prompt, checkpoint)

    @asynccontextmanager
    async def _running(self) -> AsyncIterator[Engine]:
        """An engine that has died is cleared away, so that the next request starts a new one."""
        engine = await self.engine.aget()
        try:
            yield engine
        except BackendError:
            if engine.llm.errored and self.engine.forget(engine):
                await asyncio.to_thread(engine.close)
            raise


async def start(name: str, checkpoint: ServedCheckpoint | None, arguments: dict[str, Any]) -> Engine:
    def build() -> Engine:
        os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")  # the program's output is its own
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        from ft_graph.backends.vllm.engine import Engine

        return Engine(name, checkpoint, arguments)

    engine = await asyncio.to_thread(build)
    try:
        if checkpoint:  # this also loads the LoRA, while its files are still those of this checkpoint
            await fetch_logprobs(engine, [0], checkpoint)
    except BaseException:
        await asyncio.to_thread(engine.close)
        raise
    return engine


async def fetch_logprobs(engine: Engine, prompt: list[int], checkpoint: ServedCheckpoint) -> dict[int, float]:
    logprobs = await engine.logprobs(prompt, checkpoint.scoring, codebook=True)
    checkpoint.check_signature(logprobs, "vLLM")
    return logprobs
