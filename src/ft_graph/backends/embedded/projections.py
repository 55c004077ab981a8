"""A layer's linear maps: those that share an input are one product, and any token can have a LoRA added."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

GROUPS = (
    ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    ("self_attn.o_proj",),
    ("mlp.gate_proj", "mlp.up_proj"),
    ("mlp.down_proj",),
)


class Product(nn.Module):
    """x·Wᵀ + b. On a CPU in bfloat16, W is kept in oneDNN's blocked layout, which is read twice as fast."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        onednn = weight.is_cpu and weight.dtype == torch.bfloat16 and torch.backends.mkldnn.is_available()
        self.blocked = onednn and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight, 16) if self.blocked else weight.data
        self.bias = bias

    def forward(self, x: Tensor) -> Tensor:
        if self.blocked:
            y: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, self.weight, self.bias, "none", [], "")
            return y
        return linear(x, self.weight, self.bias)


class Projection(Product):
    """Stands in for a group's first map, and leaves the other outputs for the `Share`s."""

    def __init__(self, names: list[str], linears: list[Any]) -> None:
        bias = None if linears[0].bias is None else torch.cat([each.bias for each in linears])
        super().__init__(torch.cat([each.weight for each in linears]), bias)
        self.names, self.sizes = names, [each.out_features for each in linears]
        self.loras: list[tuple[Tensor, Tensor, Tensor]] = []  # this step's A, B and mask of tokens
        self.others: list[Tensor] = []

    def forward(self, x: Tensor) -> Tensor:
        y = super().forward(x)  # [1, tokens, width]
        for a, b, mask in self.loras:
            y[0].addmm_(linear(x[0], a) * mask, b.T)
        if len(self.sizes) > 1:
            y, *self.others[:] = y.split_with_sizes(self.sizes, -1)
        return y

    def fuse_lora(self, factors: dict[str, tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor] | None:
        """One A and B for the whole group, from those of its maps that have any."""
        if not any(name in factors for name in self.names):
            return None
        a = torch.cat([factors[name][0] for name in self.names if name in factors])
        blocks = [
            factors[name][1] if name in factors else a.new_zeros(size, 0)
            for name, size in zip(self.names, self.sizes, strict=True)
        ]
        like = self.weight.device, self.weight.dtype
        return a.to(*like), torch.block_diag(*blocks).to(*like)


class Share(nn.Module):
    """Stands in for a later map of a group. The served architectures all call them in order."""

    def __init__(self, outputs: list[Tensor]) -> None:
        super().__init__()
        self.outputs = outputs

    def forward(self, x: Tensor) -> Tensor:
        return self.outputs.pop(0)


def fuse_projections(model: nn.Module, layers: int) -> list[Projection]:
    """Replaces the maps group by group, so that no second copy of the weights is kept."""
    projections = []
    for names in (
        [f"model.layers.{layer}.{name}" for name in group] for layer in range(layers) for group in GROUPS
    ):
        projections.append(projection := Projection(names, [model.get_submodule(name) for name in names]))
        model.set_submodule(names[0], projection)
        for name in names[1:]:
            model.set_submodule(name, Share(projection.others))
    return projections
