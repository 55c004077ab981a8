"""GainRouter, which says from one prefill whether thinking would pay: LC-FT's section 3.5."""

import math
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ft_graph.latent.config import NO_SCORE, SCORE_LIMIT

TAU = 1.0
INLIERS = 0.99
FOLDS = 5
DIRECTIONS = 128
FLOOR = 0.25  # the variance, of about 1 for a coordinate, below which a direction is not shrunk much


class Features(NamedTuple):
    question: Tensor  # [rows, H]
    thoughts: Tensor  # [rows, K, H]


class Decision(NamedTuple):
    margin: Tensor
    """z − θ′. The question escalates from 0 up."""
    length_gap: Tensor
    """Δ̂: how much longer the slow answer is expected to be, in mean fast answers."""


class Whitener(nn.Module):
    """Centres states, scales each coordinate, and shrinks the few directions in which they vary most.

    Those mostly tell the next token. Left as they are, they drown out what kind of question it is.
    """

    centre: Tensor
    spread: Tensor
    directions: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(shape))
        self.register_buffer("spread", torch.ones(shape))
        self.register_buffer("directions", torch.zeros(shape[-1], min(DIRECTIONS, shape[-1])))

    def fit(self, rows: Tensor) -> Self:
        spread = rows.std(0, correction=0)
        self.centre, self.spread = rows.mean(0), spread + 0.1 * spread.mean() + 1e-6
        scaled = ((rows - self.centre) / self.spread).flatten(0, -2).double()
        _, lengths, axes = torch.svd_lowrank(scaled, min(2 * DIRECTIONS, *scaled.shape), niter=4)
        shrinkage = 1 - (1 + lengths.square() / len(scaled) / FLOOR).rsqrt()
        found = (axes * shrinkage.sqrt()).float()
        self.directions = F.pad(found, (0, self.directions.shape[1] - found.shape[1])).contiguous()
        return self

    def forward(self, rows: Tensor) -> Tensor:
        scaled = (rows - self.centre) / self.spread
        return (scaled - scaled @ self.directions @ self.directions.T) / math.sqrt(FLOOR)

    def distance(self, rows: Tensor) -> Tensor:
        """Mahalanobis's, from the centre."""
        whitened: Tensor = self(rows)
        return whitened.square().mean(-1).sqrt()


class Router(nn.Module):
    radius: Tensor

    def __init__(self, hidden_size: int, slots: int, width: int) -> None:
        super().__init__()
        self.whiten_question = Whitener(hidden_size)
        self.whiten_thoughts = Whitener(slots, hidden_size)
        self.register_buffer("radius", torch.tensor(math.inf))
        self.project_question = nn.Linear(hidden_size, width)
        self.project_thoughts = nn.Linear(hidden_size, width)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(0.1)))
        self.mlp = nn.Sequential(nn.Linear(2 * width, width), nn.GELU(), nn.Linear(width, 1))
        self.length_head = nn.Linear(2, 1)
        self.theta = nn.Parameter(torch.tensor(0.0))
        self.beta = nn.Parameter(torch.zeros(2))

    def forward(self, features: Features) -> Decision:
        q = F.normalize(self.project_question(self.whiten_question(features.question)), dim=-1)
        t = F.normalize(self.project_thoughts(self.whiten_thoughts(features.thoughts)), dim=-1)
        log_a = (torch.einsum("rd,rkd->rk", q, t) / self.log_temperature.exp()).log_softmax(-1)
        r = torch.einsum("rk,rkd->rd", log_a.exp(), t)
        z = self.mlp(torch.cat([q, r], -1)).squeeze(-1)

        s = F.cosine_similarity(q, r, dim=-1)
        u = -(log_a.exp() * log_a).sum(-1) / math.log(max(t.shape[1], 2))
        length_gap = self.length_head(torch.stack([s, u], -1)).squeeze(-1)
        threshold = self.theta + (self.beta[0] * u + self.beta[1] * torch.tanh(length_gap / TAU)).clamp(-1, 1)
        return Decision(z - threshold, length_gap)

    def fit_domain(self, features: Features) -> None:
        """Records the training questions' centre, and how far from it a new one of their kind would lie."""
        questions, fold = features.question, torch.arange(len(features.question)) % FOLDS
        distances = [
            self.whiten_question.fit(questions[fold != each]).distance(questions[fold == each])
            for each in fold.unique()
            if len(questions) > 1
        ]
        self.radius = torch.cat(distances).quantile(INLIERS) if distances else torch.tensor(0.0)
        self.whiten_question.fit(questions)
        self.whiten_thoughts.fit(features.thoughts)

    def score(self, features: Features) -> Tensor:
        """z − θ′ for each row, or `NO_SCORE` for one that is unlike the training questions."""
        margin = self(features).margin.clamp(-SCORE_LIMIT, SCORE_LIMIT)
        return torch.where(self.whiten_question.distance(features.question) <= self.radius, margin, NO_SCORE)
