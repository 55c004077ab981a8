"""Decoding with fixed shapes. On CUDA a step is one graph of compiled layers; elsewhere it runs as written.

A step feeds its own samples to the next on the device, so a burst of steps needs one host sync, and
the host streams the last burst's text while the device works on this one.
"""

import threading
from collections.abc import Callable

import torch
from torch import Tensor

from ft_graph.backends.embedded.adapter import Adapter
from ft_graph.backends.embedded.attention import Layout
from ft_graph.backends.embedded.gpu_attention import FlashLayout
from ft_graph.backends.embedded.network import Adapted, Network, run_layer
from ft_graph.backends.embedded.sampler import Sampler, Settings
from ft_graph.backends.embedded.sequence import Sequence
from ft_graph.errors import BackendError, explain

BURST = 8  # about 30 ms on a GPU: how long a newcomer or an abort may wait
LEAST_ROWS = 8  # so that one person's turn, with its guesses, needs few shapes to be compiled
CAPTURING = threading.Lock()  # a process can capture only one graph at a time

Guess = tuple[Sequence, tuple[int, ...]]
"""A sequence, and the tokens that are guessed to follow it, if any."""


class CaptureError(BackendError):
    pass


class FixedStep:
    """The step for one count of rows, one bound on their lengths and one set of adapters."""

    def __init__(
        self, network: Network, sampler: Sampler, rows: int, longest: int, adapters: list[Adapter]
    ) -> None:
        self.network, self.sampler, self.adapters = network, sampler, adapters
        self.bounds = torch.tensor([1, longest])
        with network.device:
            self.inputs = torch.zeros(3 + len(adapters) + network.depth, rows, dtype=torch.long)
            self.queries = torch.arange(rows + 1, dtype=torch.int32)
            self.settings = Settings(*torch.ones(4, rows, 1), *torch.ones(3, rows, 1, dtype=torch.long))
            self.present = torch.zeros(rows, sampler.vocabulary_size, dtype=torch.bool)
        self.run: Callable[..., Tensor] = run_layer
        self.replay = self.advance

    def decode(self, rows: list[Guess], steps: int) -> list[list[int]]:
        """The next `steps` tokens of each row."""
        self.load(rows)
        sampled = []
        for _ in range(steps):
            self.replay()
            sampled.append(self.inputs[0].clone())
        return torch.stack(sampled, dim=1)[: len(rows)].tolist()

    def load(self, rows: list[Guess]) -> None:
        """A guess is a row like any other: it reads its sequence's span, as far as its own place."""
        columns = [
            [
                (path or each.tokens)[-1],
                len(each.span.tokens) + len(path),
                each.span.start,
                *(each.adapter is adapter for adapter in self.adapters),
                *each.unseen(self.network.depth),
            ]
            for each, path in rows
        ]
        height, width = self.inputs.shape
        padding = [[0, 0, self.network.capacity] + [0] * (height - 3)] * (width - len(rows))
        self.inputs.copy_(torch.tensor(columns + padding).T)
        self.present.zero_()
        if sequences := [each for each, _ in rows]:
            for buffer, values in zip(
                self.settings, Settings.of(sequences, self.network.device), strict=True
            ):
                buffer[: len(rows)] = values
            if (present := self.sampler.present(sequences, [path for _, path in rows])) is not None:
                self.present[: len(rows)] = present

    def advance(self) -> None:
        """One step, which leaves the next one's inputs in place of its own."""
        tokens, positions, starts = self.inputs[:3]
        masks, unseen = self.inputs[3:].split([len(self.adapters), self.network.depth])
        lengths = positions + 1 - unseen  # [layers, rows]
        offsets = torch.cat([starts, starts[-1:] + lengths[-1, -1:]]).int()
        layouts: list[Layout] = [
            FlashLayout(write, offsets, length, self.queries, self.bounds)
            for write, length in zip(starts + lengths - 1, lengths.int(), strict=True)
        ]
        adapted = [
            Adapted(adapter, mask[:, None].bool()) for adapter, mask in zip(self.adapters, masks, strict=True)
        ]
        states = self.network.states(tokens, positions, layouts, adapted, self.run)
        positions += 1
        self.logits = self.network.head(states)
        tokens.copy_(self.sampler(self.logits, self.settings, positions, self.present))
        self.present.scatter_(1, tokens[:, None], True)

    def capture(self, pool: torch.cuda._POOL_HANDLE, side: torch.cuda.Stream) -> None:
        """Compiles and records the step. It runs on padding rows, so no sequence's cache is touched."""
        self.run = torch.compile(run_layer, dynamic=False, fullgraph=True)
        self.load([])
        graph = torch.cuda.CUDAGraph()
        with CAPTURING, torch._dynamo.config.patch(recompile_limit=256):
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                self.advance()
                self.advance()
            torch.cuda.current_stream().wait_stream(side)
            # On the stream that warmed it up, whose cuBLAS workspace therefore exists.
            with torch.cuda.graph(graph, pool, side, capture_error_mode="thread_local"):
                self.advance()
        self.replay = graph.replay


class FixedSteps:
    """Makes each shape of step when it is first needed."""

    def __init__(self, network: Network, sampler: Sampler) -> None:
        self.network, self.sampler = network, sampler
        self.steps: dict[tuple[int, int, frozenset[Adapter]], FixedStep] = {}
        self.graphs: tuple[torch.cuda._POOL_HANDLE, torch.cuda.Stream] | None = None
        """The memory and the stream that all its graphs share."""

    def decode(self, rows: list[Guess], most: int) -> tuple[list[list[int]], Tensor]:
        """A burst that ends before any sequence outgrows its span or its budget, and its last logits."""
        sequences = [each for each, _ in rows]
        steps = min(most, *(min(each.span.size + 1, each.limit) - len(each.tokens) for each in sequences))
        longest = max(len(each.tokens) + len(path) + steps for each, path in rows)
        step = self.step(len(rows), longest, frozenset(each.adapter for each in sequences if each.adapter))
        return step.decode(rows, steps), step.logits[: len(rows)]

    def step(self, rows: int, longest: int, adapters: frozenset[Adapter]) -> FixedStep:
        rows, longest = power_of_two(max(rows, LEAST_ROWS)), power_of_two(max(longest, 1024))
        if not (step := self.steps.get((rows, longest, adapters))):
            step = FixedStep(self.network, self.sampler, rows, longest, list(adapters))
            try:
                self._capture(step)
            except Exception as error:  # the compiler's and the driver's errors share no base class
                raise CaptureError(
                    f"A CUDA graph of {rows} rows cannot be captured: {explain(error)}"
                ) from error
            self.steps[rows, longest, adapters] = step
        return step

    def _capture(self, step: FixedStep) -> None:
        if self.network.device.type == "cuda":
            with torch.cuda.device(self.network.device):
                self.graphs = self.graphs or (torch.cuda.graph_pool_handle(), torch.cuda.Stream())
                step.capture(*self.graphs)


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
