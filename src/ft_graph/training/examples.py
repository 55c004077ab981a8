"""Token sequences with a marked span, and batches of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

WIDTH_STEP = 8  # kernels are compiled and kept for each shape, so there should be few


class Example(NamedTuple):
    """A prefix, and the span after it that a loss is about: a hint, the slots or a solution."""

    prefix: Sequence[int]
    span: Sequence[int]

    @property
    def length(self) -> int:
        return len(self.prefix) + len(self.span)


class Batch(NamedTuple):
    ids: Tensor  # [rows, tokens], padded on the right
    in_span: Tensor  # [rows, tokens]
    indices: list[int]
    """Each row's place among the examples."""
    lower: Tensor | None = None
    """[rows, tokens, H] as they enter layer L, where those are known."""

    @classmethod
    def of(cls, examples: Sequence[Example], indices: list[int], device: torch.device) -> Batch:
        rows = [examples[index] for index in indices]
        width = math.ceil(max(row.length for row in rows) / WIDTH_STEP) * WIDTH_STEP
        ids = [[*row.prefix, *row.span] + [0] * (width - row.length) for row in rows]
        in_span = [[len(row.prefix) <= place < row.length for place in range(width)] for row in rows]
        return cls(torch.tensor(ids, device=device), torch.tensor(in_span, device=device), indices)

    def pool(self, states: Tensor) -> Tensor:
        """Each row's mean over its span: [rows, tokens, H] to [rows, H]."""
        return (states.float() * self.in_span[..., None]).sum(1) / self.in_span.sum(1, keepdim=True)


def batches(
    examples: Sequence[Example], indices: Sequence[int], size: int, device: torch.device
) -> list[Batch]:
    """The chosen examples, with those of like length together so that little of the work is padding."""
    ordered = sorted(indices, key=lambda index: examples[index].length)
    return [
        Batch.of(examples, ordered[start : start + size], device) for start in range(0, len(ordered), size)
    ]
