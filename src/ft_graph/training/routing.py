"""Trains GainRouter on paired fast and slow runs."""

from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ft_graph.latent.model import LatentModel
from ft_graph.latent.router import FOLDS, Features, Router
from ft_graph.training.examples import Example, batches
from ft_graph.training.progress import track
from ft_graph.training.settings import RouterSettings

BETA_DECAY = 1e-4
VALIDATION_EVERY = 5
LEAST_VALIDATION = 20
MISSES = 0.02  # the share of turns that may be answered fast, though only thinking gets them right


class Pair(NamedTuple):
    """One problem, answered both ways."""

    fast_right: bool
    fast_tokens: int
    slow_right: bool
    slow_tokens: int

    @property
    def label(self) -> bool | None:
        """Whether only thinking gets it right; None if neither way does."""
        return False if self.fast_right else True if self.slow_right else None


@torch.no_grad()
def read_features(latent: LatentModel, prompts: Sequence[Example], batch_size: int) -> Features:
    rows: dict[int, Features] = {}
    for batch in track(batches(prompts, range(len(prompts)), batch_size, latent.model.device), "Features"):
        for index, states in zip(batch.indices, latent(batch.ids), strict=True):
            rows[index] = latent.checkpoint.features(states[None, : prompts[index].length])
    parts = zip(*(rows[index] for index in range(len(prompts))), strict=True)
    return Features(*(torch.cat(part).cpu() for part in parts))


def fit_router(router: Router, features: Features, pairs: Sequence[Pair], settings: RouterSettings) -> None:
    """Given enough pairs, it keeps a fifth aside and ends at the epoch that routes those best."""
    router.fit_domain(features)
    labels = torch.tensor([bool(pair.label) for pair in pairs]).float()
    fast, slow = torch.tensor([(pair.fast_tokens, pair.slow_tokens) for pair in pairs]).float().T
    gaps = (slow - fast) / fast.mean()  # Δ

    labelled = [row for row, pair in enumerate(pairs) if pair.label is not None]
    validation = labelled[::VALIDATION_EVERY] if len(labelled) >= VALIDATION_EVERY * LEAST_VALIDATION else []
    training = torch.tensor(sorted(set(labelled) - set(validation)))
    positives = labels[training].sum()
    balance = ((len(training) - positives) / positives).clamp(0.1, 10)

    def losses(rows: Tensor | list[int]) -> tuple[Tensor, Tensor]:
        margin, length_gap = router(Features(features.question[rows], features.thoughts[rows]))
        routing = F.binary_cross_entropy_with_logits(margin, labels[rows], pos_weight=balance)
        length = F.smooth_l1_loss(length_gap, gaps[rows])
        return routing, settings.length_weight * length + BETA_DECAY * router.beta.square().sum()

    # A head that had to climb to the mean would bend s and u on its way.
    router.length_head.bias.data.fill_(gaps[training].mean())
    optimizer = torch.optim.AdamW(router.parameters(), settings.rate)
    best, least = router.state_dict(), torch.inf
    for _ in track(range(settings.epochs), "Router"):
        for rows in training[torch.randperm(len(training))].split(settings.batch_size):
            routing, auxiliary = losses(rows)
            (routing + auxiliary).backward()
            optimizer.step()
            optimizer.zero_grad()
        if validation and (loss := losses(validation)[0].item()) < least:
            best, least = deepcopy(router.state_dict()), loss
    router.load_state_dict(best)


def fit_with_care(
    router: Router, features: Features, pairs: Sequence[Pair], settings: RouterSettings
) -> float:
    """Fits it, with the threshold at which `MISSES` holds on unseen folds. Returns the share below that."""
    margins, fold = torch.empty(len(pairs)), torch.arange(len(pairs)) % FOLDS
    for each in range(FOLDS):
        seen, rival = (fold != each).nonzero()[:, 0].tolist(), deepcopy(router)
        fit_router(
            rival, Features(*(part[seen] for part in features)), [pairs[row] for row in seen], settings
        )
        margins[fold == each] = rival(Features(*(part[fold == each] for part in features))).margin.detach()
    needy = margins[[bool(pair.label) for pair in pairs]].sort().values
    allowed = int(MISSES * len(pairs))
    threshold = needy[allowed] if allowed < len(needy) else margins.max()
    fit_router(router, features, pairs, settings)
    router.theta.data += threshold
    return (margins < threshold).float().mean().item()
