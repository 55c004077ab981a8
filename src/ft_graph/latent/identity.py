"""Tells whether a model is the one that a checkpoint was trained on, and whether it can be hooked."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor

from ft_graph.errors import ModelError
from ft_graph.latent.config import BaseIdentity

HOOKABLE = ("llama", "mistral", "qwen2", "qwen3", "smollm3")
SAMPLED = ("self_attn.q_proj", "self_attn.v_proj", "mlp.down_proj")
SAMPLE_WIDTH = 32


def identify(name: str, model: Any) -> BaseIdentity:
    """The identity of a transformers model, with any adapter of its own already merged."""
    return _identify(name, model.config, model.get_parameter)


def identify_folder(name: str, folder: Path) -> BaseIdentity:
    """The identity of the model saved in a folder, from a few bytes of its weights."""
    from transformers import AutoConfig

    def weight(key: str) -> Any:
        for path in sorted(folder.glob("*.safetensors")):
            weights: Any = safe_open(path, "pt")
            if key in set(weights.keys()):
                return weights.get_slice(key)
        raise ModelError(f"{name!r} has no weight named {key}, so no checkpoint can be matched to it.")

    return _identify(name, AutoConfig.from_pretrained(folder), weight)


def check_same(trained_on: BaseIdentity, given: BaseIdentity) -> None:
    refusal = f"The checkpoint was trained on {trained_on.name!r}, and {given.name!r} has"
    for field in ("model_type", "layers", "hidden_size", "vocab_size"):
        if (found := getattr(given, field)) != (wanted := getattr(trained_on, field)):
            raise ModelError(f"{refusal} {field} {found}, not {wanted}.")
    ours, theirs = torch.tensor(trained_on.sample), torch.tensor(given.sample)
    slack = float(ours.abs().mean()) * 2**-9  # both tolerances are a few roundings to bfloat16
    if ours.shape != theirs.shape or not torch.allclose(ours, theirs, rtol=2**-6, atol=slack):
        raise ModelError(f"{refusal} the same shape but other weights.")


def check_hookable(name: str, config: Any) -> None:
    if config.model_type not in HOOKABLE:
        raise ModelError(
            f"{name!r} is a {config.model_type} model. A codebook can be hooked into {', '.join(HOOKABLE)}."
        )


def _identify(name: str, config: Any, weight: Callable[[str], Tensor]) -> BaseIdentity:
    check_hookable(name, config)
    last = f"model.layers.{config.num_hidden_layers - 1}"
    rows = [weight(f"{last}.{module}.weight")[0, :SAMPLE_WIDTH] for module in SAMPLED]
    return BaseIdentity(
        name=name,
        model_type=config.model_type,
        layers=config.num_hidden_layers,
        hidden_size=config.hidden_size,
        vocab_size=config.vocab_size,
        sample=tuple(torch.cat(rows).tolist()),
    )
