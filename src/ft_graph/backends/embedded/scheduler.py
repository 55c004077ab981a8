"""Decides what each step computes: who joins the batch, who waits, and how much prompt is read."""

from collections import deque
from typing import NamedTuple

from ft_graph.backends.embedded.cache import Cache, common_length
from ft_graph.backends.embedded.sequence import Sequence

HEADROOM = 256  # a span starts with this much room to decode into, and grows by half when that is used
WORTH_WAITING = 32  # tokens of shared prompt that are worth a step's wait


class Row(NamedTuple):
    sequence: Sequence
    length: int
    """How many of its pending tokens this step computes."""


class Scheduler:
    def __init__(self, cache: Cache, max_batch: int, prefill_tokens: int) -> None:
        self.cache, self.max_batch, self.prefill_tokens = cache, max_batch, prefill_tokens
        self.waiting: deque[Sequence] = deque()
        self.running: list[Sequence] = []  # oldest first

    def add(self, sequence: Sequence) -> None:
        """Queues a sequence. One that continues a finished one goes first, while that is still cached."""
        if self.waiting and self.cache.continues(
            *self.cache.longest_prefix(sequence.tokens, sequence.adapter)
        ):
            self.waiting.appendleft(sequence)
        else:
            self.waiting.append(sequence)

    def remove(self, sequence: Sequence) -> None:
        if sequence in self.running:
            self.running.remove(sequence)
            self.cache.release(sequence.span)
        elif sequence in self.waiting:
            self.waiting.remove(sequence)

    def next_step(self) -> list[Row]:
        """Every decoding sequence, and as much of the prompts as will not hold them up for long."""
        self._make_room()
        self._admit()
        rows, budget = [], self.prefill_tokens
        for sequence in self.running:
            length = min(sequence.readable, max(budget, 1))
            budget -= length - 1
            rows.append(Row(sequence, length))
        return rows

    def _make_room(self) -> None:
        """Grows the spans that are full. If the cache is too, the youngest sequence goes back to wait."""
        for sequence in [each for each in self.running if len(each.tokens) > each.span.size]:
            size = _size_for(sequence)
            while sequence in self.running and size - sequence.span.size > self.cache.room:
                self.waiting.appendleft(self.running[-1])
                self.remove(self.running[-1])
            if sequence in self.running:
                self.cache.resize(sequence.span, size)

    def _admit(self) -> None:
        deferred = 0
        while deferred < len(self.waiting) and len(self.running) + deferred < self.max_batch:
            sequence = self.waiting[deferred]
            reading = [each for each in self.running if each.pending > 1]
            size = _size_for(sequence)
            if size > self.cache.room or sum(each.pending for each in reading) >= self.prefill_tokens:
                break
            prefix = sequence.tokens[:-1]  # the last token is always computed, for its logits
            source, shared = self.cache.longest_prefix(prefix, sequence.adapter)
            peers = (each.tokens for each in reading if each.adapter is sequence.adapter)
            if any(common_length(tokens, prefix) >= shared + WORTH_WAITING for tokens in peers):
                deferred += 1  # its sibling is reading the same prompt
            else:
                sequence.span = self.cache.acquire(
                    size, sequence.adapter, source, sequence.reusable(source, shared)
                )
                sequence.states.clear()  # it may have been preempted
                self.running.append(sequence)
                del self.waiting[deferred]


def _size_for(sequence: Sequence) -> int:
    sampled = len(sequence.tokens) - len(sequence.request.prompt)
    return min(len(sequence.tokens) + max(HEADROOM, sampled // 2), sequence.limit)
