"""Stage 1: the slots' states are drawn towards the states of a frozen model that reads the hint."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch
import torch.nn.functional as F
from torch import Tensor

from ft_graph.latent.codebook import Codebook
from ft_graph.latent.model import LatentModel
from ft_graph.training.examples import Batch, Example, batches
from ft_graph.training.progress import track
from ft_graph.training.trainer import Objective


class Alignment(Objective):
    """α(1 − cos at L) + β·mean over later layers of (1 − cos)."""

    def __init__(self, latent: LatentModel, targets: Tensor) -> None:
        super().__init__(latent)
        self.targets = targets

    def losses(self, batch: Batch, progress: float) -> Tensor:
        ours = pooled_states(self.latent, batch)
        distance = 1 - F.cosine_similarity(ours, self.targets[batch.indices].to(ours.device), dim=-1)
        beta = 0.5 * min(max((progress - 0.3) / 0.4, 0), 1)
        return (1 - beta) * distance[:, 0] + beta * distance[:, 1:].mean(1)


@torch.no_grad()
def hint_targets(latent: LatentModel, hinted: Sequence[Example], batch_size: int) -> Tensor:
    """The frozen model's states over each hint. A sequence with no slots is untouched by the codebook."""
    targets: dict[int, Tensor] = {}
    for batch in track(batches(hinted, range(len(hinted)), batch_size, latent.model.device), "Reading hints"):
        targets.update(zip(batch.indices, pooled_states(latent, batch).cpu(), strict=True))
    return torch.stack([targets[index] for index in range(len(hinted))])


@torch.no_grad()
def fit_to_model(codebook: Codebook, latent: LatentModel, prompt: Sequence[int]) -> None:
    """Makes the slots look like the text around them: a prompt's last token, at the stream's size at L."""
    ids = torch.tensor([prompt], device=latent.model.device)
    with upper_states(latent) as states:
        latent(ids)
    codebook.slot_embedding.copy_(latent.model.get_input_embeddings()(ids[0, -1]))
    codebook.scale.copy_(states[0].float().square().mean(-1).sqrt().median())  # the first token's is huge


def pooled_states(latent: LatentModel, batch: Batch) -> Tensor:
    """Each span's mean state as it enters layer L and leaves each layer from L on: [rows, layers, H]."""
    with upper_states(latent) as states:
        latent(batch.ids, batch.lower)
    return torch.stack([batch.pool(each) for each in states], 1)


@contextmanager
def upper_states(latent: LatentModel) -> Iterator[list[Tensor]]:
    states: list[Tensor] = []
    layers = latent.layers[latent.checkpoint.config.layer :]
    with ExitStack() as hooks:
        hooks.enter_context(layers[0].register_forward_pre_hook(lambda _, args: states.append(args[0])))
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(lambda _, __, output: states.append(output)))
        yield states
