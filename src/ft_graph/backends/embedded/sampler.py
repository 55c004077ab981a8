"""Samples every row of a step at once, on the device, each with its own settings and seed."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from ft_graph.backends.embedded.sequence import Sequence

CANDIDATES = 256  # top-p is applied within the likeliest tokens, which spares sorting the vocabulary


class Settings(NamedTuple):
    """Each is [rows, 1]."""

    temperature: Tensor
    top_p: Tensor
    seed: Tensor
    may_end_at: Tensor

    @classmethod
    def of(cls, sequences: list[Sequence], device: torch.device) -> "Settings":
        requests = [each.request for each in sequences]
        floats = [(max(r.temperature, 1e-5), r.top_p if r.temperature else 0.0) for r in requests]
        integers = [(each.seed, len(each.request.prompt) + each.request.min_tokens) for each in sequences]
        return cls(
            *torch.tensor(floats, device=device).split(1, 1),
            *torch.tensor(integers, device=device).split(1, 1),
        )


class Sampler:
    def __init__(self, vocabulary_size: int, end_ids: Iterable[int], device: torch.device) -> None:
        self.vocabulary_size = vocabulary_size  # a model's rows past it spell nothing, and slots lie there
        self.end_ids = torch.tensor(list(end_ids), device=device, dtype=torch.long)

    def __call__(self, logits: Tensor, settings: Settings, positions: Tensor) -> Tensor:
        """[rows, vocabulary] to [rows]: the tokens at `positions`. It overwrites the logits."""
        logits, positions = logits[:, : self.vocabulary_size], positions[:, None]
        logits[:, self.end_ids] = logits[:, self.end_ids].masked_fill(
            positions < settings.may_end_at, -torch.inf
        )
        top, tokens = logits.topk(min(CANDIDATES, logits.shape[1]))
        probabilities = (top.float() / settings.temperature).softmax(-1)
        cumulative = probabilities.cumsum(-1)
        nucleus = (cumulative * (cumulative - probabilities < settings.top_p)).amax(-1, keepdim=True)
        choice = (cumulative < nucleus * uniform(settings.seed, positions)).sum(-1, keepdim=True)
        return tokens.gather(1, choice)[:, 0]


def uniform(seed: Tensor, position: Tensor) -> Tensor:
    """A draw in [0, 1) hashed from the two, so that a row's luck does not depend on the batch around it."""
    bits = (seed + position * 0x9E3779B9) & 0xFFFFFFFF
    for multiplier in (0x21F0AAAD, 0x735A2D97):
        bits = ((bits ^ (bits >> 15)) * multiplier) & 0xFFFFFFFF
    return ((bits ^ (bits >> 15)) >> 8) / 2**24
