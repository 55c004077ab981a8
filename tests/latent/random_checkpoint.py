"""Checkpoints with random weights, none of them zero, so that every part shows in the logits."""

import torch

from ft_graph.backends.embedded.weights import load_weights
from ft_graph.latent.checkpoint import Checkpoint
from ft_graph.latent.config import CheckpointConfig, CodebookShape, LoraShape
from ft_graph.latent.identity import identify
from ft_graph.latent.model import LatentModel
from tests.scripted import dialect_of


def randomised(model, config, seed=0):
    """`model`, hooked by a random checkpoint."""
    torch.manual_seed(seed)
    latent = LatentModel(model, Checkpoint(config))
    with torch.no_grad():
        for weight in latent.lora_weights():
            weight.normal_(std=0.05)
        if codebook := latent.checkpoint.codebook:
            codebook.slot_embedding.normal_(std=0.1)
            codebook.scale.fill_(4.0)
        if router := latent.checkpoint.router:
            router.beta.normal_(std=0.5)
            router.mlp[-1].weight.mul_(50)
    return latent


def random_checkpoint(
    model, variant, folder, *, slots=4, lora=True, router=True, radius=None, task="math", seed=0
):
    """Writes one for the named model. `slots=0` leaves the codebook out; `radius=0` makes all outliers."""
    model, weights = str(model), load_weights(str(model), "cpu", "float32")
    base = identify(model, weights)
    config = CheckpointConfig(
        base=base,
        task=task,
        variant=variant,
        layer=max(1, base.layers * 2 // 3),
        first_reserved_id=dialect_of(model).vocabulary.tokenizer.get_vocab_size(),
        codebook=CodebookShape(entries=32, slots=slots) if slots else None,
        lora=LoraShape() if lora else None,
        router_width=16 if router else None,
    )
    checkpoint = randomised(weights, config, seed).trained()
    if radius is not None:
        checkpoint.router.radius.fill_(radius)
    checkpoint.save(folder)
    return str(folder)


def training_model(folder):
    """The checkpoint in a folder, as training runs it, in float32."""
    checkpoint = Checkpoint.load(folder)
    weights = load_weights(checkpoint.config.base.name, "cpu", "float32")
    return LatentModel(weights, checkpoint).requires_grad_(False)


def training_forward(latent, ids):
    """Logits [tokens, vocabulary] for one sequence, and the router's score if the sequence is a prompt."""
    states = latent(torch.tensor([ids]))
    return latent.logits(states)[0], latent.checkpoint.score(states).item()
