"""What the server counts. No text of a conversation is ever part of it."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram

SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 60, 120, 300)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        own: dict[str, Any] = {"namespace": "ft_graph", "registry": self.registry}
        self._turns = Counter("turns", "Finished turns.", ["path", "verdict"], **own)
        self._tokens = Counter("tokens", "Tokens that finished turns sampled.", ["branch"], **own)
        self._wait = Histogram("first_text_seconds", "Time to the answer's start.", buckets=SECONDS, **own)

    async def watch(self, parts: Any) -> AsyncGenerator[Any]:
        """The same parts of a graph's stream, among which are its `messages`."""
        start: float | None = time.perf_counter()
        async with aclosing(parts):
            async for mode, data in parts:
                if mode == "messages":
                    is_last = (chunk := data[0]).chunk_position == "last"
                    if start and (chunk.text or is_last):
                        self._wait.observe(time.perf_counter() - start)
                        start = None
                    if is_last:
                        self._count(chunk.response_metadata["ft_graph"])
                yield mode, data

    def _count(self, details: dict[str, Any]) -> None:
        self._turns.labels(details["path"], details["verdict"] or "none").inc()
        for branch, tokens in details["tokens"].items():
            self._tokens.labels(branch).inc(tokens)
