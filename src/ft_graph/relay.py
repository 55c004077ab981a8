"""Reads an async stream in a task of its own, which ends when the reader leaves."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator
from queue import SimpleQueue
from typing import Any

from ft_graph._support.blocking import background_loop

_END = object()


async def in_own_task[T](items: AsyncIterator[T]) -> AsyncGenerator[T]:
    """The same items, from a source that is cancelled exactly once if the reader gives up.

    FastAPI cancels a request again at every await. That would cancel LangGraph's own clean-up, and leave
    its nodes decoding for a client that has gone.
    """
    queue = asyncio.Queue[Any]()
    source = asyncio.create_task(_pour(items, queue.put_nowait))
    source.add_done_callback(lambda _: queue.put_nowait(_END))
    try:
        while (item := await queue.get()) is not _END:
            yield item
        source.result()
    finally:
        if source.cancel():
            await asyncio.wait([source])


def on_background_loop[T](items: AsyncIterator[T]) -> Generator[T]:
    """The same items, for a blocking reader."""
    queue = SimpleQueue[Any]()
    source = asyncio.run_coroutine_threadsafe(_pour(items, queue.put), background_loop.get())
    source.add_done_callback(lambda _: queue.put(_END))
    try:
        while (item := queue.get()) is not _END:
            yield item
        source.result()
    finally:
        source.cancel()


async def _pour[T](items: AsyncIterator[T], put: Callable[[T], None]) -> None:
    async for item in items:
        put(item)
