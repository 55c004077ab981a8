"""The step loop, on a thread of its own. Callers on any event loop join and leave its one batch."""

import asyncio
import atexit
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue

import torch

from ft_graph._support.blocking import deferred
from ft_graph.backends.embedded import weights
from ft_graph.backends.embedded.adapter import Adapter
from ft_graph.backends.embedded.cache import Cache
from ft_graph.backends.embedded.fixed_step import FixedSteps
from ft_graph.backends.embedded.gpu_attention import FlashLayout, has_flash
from ft_graph.backends.embedded.memory import trim
from ft_graph.backends.embedded.network import Network
from ft_graph.backends.embedded.options import Options
from ft_graph.backends.embedded.runner import Runner
from ft_graph.backends.embedded.scheduler import Scheduler
from ft_graph.backends.embedded.self_check import fixed_trial, layout_trial, passes
from ft_graph.backends.embedded.sequence import Sequence
from ft_graph.dialects.vocabulary import Vocabulary
from ft_graph.errors import BackendError, InputError, ModelError, explain
from ft_graph.latent.checkpoint import Checkpoint
from ft_graph.latent.identity import identify


class Engine:
    def __init__(self, name: str, vocabulary: Vocabulary, options: Options) -> None:
        """Returns once the model has loaded."""
        self.name, self.options = name, options
        self._adapters: dict[str, Adapter] = {}
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._loaded = self._closed = False
        self._thread = threading.Thread(target=self._run, name="ft-graph-engine", daemon=True)
        self._thread.start()
        try:
            self._call(lambda: self._load(vocabulary)).result()
        except BaseException:
            self._inbox.put(self._stop)
            raise
        trim()
        atexit.register(self.close)  # a daemon thread that is killed inside torch aborts the process

    async def adapter(self, checkpoint: str, digest: str) -> Adapter:
        """A checkpoint on these weights, loaded once."""
        if digest not in self._adapters:
            await asyncio.wrap_future(self._call(lambda: self._adapt(checkpoint, digest)))
        return self._adapters[digest]

    def submit(self, sequence: Sequence) -> None:
        self._post(lambda: self._enqueue(sequence))

    def abort(self, sequence: Sequence) -> None:
        self._inbox.put(lambda: self.scheduler.remove(sequence))

    def close(self) -> None:
        """Fails what is under way, ends the thread and frees the weights."""
        self._inbox.put(self._stop)
        self._thread.join()
        atexit.unregister(self.close)
        self._fail([*self.scheduler.running, *self.scheduler.waiting], "The embedded runtime was closed.")
        del self.runner, self.scheduler
        self._adapters.clear()
        trim()

    def _post(self, work: Callable[[], None]) -> None:
        if self._closed or not self._thread.is_alive():
            raise BackendError(
                "The embedded runtime was closed, or this process is a fork of the one that has it."
            )
        self._inbox.put(work)

    def _call[T](self, work: Callable[[], T]) -> Future[T]:
        """Does work on the engine's thread. A second thread in torch would start a second, rival CPU pool."""
        return deferred(work, self._post)

    def _run(self) -> None:
        while not (self._closed and self._inbox.empty()):
            if self._inbox.empty() and self._loaded and (self.scheduler.running or self.scheduler.waiting):
                self._step()
            else:
                self._inbox.get()()

    def _stop(self) -> None:
        self._closed = True

    def _load(self, vocabulary: Vocabulary) -> None:
        options, device = self.options, weights.choose_device(self.options.device)
        if options.quantization and device.type != "cpu":
            raise InputError(
                f"quantization='int8' is for CPUs, and the device is {device}. "
                "Leave it out, or give device='cpu'."
            )
        if options.quantization and not torch.backends.mkldnn.is_available():
            raise InputError("quantization='int8' needs oneDNN, which this build of PyTorch lacks.")
        int8 = weights.choose_dtype(options.dtype, device) if options.quantization else None
        # What is to be rounded is not widened first, which would double the memory that loading takes.
        model = weights.load_weights(self.name, options.device, "bfloat16" if int8 else options.dtype)
        self._identity = identify(self.name, model)
        network = Network(model, options.cache_tokens, options.max_batch, int8)
        prefill_tokens = 2048 if network.device.type == "cuda" else 512
        self.scheduler = Scheduler(Cache(network.arena, network.capacity), options.max_batch, prefill_tokens)
        self.runner = Runner(network, vocabulary, speculation=options.speculation)
        self._speed_up(network)
        self.window, self._loaded = network.window, True

    def _speed_up(self, network: Network) -> None:
        """Turns on flash attention and the captured step, where the device has them and they prove right."""
        wanted, flash = self.options.cuda_graphs, has_flash(network.device, network.dtype, network.head_size)
        if wanted and not flash and network.device.type != "cpu":
            raise InputError("cuda_graphs needs an NVIDIA GPU from Ampere on, and bfloat16 or float16.")
        if flash:
            layout = partial(FlashLayout.of, device=network.device)
            if not passes(lambda: layout_trial(network, layout), "Flash attention"):
                return
            network.layout = layout
        if flash if wanted is None else wanted:
            fixed = FixedSteps(network, self.runner.sampler)
            if passes(lambda: fixed_trial(network, fixed), "The captured step"):
                self.runner.fixed = fixed

    def _adapt(self, name: str, digest: str) -> None:
        if digest not in self._adapters:
            checkpoint = Checkpoint.load(name)
            if checkpoint.config.digest != digest:
                raise ModelError(f"The checkpoint {name!r} has been replaced since it was opened.")
            checkpoint.check_fits(self._identity)
            self._adapters[digest] = Adapter(checkpoint, self.runner.network.projections)

    def _enqueue(self, sequence: Sequence) -> None:
        if len(self.scheduler.waiting) < self.options.max_waiting:
            self.scheduler.add(sequence)
            if self.runner.speculator:
                self.runner.speculator.join(sequence)
        else:
            self._fail([sequence], f"{self.options.max_waiting} requests are already waiting (max_waiting).")

    @torch.inference_mode()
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

    def _fail(self, sequences: list[Sequence], reason: str, cause: Exception | None = None) -> None:
        for sequence in sequences:
            error = BackendError(reason)
            error.__cause__ = cause and cause.with_traceback(None)  # its frames would pin the step's tensors
            sequence.finish = error
            self.scheduler.remove(sequence)
        self._wake(sequences)

    def _wake(self, sequences: Iterable[Sequence]) -> None:
        """Wakes each event loop once, however many of the sequences are its own."""
        by_loop: defaultdict[asyncio.AbstractEventLoop, list[Sequence]] = defaultdict(list)
        for sequence in sequences:
            by_loop[sequence.loop].append(sequence)
        for loop, own in by_loop.items():
            try:
                loop.call_soon_threadsafe(_set_all, [each.changed for each in own])
            except RuntimeError:  # the loop has closed, so no one is listening
                for sequence in own:
                    self.scheduler.remove(sequence)


def _set_all(events: list[asyncio.Event]) -> None:
    for event in events:
        event.set()
