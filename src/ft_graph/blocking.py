"""Lets blocking callers run the graph's coroutines, on one background event loop."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import wraps
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Lazy(Generic[T]):
    """A value made on first use, once, whichever threads and event loops ask for it."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._made: list[T] = []

    def get(self) -> T:
        if not self._made:
            with self._lock:
                if not self._made:
                    self._made.append(self._make())
        return self._made[0]

    def take(self) -> T | None:
        """The value if it has been made, which is then forgotten."""
        with self._lock:
            return self._made.pop() if self._made else None

    async def aget(self) -> T:
        return self._made[0] if self._made else await asyncio.to_thread(self.get)


def _start_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="ft-graph-loop", daemon=True).start()
    return loop


background_loop = Lazy(_start_loop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=background_loop.reset)  # a child inherits the loop but not its thread

_callers_gone: ContextVar[tuple[Future[None], ...]] = ContextVar("callers_gone", default=())


def blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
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
def abandonable() -> Iterator[Callable[[Callable[[], T]], T]]:
    """Yields a way to call functions, such that leaving the block cancels every `blocking` call under them.

    LangGraph's sync runs wait for their nodes before they let an exception through. Calling from a
    helper thread lands Ctrl-C here, where it can stop the nodes first.
    """
    gone: Future[None] = Future()
    context = copy_context()
    context.run(_callers_gone.set, (*_callers_gone.get(), gone))
    with ThreadPoolExecutor(1, "ft-graph-run") as helper:
        try:
            yield lambda function: helper.submit(context.run, function).result()
        finally:
            gone.set_result(None)
