"""The decoder layer that every served architecture has, over a flat list of tokens.

A product evicts all else from a CPU's caches, so each further operation costs about ten microseconds, however
small. This takes half as many as transformers' layers do.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ft_graph.backends.embedded.attention import Layout
from ft_graph.backends.embedded.projections import Projection


class Rotary(NamedTuple):
    """Each is [tokens, 1, size]. The sines of the first half are negated."""

    cos: Tensor
    sin: Tensor

    @classmethod
    def of(cls, cos: Tensor, sin: Tensor) -> Rotary:
        half = sin[0, :, None, : sin.shape[-1] // 2]
        return cls(cos[0, :, None], torch.cat([-half, half], -1))

    def turn(self, x: Tensor) -> Tensor:
        return (x * self.cos).addcmul_(x.roll(x.shape[-1] // 2, -1), self.sin)


class Norm:
    """RMSNorm, as x / √(‖x‖² + n·ε) · √n·w."""

    def __init__(self, weight: Tensor, epsilon: float, dtype: torch.dtype) -> None:
        size = weight.shape[-1]
        self.weight, self.dtype = weight.float() * size**0.5, dtype
        self.floor = self.weight.new_full((1,), (size * epsilon) ** 0.5)

    def __call__(self, x: Tensor) -> Tensor:
        x = x.float()
        length = torch.linalg.vector_norm(x, dim=-1, keepdim=True).hypot_(self.floor)
        normed: Tensor = (x / length).mul_(self.weight).to(self.dtype)
        return normed


class Layer(nn.Module):
    def __init__(self, source: Any, name: str, dtype: torch.dtype, *, int8: bool) -> None:
        """Takes the weights of `source`, which is the transformers layer of that name."""
        super().__init__()
        attention, config = source.self_attn, source.self_attn.config

        def fused(part: str, *maps: str) -> Projection:
            linears = {f"{name}.{part}.{each}": source.get_submodule(f"{part}.{each}") for each in maps}
            return Projection(linears, dtype, int8=int8)

        def norm(weight: Tensor) -> Norm:
            return Norm(weight, config.rms_norm_eps, dtype)

        self.qkv, self.out = fused("self_attn", "q_proj", "k_proj", "v_proj"), fused("self_attn", "o_proj")
        self.gate_up, self.down = fused("mlp", "gate_proj", "up_proj"), fused("mlp", "down_proj")
        self.projections = [self.qkv, self.out, self.gate_up, self.down]
        self.attention_norm = norm(source.input_layernorm.weight)
        self.mlp_norm, self.activation = (
            norm(source.post_attention_layernorm.weight),
            source.mlp.act_fn.forward,
        )

        self.heads, self.groups = config.num_attention_heads, config.num_key_value_heads
        self.scale: float = attention.scaling
        self.rotates = bool(getattr(attention, "use_rope", True))  # SmolLM3 leaves every fourth layer out
        self.head_norm = None
        if hasattr(attention, "q_norm"):  # Qwen3
            q, k = attention.q_norm.weight, attention.k_norm.weight
            self.head_norm = norm(torch.stack([q] * self.heads + [k] * self.groups))

    def forward(self, hidden: Tensor, rotary: Rotary, layout: Layout, kv: tuple[Tensor, Tensor]) -> Tensor:
        """[tokens, hidden] to the same."""
        qkv = self.qkv(self.attention_norm(hidden)).view(len(hidden), self.heads + 2 * self.groups, -1)
        qk, v = qkv.split_with_sizes([self.heads + self.groups, self.groups], 1)
        qk = self.head_norm(qk) if self.head_norm else qk
        q, k = (rotary.turn(qk) if self.rotates else qk).split_with_sizes([self.heads, self.groups], 1)
        hidden = self.out(layout.attend(q, k, v, *kv, self.scale).flatten(1)).add_(hidden)
        gate, up = self.gate_up(self.mlp_norm(hidden)).chunk(2, 1)
        return self.down(self.activation(gate).mul_(up)).add_(hidden)
