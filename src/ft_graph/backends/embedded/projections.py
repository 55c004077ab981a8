"""Linear maps that share an input, as one product to which any token can have a LoRA added."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from ft_graph.backends.embedded.memory import discard, trim
from ft_graph.backends.embedded.products import Plain, product


class Projection:
    def __init__(self, linears: dict[str, Any], dtype: torch.dtype, *, int8: bool) -> None:
        """Takes the weights from `linears`, so that no second copy of them is kept."""
        weights, biases = zip(*((each.weight, each.bias) for each in linears.values()), strict=True)
        self.product = product(weights, None if biases[0] is None else torch.cat(biases), dtype, int8=int8)
        self.device, self.dtype = weights[0].device, dtype
        self.sizes = {name: each.out_features for name, each in linears.items()}
        self.loras: list[tuple[Tensor, Tensor, Tensor]] = []  # this step's A, B and mask of tokens
        for each in linears.values():
            if not isinstance(self.product, Plain):  # which may hold the very tensor
                discard(each.weight)
            del each.weight
        trim()  # or the holes that temporaries leave between the weights would come to gigabytes

    def __call__(self, x: Tensor) -> Tensor:
        y: Tensor = self.product.forward(x)
        for a, b, mask in self.loras:
            y.addmm_(linear(x, a) * mask, b.T)
        return y

    def fuse_lora(self, factors: dict[str, tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor] | None:
        """One A and B for the whole group, from those of its maps that have any."""
        if not any(name in factors for name in self.sizes):
            return None
        a = torch.cat([factors[name][0] for name in self.sizes if name in factors])
        blocks = [
            factors[name][1] if name in factors else a.new_zeros(size, 0) for name, size in self.sizes.items()
        ]
        return a.to(self.device, self.dtype), torch.block_diag(*blocks).to(self.device, self.dtype)
