"""Samples every row of a step at once, on the device, each with its own settings and seed."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from ft_graph.backends.embedded.sequence import Sequence

CANDIDATES = 256  # tokens are drawn from this many of the likeliest, which spares sorting the vocabulary


class Settings(NamedTuple):
    """Each is [rows, 1]."""

    temperature: Tensor
    top_p: Tensor
    min_p: Tensor
    presence_penalty: Tensor
    top_k: Tensor
    seed: Tensor
    may_end_at: Tensor

    @classmethod
    def of(cls, sequences: list[Sequence], device: torch.device) -> Settings:
        floats, integers = [], []
        for sequence in sequences:
            r = sequence.request
            top_p, top_k = r.top_p if r.temperature else 0.0, r.top_k if r.top_k > 0 else CANDIDATES
            floats.append((max(r.temperature, 1e-5), top_p, r.min_p, r.presence_penalty))
            integers.append((min(top_k, CANDIDATES), sequence.seed, len(r.prompt) + r.min_tokens))
        return cls(
            *torch.tensor(floats, device=device).split(1, 1),
            *torch.tensor(integers, device=device).split(1, 1),
        )


class Sampler:
    def __init__(self, vocabulary_size: int, end_ids: Iterable[int], device: torch.device) -> None:
        self.vocabulary_size = vocabulary_size  # a model's rows past it spell nothing, and slots lie there
        self.end_ids = torch.tensor(list(end_ids), device=device, dtype=torch.long)

    def __call__(
        self, logits: Tensor, settings: Settings, positions: Tensor, present: Tensor | None = None
    ) -> Tensor:
        """[rows, vocabulary] to [rows]: the tokens at `positions`. It overwrites the logits.

        The order is vLLM's: the penalty on the tokens that are `present`, temperature, min-p, top-k, top-p.
        """
        logits, positions = logits[:, : self.vocabulary_size], positions[:, None]
        if present is not None:
            logits = logits - present * settings.presence_penalty
        logits[:, self.end_ids] = logits[:, self.end_ids].masked_fill(
            positions < settings.may_end_at, -torch.inf
        )
        top, tokens = logits.topk(min(CANDIDATES, logits.shape[1]))
        top = top.float() / settings.temperature
        kth = top.gather(1, settings.top_k.clamp(max=top.shape[1]) - 1)
        least = torch.maximum(kth, top[:, :1] + settings.min_p.log())
        probabilities = top.masked_fill(top < least, -torch.inf).softmax(-1)
        cumulative = probabilities.cumsum(-1)
        nucleus = (cumulative * (cumulative - probabilities < settings.top_p)).amax(-1, keepdim=True)
        choice = (cumulative < nucleus * uniform(settings.seed, positions)).sum(-1, keepdim=True)
        return tokens.gather(1, choice)[:, 0]

    def present(
        self, sequences: list[Sequence], guesses: list[tuple[int, ...]] | None = None
    ) -> Tensor | None:
        """[rows, vocabulary]: the tokens that each is penalised for, or None if no row has a penalty."""
        if not any(each.request.presence_penalty for each in sequences):
            return None
        present = torch.zeros(len(sequences), self.vocabulary_size, dtype=torch.bool)
        for row, sequence in enumerate(sequences):
            present.numpy()[row, [*sequence.penalised, *(guesses[row] if guesses else ())]] = True
        return present.to(self.end_ids.device)

    def likeliest(self, logits: Tensor, count: int) -> dict[int, float]:
        """One row's likeliest tokens, best first, with the model's own log-probabilities."""
        logprobs, tokens = logits[: self.vocabulary_size].float().log_softmax(-1).topk(count)
        return dict(zip(tokens.tolist(), logprobs.tolist(), strict=True))


def uniform(seed: Tensor, position: Tensor) -> Tensor:
    """A draw in [0, 1) hashed from the two, so that a row's luck does not depend on the batch around it."""
    bits = (seed + position * 0x9E3779B9) & 0xFFFFFFFF
    for multiplier in (0x21F0AAAD, 0x735A2D97):
        bits = ((bits ^ (bits >> 15)) * multiplier) & 0xFFFFFFFF
    return ((bits ^ (bits >> 15)) >> 8) / 2**24
