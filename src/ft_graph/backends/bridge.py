"""Carries work to the background loop, where clients and engines live, and its results back to any other."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any

from ft_graph._support.blocking import background_loop
from ft_graph.backends.base import Delta

Emit = Callable[[Delta], None]


def in_background[T](work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
    """Starts `work` on the background loop. Cancelling the future cancels the work."""
    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, background_loop.get()))


async def relay[T, U](
    produce: Callable[[Callable[[T], None]], Coroutine[Any, Any, None]], join: Callable[[list[T]], U]
) -> AsyncGenerator[U]:
    """Yields what `produce` emits on the background loop. A slow reader gets several parts joined."""
    loop, arrived, pile = asyncio.get_running_loop(), asyncio.Event(), list[T]()

    def arrive(part: T) -> None:
        pile.append(part)
        arrived.set()

    def emit(part: T) -> None:
        loop.call_soon_threadsafe(arrive, part)

    def end(_: object) -> None:
        """Runs after the last part has arrived, whereas `producing` can be done before the first."""
        ended.set()
        arrived.set()

    producing, ended = in_background(produce(emit)), asyncio.Event()
    producing.add_done_callback(end)
    try:
        while pile or not ended.is_set():
            await arrived.wait()
            arrived.clear()
            if pile:
                joined = join(pile)
                pile.clear()
                yield joined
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
