"""Stage 2: the next-token loss on the solution, with no hint, through the slots and the LoRA."""

import torch.nn.functional as F
from torch import Tensor, nn

from ft_graph.training.examples import Batch
from ft_graph.training.settings import FinetuningSettings
from ft_graph.training.trainer import Objective


class Finetuning(Objective):
    def losses(self, batch: Batch, progress: float) -> Tensor:
        states, taught = self.latent(batch.ids)[:, :-1], batch.in_span[:, 1:]
        logits = self.latent.logits(states[taught])  # the prompt's would cost as much again, for nothing
        losses = F.cross_entropy(logits, batch.ids[:, 1:][taught], reduction="none")
        return losses.new_zeros(taught.shape).masked_scatter(taught, losses).sum(1) / taught.sum(1)

    def rates(self, settings: FinetuningSettings) -> list[tuple[list[nn.Parameter], float]]:
        rates = [(self.latent.lora_weights(), settings.rate)]
        if codebook := self.latent.checkpoint.codebook:
            rest = [weight for name, weight in codebook.named_parameters() if not name.startswith("refiner.")]
            rates.append((rest, settings.rate * settings.codebook_factor))
            rates.append((list(codebook.refiner.parameters()), settings.rate * settings.refiner_factor))
        return rates
