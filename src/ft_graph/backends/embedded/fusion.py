"""Makes projections that share their input one matrix product, with no second copy of the weights."""

import torch
from torch import Tensor, nn

GROUPS = {"self_attn": ("q_proj", "k_proj", "v_proj"), "mlp": ("gate_proj", "up_proj")}


class Fused(nn.Module):
    """Stands in for a group's first projection, and leaves the other outputs for the `Share`s."""

    def __init__(self, linears: list[nn.Linear]) -> None:
        super().__init__()
        self.weight = torch.cat([linear.weight for linear in linears])
        self.bias = None if linears[0].bias is None else torch.cat([linear.bias for linear in linears])
        self.sizes = [linear.out_features for linear in linears]
        self.others: list[Tensor] = []

    def forward(self, x: Tensor) -> Tensor:
        first, *others = nn.functional.linear(x, self.weight, self.bias).split_with_sizes(self.sizes, -1)
        self.others[:] = others
        return first


class Share(nn.Module):
    """Stands in for a later projection. The served architectures all call them in order."""

    def __init__(self, outputs: list[Tensor]) -> None:
        super().__init__()
        self.outputs = outputs

    def forward(self, x: Tensor) -> Tensor:
        return self.outputs.pop(0)


def fuse_projections(layer: nn.Module) -> None:
    for block_name, names in GROUPS.items():
        block = getattr(layer, block_name)
        fused = Fused([getattr(block, name) for name in names])
        setattr(block, names[0], fused)
        for name in names[1:]:
            setattr(block, name, Share(fused.others))
