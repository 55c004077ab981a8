"""A transformers model, run layer by layer on a flat list of tokens over the arena."""

from typing import Any

import psutil
import torch
from torch import Tensor

from ft_graph.backends.embedded import attention
from ft_graph.backends.embedded.attention import Layout
from ft_graph.backends.embedded.fusion import fuse_projections

SCRATCH = 16  # places past the cache's capacity, for the padding rows of a fixed-shape step


class Network:
    def __init__(self, model: Any, cache_tokens: int | None, max_batch: int) -> None:
        self.decoder, self.head, self.device = (
            model.get_decoder(),
            model.get_output_embeddings(),
            model.device,
        )
        config = model.config
        config._attn_implementation = attention.NAME
        for layer in self.decoder.layers:
            fuse_projections(layer)

        layers, heads, size = (
            config.num_hidden_layers,
            config.num_key_value_heads,
            self.decoder.layers[0].self_attn.head_dim,
        )
        token_bytes = layers * 2 * heads * size * model.dtype.itemsize
        window = config.max_position_embeddings
        self.capacity: int = cache_tokens or min(spare_bytes(self.device) // token_bytes, max_batch * window)
        self.window: int = min(window, self.capacity)
        self.arena = torch.empty(
            layers, 2, self.capacity + SCRATCH, heads, size, dtype=model.dtype, device=self.device
        )
        self.kv = [layer.unbind() for layer in self.arena]

    def states(self, tokens: Tensor, positions: Tensor, layout: Layout) -> Tensor:
        """[tokens] to the last layer's normalised states, [tokens, hidden]."""
        hidden = self.decoder.embed_tokens(tokens[None])
        rotary = self.decoder.rotary_emb(hidden, positions[None])
        for layer, kv in zip(self.decoder.layers, self.kv, strict=True):
            hidden = layer(hidden, position_embeddings=rotary, layout=layout, kv=kv)
        states: Tensor = self.decoder.norm(hidden)[0]
        return states


def spare_bytes(device: torch.device) -> int:
    """What the cache may take, leaving room for activations, a second model and the rest of the program."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0] // 2
    return min(int(psutil.virtual_memory().available) // 4, 8 * 2**30)
