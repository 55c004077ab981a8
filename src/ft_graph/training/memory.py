"""Decides whether activations are kept for the backward pass, or computed again in it."""

from ft_graph.backends.embedded.network import free_bytes
from ft_graph.latent.model import LatentModel


def spare_memory(latent: LatentModel, tokens: int, wanted: bool | None) -> None:
    """Turns on gradient checkpointing if it is `wanted` or, where that is not said, needed."""
    model = latent.model
    if activation_bytes(latent, tokens) > free_bytes(model.device) / 2 if wanted is None else wanted:
        model.gradient_checkpointing_enable({"use_reentrant": False})
        model.disable_input_require_grads()  # nothing below L needs a backward


def activation_bytes(latent: LatentModel, tokens: int) -> int:
    """A rough bound. `benchmarks.training_memory` has it beside a trace."""
    config, layers = latent.model.config, len(latent.layers) - latent.checkpoint.config.layer
    return int(
        tokens
        * layers
        * (20 * config.hidden_size + 7 * config.intermediate_size)
        * latent.model.dtype.itemsize
    )
