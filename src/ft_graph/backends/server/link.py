"""What a server was found to serve, which is kept until the server fails."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from ft_graph._support.blocking import Lazy, background_loop
from ft_graph.backends.server.connection import Connection
from ft_graph.errors import BackendError, ModelError


class Connected(Protocol):
    @property
    def connection(self) -> Connection: ...


class Link[Served: Connected](Lazy[Served]):
    @contextmanager
    def watching(self, served: Served) -> Iterator[None]:
        """A server that has failed may come back with another model, so it is then looked at afresh."""
        try:
            yield
        except BackendError, ModelError:
            self.forget(served)
            raise

    def close(self) -> None:
        if (served := self.made) and self.forget(served):
            asyncio.run_coroutine_threadsafe(served.connection.close(), background_loop.get())
