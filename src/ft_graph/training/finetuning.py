"""Stage 2: the next-token loss on the solution, with no hint, through the slots and the LoRA."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ft_graph.training.examples import Batch
from ft_graph.training.settings import FinetuningSettings
from ft_graph.training.trainer import Objective

CHUNK = 512  # tokens


class Finetuning(Objective):
    def losses(self, batch: Batch, progress: float) -> Tensor:
        states, taught = self.latent(batch.ids, batch.lower)[:, :-1], batch.in_span[:, 1:]
        losses = self.surprises(states[taught], batch.ids[:, 1:][taught])
        return losses.new_zeros(taught.shape).masked_scatter(taught, losses).sum(1) / taught.sum(1)

    def surprises(self, states: Tensor, tokens: Tensor) -> Tensor:
        """Logits outweigh all else, so they are made a chunk at a time, and again for the backward pass."""
        chunks = zip(states.split(CHUNK), tokens.split(CHUNK), strict=True)
        return torch.cat([checkpoint(self._surprise, *chunk, use_reentrant=False) for chunk in chunks])

    def _surprise(self, states: Tensor, tokens: Tensor) -> Tensor:
        return F.cross_entropy(self.latent.logits(states), tokens, reduction="none")

    def rates(self, settings: FinetuningSettings) -> list[tuple[list[nn.Parameter], float]]:
        rates = [(self.latent.lora_weights(), settings.rate)]
        if codebook := self.latent.checkpoint.codebook:
            rest = [weight for name, weight in codebook.named_parameters() if not name.startswith("refiner.")]
            rates.append((rest, settings.rate * settings.codebook_factor))
            rates.append((list(codebook.refiner.parameters()), settings.rate * settings.refiner_factor))
        return rates
