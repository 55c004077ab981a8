"""Token sequences with a marked span, and batches of them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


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

    @classmethod
    def of(cls, examples: Sequence[Example], indices: list[int], device: torch.device) -> "Batch":
        rows = [examples[index] for index in indices]
        ids = pad_sequence([torch.tensor([*row.prefix, *row.span]) for row in rows], batch_first=True)
        in_span = pad_sequence(
            [torch.arange(row.length) >= len(row.prefix) for row in rows], batch_first=True
        )
        return cls(ids.to(device), in_span.to(device), indices)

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
