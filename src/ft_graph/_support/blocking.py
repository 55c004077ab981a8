"""Lets blocking callers run the graph's coroutines, on one background event loop."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import wraps
from typing import Any, Self
from weakref import WeakValueDictionary


def deferred[T](work: Callable[[], T], schedule: Callable[[Callable[[], None]], object]) -> Future[T]:
    """The outcome of `work`, which `schedule` is to have run. No waiter can cancel it for the others."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    schedule(run)
    return outcome


class Lazy[T]:
    """A value made on first use. Those who wait together share one attempt; after a failure comes another."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self.reset()

    @classmethod
    def per_process(cls, make: Callable[[], T]) -> Self:
        """One that a forked child makes anew, since it rests on a thread. It is never collected."""
        lazy = cls(make)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lazy.reset)
        return lazy

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._attempt: Future[T] | None = None

    def get(self) -> T:
        return self._begin().result()

    async def aget(self) -> T:
        attempt = self._begin()
        return attempt.result() if attempt.done() else await asyncio.wrap_future(attempt)

    @property
    def made(self) -> T | None:
        """The value if it is there now."""
        attempt = self._attempt
        return attempt.result() if attempt and attempt.done() and not attempt.exception() else None

    def forget(self, value: T) -> bool:
        """Has the next caller make it anew, unless `value` has been replaced already. Says if it did."""
        with self._lock:
            if current := self.made is value:
                self._attempt = None
        return current

    def take(self) -> T | None:
        """The value if it has been made, which is then forgotten."""
        with self._lock:
            attempt, self._attempt = self._attempt, None
        return attempt.result() if attempt and not attempt.exception() else None

    def _begin(self) -> Future[T]:
        if (attempt := self._attempt) and not (attempt.done() and attempt.exception()):
            return attempt
        with self._lock:
            if self._attempt is attempt or not self._attempt:  # a daemon, so that exit does not wait for it
                self._attempt = deferred(
                    self._make, lambda run: threading.Thread(target=run, daemon=True).start()
                )
            return self._attempt


class Once[T]:
    """A coroutine's result, kept. It runs on its caller's loop, since a client may be tied to that."""

    def __init__(self, find: Callable[[], Coroutine[Any, Any, T]]) -> None:
        self._find, self._found = find, list[T]()
        self._locks: WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakValueDictionary()

    async def get(self) -> T:
        if not self._found:
            async with self._locks.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
                self._found = self._found or [await self._find()]
        return self._found[0]


def _start_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="ft-graph-loop", daemon=True).start()
    return loop


background_loop = Lazy.per_process(_start_loop)

# At exit Python waits for LangGraph's threads, and they for their nodes, before any `atexit` handler runs.
_exiting: Future[None] = Future()
threading._register_atexit(_exiting.set_result, None)  # type: ignore[attr-defined]
_callers_gone: ContextVar[tuple[Future[None], ...]] = ContextVar("callers_gone", default=(_exiting,))


def blocking[**P, T](function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """The blocking twin of a coroutine function. The coroutine is cancelled if its caller gives up."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        running = asyncio.run_coroutine_threadsafe(function(*args, **kwargs), background_loop.get())
        outcomes: list[Future[Any]] = [running, *_callers_gone.get()]
        try:
            wait(outcomes, return_when=FIRST_COMPLETED)
        finally:
            running.cancel()
        return running.result()

    return call


@contextmanager
def abandonable[T](threads: int = 1) -> Iterator[Callable[[Callable[[], T]], Future[T]]]:
    """Yields a way to start functions, such that leaving the block cancels every `blocking` call under them.

    LangGraph's sync runs wait for their nodes before they let an exception through. Calling from
    helper threads lands Ctrl-C here, where it can stop the nodes first.
    """
    gone: Future[None] = Future()
    inherited = {**copy_context(), _callers_gone: (*_callers_gone.get(), gone)}

    def inherit() -> None:
        for variable, value in inherited.items():
            variable.set(value)

    with ThreadPoolExecutor(threads, "ft-graph-run", inherit) as helpers:
        try:
            yield helpers.submit
        finally:
            helpers.shutdown(wait=False, cancel_futures=True)
            gone.set_result(None)
