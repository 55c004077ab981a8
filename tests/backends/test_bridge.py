import asyncio
import threading

import pytest

from ft_graph.backends import Delta
from ft_graph.backends.bridge import merge, relay


async def test_deltas_that_pile_up_are_merged():
    emitted = threading.Event()

    async def produce(emit):
        emit(Delta("a", 1, [1]))
        await asyncio.to_thread(reading.wait)
        emit(Delta("b", 1, [2]))
        emit(Delta("c", 2, [3, 4], "stop"))
        emitted.set()

    reading, deltas = threading.Event(), relay(produce, merge)
    assert await anext(deltas) == Delta("a", 1, [1])
    reading.set()
    emitted.wait()  # blocks the reader's loop, as a slow consumer does
    assert [each async for each in deltas] == [Delta("bc", 3, [2, 3, 4], "stop")]


async def test_text_comes_before_the_error_that_followed_it():
    async def produce(emit):
        emit(Delta("a", 1))
        raise OSError

    deltas = relay(produce, merge)
    assert (await anext(deltas)).text == "a"
    with pytest.raises(OSError):
        await anext(deltas)


async def test_a_producer_that_ends_before_the_reader_has_begun_loses_nothing(monkeypatch):
    async def produce(emit):
        emit(Delta("a", 1))

    def to_its_end(work, loop, start=asyncio.run_coroutine_threadsafe):
        (future := start(work, loop)).result()
        return future

    monkeypatch.setattr(asyncio, "run_coroutine_threadsafe", to_its_end)
    assert [each.text async for each in relay(produce, merge)] == ["a"]
