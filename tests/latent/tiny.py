"""Real architectures at a size that runs in milliseconds."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from ft_graph.latent.config import CheckpointConfig, CodebookShape, LoraShape
from ft_graph.latent.identity import identify
from tests.latent.random_checkpoint import randomised

LAYER = 2


def tiny_model(model_type="llama", seed=0, **changes):
    torch.manual_seed(seed)
    shape = {"vocab_size": 100, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 4}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}
    config = AutoConfig.for_model(model_type, initializer_range=0.2, **shape | heads | changes)
    return AutoModelForCausalLM.from_config(config).eval()


def tiny_config(model, **changes):
    settings = {
        "task": "math",
        "variant": "portable",
        "layer": LAYER,
        "first_reserved_id": model.config.vocab_size,
        "codebook": CodebookShape(entries=16, slots=3, heads=4),
        "lora": LoraShape(rank=2, alpha=6, dropout=0.2),
        "router_width": 8,
    }
    return CheckpointConfig(base=identify("tiny", model), **settings | changes)


def tiny_latent(model_type="llama", **changes):
    model = tiny_model(model_type)
    return randomised(model, tiny_config(model, **changes))
