"""A transformers model's weights, run layer by layer on a flat list of tokens over the arena."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import psutil
import torch
from torch import Tensor

from ft_graph.backends.embedded.adapter import Adapter
from ft_graph.backends.embedded.arena import Arena, CpuArena
from ft_graph.backends.embedded.attention import Layout, MakeLayout
from ft_graph.backends.embedded.cpu_attention import CpuLayout
from ft_graph.backends.embedded.gpu_attention import PaddedLayout
from ft_graph.backends.embedded.layer import Layer, Norm, Rotary
from ft_graph.backends.embedded.products import Blocked, product

LEAST_CACHE = 8192  # tokens; with less, a passing shortage of memory would cripple the model for good
SCRATCH = 16  # places past the cache's capacity, for a step's padding to write to


class Adapted(NamedTuple):
    """The tokens of a step that run under an adapter."""

    adapter: Adapter
    mask: Tensor  # [tokens, 1]
    slots: Tensor | None = None
    """The places of its slots, if the step holds any."""


def run_layer(layer: Layer, hidden: Tensor, rotary: Rotary, layout: Layout, kv: Any) -> Tensor:
    output: Tensor = layer(hidden, rotary, layout, kv)
    return output


class Network:
    def __init__(
        self, model: Any, cache_tokens: int | None, max_batch: int, int8: torch.dtype | None = None
    ) -> None:
        """Takes the model apart. With `int8`, its products are in 8 bits and all else is in that type."""
        config, decoder = model.config, model.get_decoder()
        self.device: torch.device = model.device
        self.depth: int = config.num_hidden_layers
        self.dtype: torch.dtype = int8 or model.dtype
        self.embed, self.rotary = decoder.embed_tokens, decoder.rotary_emb
        self.layers = [
            Layer(layer, f"model.layers.{depth}", self.dtype, int8=bool(int8))
            for depth, layer in enumerate(decoder.layers)
        ]
        self.projections = [projection for layer in self.layers for projection in layer.projections]
        self.norm = Norm(decoder.norm.weight, config.rms_norm_eps, self.dtype)
        self.head = product([model.lm_head.weight], None, self.dtype, int8=bool(int8))
        self.least_rows = 2 if isinstance(self.head, Blocked) else 1
        """oneDNN sums a lone row in another order, so that a token would round otherwise beside a guess."""

        self.head_size: int = decoder.layers[0].self_attn.head_dim
        head = (config.num_key_value_heads, self.head_size)
        token_bytes = self.depth * 2 * head[0] * head[1] * self.dtype.itemsize
        window = config.max_position_embeddings
        self.capacity: int = cache_tokens or min(
            max(spare_bytes(self.device) // token_bytes, LEAST_CACHE), max_batch * window
        )
        self.window: int = min(window, self.capacity)
        if self.window < window and not cache_tokens:
            message = (
                "Free memory limits the context window to %d of the model's %d tokens; see cache_tokens."
            )
            logging.getLogger("ft_graph").warning(message, self.window, window)
        shape = (self.capacity + SCRATCH, *head)
        self.arena: Arena | CpuArena
        self.layout: MakeLayout
        if self.device.type == "cpu":
            self.arena, self.layout = CpuArena(self.depth, shape, self.dtype), CpuLayout
        else:
            self.arena = Arena(self.depth, shape, self.dtype, self.device)
            self.layout = partial(PaddedLayout, device=self.device)

    def states(
        self,
        tokens: Tensor,
        positions: Tensor,
        layouts: list[Layout],
        adapted: list[Adapted],
        run: Callable[..., Tensor] = run_layer,
    ) -> Tensor:
        """[tokens] to the last layer's normalised states, [tokens, hidden]. Each layer has its layout."""
        for projection in self.projections:
            projection.loras[:] = [
                (*each.adapter.lora[projection], each.mask)
                for each in adapted
                if projection in each.adapter.lora
            ]
        hidden = self.embed(tokens.clamp(max=self.embed.num_embeddings - 1))  # a slot may have no row
        hidden = hidden.to(self.dtype)
        rotary = Rotary.of(*self.rotary(hidden, positions[None]))
        layers = zip(self.layers, layouts, self.arena.layers, strict=True)
        for depth, (layer, layout, kv) in enumerate(layers):
            for adapter, _, slots in adapted:
                codebook = adapter.checkpoint.codebook
                if codebook and slots is not None and depth in (0, adapter.layer):
                    change = codebook.inject if depth else codebook.embed
                    hidden[slots] = change(hidden[slots], tokens[slots])
            hidden = run(layer, hidden, rotary, layout, kv)
        return self.norm(hidden)


def spare_bytes(device: torch.device) -> int:
    """What the cache may take, leaving room for activations, a second model and the rest of the program."""
    free = free_bytes(device)
    return free // 2 if device.type == "cuda" else min(free // 4, 8 * 2**30)


def free_bytes(device: torch.device) -> int:
    if device.type != "cuda":
        return int(psutil.virtual_memory().available)
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]
