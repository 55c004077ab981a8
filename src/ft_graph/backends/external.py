"""What the backends over another project's engine share, whether it runs here or behind a URL."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import Any

from ft_graph._support.blocking import Lazy
from ft_graph.backends.base import Delta, Request
from ft_graph.backends.bridge import Emit, in_background, merge, relay
from ft_graph.backends.vllm.checkpoint import ServedCheckpoint
from ft_graph.dialects import Dialect
from ft_graph.dialects.splitter import Splitter
from ft_graph.errors import InputError
from ft_graph.latent.config import Located

MOST_STOPS = 4  # OpenAI's limit, which vLLM keeps
LIKELIEST = 20  # the most that vLLM gives by default

Top = list[tuple[int | str, float]]
"""Tokens and their log-probabilities. A token is its id, or its text where the engine tells no id."""


class ExternalBackend(ABC):
    """A subclass talks to its engine in the abstract coroutines, which run on the background loop."""

    def __init__(self, name: str, dialect: Lazy[Dialect], checkpoint: Located | None) -> None:
        self.name, self.dialect = name, dialect
        self.checkpoint = ServedCheckpoint(checkpoint.name, checkpoint.config) if checkpoint else None

    @abstractmethod
    async def context_window(self) -> int: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    async def _decode(self, request: Request, sampling: dict[str, Any], emit: Emit) -> None:
        """Emits a continuation up to its last delta, or raises."""

    @abstractmethod
    async def _likeliest(self, request: Request, sampling: dict[str, Any]) -> Top:
        """The likeliest first tokens, as many as `sampling` asks for, or none."""

    @abstractmethod
    async def _score_logprobs(self, request: Request, checkpoint: ServedCheckpoint) -> dict[int, float]:
        """After a codebook prompt: the log-probabilities of the likeliest token and of the score's two."""

    async def generate(self, request: Request) -> AsyncGenerator[Delta]:
        request.check(await self.context_window(), self.checkpoint)
        sampling = sampling_settings(request, (await self.dialect.aget()).vocabulary.end_ids)
        # An engine takes only so many stop strings, and looks for none until `min_tokens`.
        stops = Splitter(request.stop)
        async with aclosing(relay(partial(self._decode, request, sampling), merge)) as deltas:
            async for delta in deltas:
                text = stops.feed(delta.text) + (stops.flush() if delta.finish else "")
                yield delta._replace(text=text, finish="stop" if stops.rest else delta.finish)
                if stops.rest:
                    return

    async def logprobs(self, request: Request) -> dict[str, float] | None:
        # Some engines report what their sampler has left, so it is given nothing to do.
        request = Request(request.prompt, max_tokens=1, codebook=request.codebook, affinity=request.affinity)
        request.check(await self.context_window(), self.checkpoint)
        sampling = sampling_settings(request, frozenset()) | {"logprobs": LIKELIEST}
        try:
            top = await in_background(self._likeliest(request, sampling))
        except InputError:  # the prompt fits, so the engine was set up to give fewer, or none
            return None
        decode, by_text = (await self.dialect.aget()).vocabulary.decode, dict[str, float]()
        for token, logprob in sorted(top, key=lambda pair: -pair[1])[:LIKELIEST]:
            by_text.setdefault(token if isinstance(token, str) else decode([token]), logprob)
        return by_text or None

    async def score(self, prompt: list[int], affinity: str = "") -> float | None:
        request = Request(prompt, max_tokens=1, codebook=True, affinity=affinity)
        request.check(await self.context_window(), self.checkpoint)
        assert self.checkpoint
        return self.checkpoint.read_score(await in_background(self._score_logprobs(request, self.checkpoint)))


def sampling_settings(request: Request, end_ids: frozenset[int]) -> dict[str, Any]:
    """In vLLM's words, which are the same in process and over HTTP."""
    return {
        "max_tokens": request.max_tokens,
        "min_tokens": min(request.min_tokens, request.max_tokens),
        "temperature": request.temperature,
        "top_p": request.top_p,
        "top_k": request.top_k or -1,  # SGLang refuses 0
        "min_p": request.min_p,
        "presence_penalty": request.presence_penalty,
        "seed": request.seed,
        "stop": list(request.stop[:MOST_STOPS]),
        "stop_token_ids": sorted(end_ids),
        "skip_special_tokens": False,
        "spaces_between_special_tokens": False,
        # Left out, these would come from the server's defaults or the model's generation_config.json.
        "frequency_penalty": 0.0,
        "repetition_penalty": 1.0,
    }
