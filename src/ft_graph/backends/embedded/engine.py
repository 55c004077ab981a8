"""The step loop, on a thread of its own. Callers on any event loop join and leave its one batch."""

import atexit
import threading
from asyncio import AbstractEventLoop, Event
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

import torch

from ft_graph.backends.embedded.cache import Cache
from ft_graph.backends.embedded.network import Network
from ft_graph.backends.embedded.options import Options
from ft_graph.backends.embedded.runner import Runner
from ft_graph.backends.embedded.scheduler import Scheduler
from ft_graph.backends.embedded.sequence import Sequence
from ft_graph.errors import BackendError, explain


class Engine:
    def __init__(self, load: Callable[[], Any], end_ids: frozenset[int], options: Options) -> None:
        """Returns once `load` has given the model."""
        self.options = options
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._closed = False
        loaded: Future[None] = Future()
        self._thread = threading.Thread(
            target=self._run, args=(load, end_ids, loaded), name="ft-graph-engine", daemon=True
        )
        self._thread.start()
        loaded.result()
        atexit.register(self.close)  # a daemon thread that is killed inside torch aborts the process

    def submit(self, sequence: Sequence) -> None:
        if not self._thread.is_alive():
            raise BackendError(
                "The embedded runtime is not running here: it was closed, or this process is a fork."
            )
        self._inbox.put(lambda: self._enqueue(sequence))

    def abort(self, sequence: Sequence) -> None:
        self._inbox.put(lambda: self.scheduler.remove(sequence))

    def close(self) -> None:
        self._inbox.put(self._shut_down)
        self._thread.join()
        atexit.unregister(self.close)

    def _run(self, load: Callable[[], Any], end_ids: frozenset[int], loaded: Future[None]) -> None:
        # Loading here too keeps torch to one team of CPU threads; a second team slows the first.
        try:
            self._set_up(load(), end_ids)
        except BaseException as error:
            loaded.set_exception(error)
            return
        loaded.set_result(None)
        with torch.inference_mode():
            while not self._closed:
                if self._inbox.empty() and (self.scheduler.running or self.scheduler.waiting):
                    self._step()
                else:
                    self._inbox.get()()

    def _set_up(self, model: Any, end_ids: frozenset[int]) -> None:
        network = Network(model, self.options.cache_tokens, self.options.max_batch)
        prefill_tokens = 2048 if network.device.type == "cuda" else 512
        self.window = network.window
        self.scheduler = Scheduler(
            Cache(network.arena, network.capacity), self.options.max_batch, prefill_tokens
        )
        self.runner = Runner(network, end_ids)

    def _enqueue(self, sequence: Sequence) -> None:
        if len(self.scheduler.waiting) < self.options.max_waiting:
            self.scheduler.add(sequence)
        else:
            self._fail([sequence], f"{self.options.max_waiting} requests are already waiting (max_waiting).")

    def _step(self) -> None:
        try:
            self.runner.step(self.scheduler.next_step())
        except Exception as error:  # most often out of memory: those who waited can still be served
            victims = self.scheduler.running or [self.scheduler.waiting[0]]
            self._fail(list(victims), f"A decoding step failed: {explain(error)}", error)
            self.scheduler.cache.clear()
            return
        stepped = [
            each
            for each in self.scheduler.running
            if len(each.tokens) > len(each.request.prompt) or each.finish
        ]
        for sequence in stepped:
            if sequence.finish:
                self.scheduler.remove(sequence)
        self._wake(stepped)

    def _shut_down(self) -> None:
        self._closed = True
        self._fail([*self.scheduler.running, *self.scheduler.waiting], "The embedded runtime was closed.")

    def _fail(self, sequences: list[Sequence], reason: str, cause: Exception | None = None) -> None:
        for sequence in sequences:
            error = BackendError(reason)
            error.__cause__ = cause and cause.with_traceback(None)  # its frames would pin the step's tensors
            sequence.finish = error
            self.scheduler.remove(sequence)
        self._wake(sequences)

    def _wake(self, sequences: Iterable[Sequence]) -> None:
        """Wakes each event loop once, however many of the sequences are its own."""
        by_loop: defaultdict[AbstractEventLoop, list[Sequence]] = defaultdict(list)
        for sequence in sequences:
            by_loop[sequence.loop].append(sequence)
        for loop, own in by_loop.items():
            try:
                loop.call_soon_threadsafe(_set_all, [each.changed for each in own])
            except RuntimeError:  # the loop has closed, so no one is listening
                for sequence in own:
                    self.scheduler.remove(sequence)


def _set_all(events: list[Event]) -> None:
    for event in events:
        event.set()
