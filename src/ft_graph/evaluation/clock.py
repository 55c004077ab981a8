"""An event loop whose time is counted in decoded tokens, and passes only when every task is waiting."""

import asyncio
import selectors
from collections.abc import Callable, Coroutine
from typing import Any

STEP = 2.0**-20  # the loop's time for one token: exact in binary, and well above asyncio's resolution


class _Skipper(selectors.DefaultSelector):
    """Skips the time that the loop would wait for its next timer."""

    now = 0.0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is None:
            return super().select()
        self.now += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._skipper = _Skipper()
        super().__init__(self._skipper)
        self._clock_resolution = STEP / 1024  # Windows' 16 ms would end 16,000 steps' timers at once

    def time(self) -> float:
        return self._skipper.now

    def run_in_executor[T](self, executor: Any, func: Callable[..., T], *args: Any) -> asyncio.Future[T]:  # type: ignore[override]
        """Runs it at once, since time would race ahead of a thread."""
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future


def run_virtually[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """As `asyncio.run`, with replayed passes taking one step a token and no real time."""
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(coroutine)


def steps_since(start: float) -> int:
    return int((asyncio.get_running_loop().time() - start) / STEP)
