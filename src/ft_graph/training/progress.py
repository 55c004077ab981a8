"""Loops with progress bars, which the main process alone draws."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from typing import Any

from accelerate import PartialState
from tqdm import tqdm

from ft_graph._support.blocking import blocking
from ft_graph.errors import PromptTooLongError
from ft_graph.evaluation.problems import Problem


def track[T](items: Collection[T], name: str, done: int = 0) -> Iterator[T]:
    yield from _bar(name, done + len(items), iterable=items, initial=done)


@blocking
async def for_each[T](
    problems: Sequence[Problem], work: Callable[[Problem], Awaitable[T]], name: str, concurrency: int
) -> list[T]:
    """Works on many problems at once, so that the backend can batch them. The first error stops them all."""
    room = asyncio.Semaphore(concurrency)

    async def run(problem: Problem) -> T:
        async with room:
            try:
                result = await work(problem)
            except PromptTooLongError as error:
                raise PromptTooLongError(f"Problem {problem.id}: {error}") from error
        bar.update()
        return result

    with _bar(name, len(problems)) as bar:
        tasks = [asyncio.create_task(run(problem)) for problem in problems]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()


def _bar(name: str, total: int, **options: Any) -> Any:
    return tqdm(desc=name, total=total, disable=not PartialState().is_main_process, mininterval=1, **options)
