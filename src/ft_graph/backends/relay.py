"""Carries work to the background loop, where clients and engines live, and its results back to any other."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextvars import Context
from typing import Any, Generic, TypeVar

from ft_graph.backends.base import Delta
from ft_graph.blocking import background_loop

T = TypeVar("T")
Emit = Callable[[Delta], None]


def in_background(work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
    """Starts `work` on the background loop. Cancelling the future cancels the work."""
    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, background_loop.get()))


async def relay(produce: Callable[[Emit], Coroutine[Any, Any, None]]) -> AsyncGenerator[Delta, None]:
    """Yields what `produce` emits on the background loop. A slow reader gets fewer, larger deltas."""
    loop, arrived, pile = asyncio.get_running_loop(), asyncio.Event(), list[Delta]()

    def arrive(delta: Delta) -> None:
        pile.append(delta)
        arrived.set()

    def emit(delta: Delta) -> None:
        loop.call_soon_threadsafe(arrive, delta)

    producing = in_background(produce(emit))
    producing.add_done_callback(lambda _: arrived.set())
    try:
        while pile or not producing.done():
            await arrived.wait()
            arrived.clear()
            if pile:
                merged = merge(pile)
                pile.clear()
                yield merged
        producing.result()
    finally:
        if not producing.cancel() and not producing.cancelled():
            producing.exception()  # the reader left first: asyncio need not log what it missed


def merge(deltas: list[Delta]) -> Delta:
    return Delta(
        "".join(delta.text for delta in deltas),
        sum(delta.tokens for delta in deltas),
        [token for delta in deltas for token in delta.ids],
        deltas[-1].finish,
    )


class Shared(Generic[T]):
    """A value made on the background loop on first use.

    Callers who wait together share one attempt, and so one failure. The next caller tries again.
    """

    def __init__(self, make: Callable[[], Coroutine[Any, Any, T]]) -> None:
        self._make = make
        self._attempt: asyncio.Task[T] | None = None

    async def get(self) -> T:
        return self.made or await in_background(self._join())

    @property
    def made(self) -> T | None:
        attempt = self._attempt
        return attempt.result() if attempt and attempt.done() and is_sound(attempt) else None

    def forget(self, value: T) -> None:
        """Has the next caller make it anew, unless `value` has been replaced already."""
        if self.made is value:
            self._attempt = None

    async def _join(self) -> T:
        attempt = self._attempt
        if not (attempt and is_sound(attempt)):
            # In a fresh context, since it outlives its first caller's run.
            attempt = self._attempt = asyncio.create_task(self._make(), context=Context())
        return await asyncio.shield(attempt)


def is_sound(attempt: asyncio.Task[Any]) -> bool:
    """Whether it has not failed, and was not inherited by a fork."""
    return attempt.get_loop() is background_loop.get() and not (attempt.done() and attempt.exception())
