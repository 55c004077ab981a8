"""x·Wᵀ + b, in the form in which the device reads W fastest."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from ft_graph.backends.embedded.memory import in_huge_pages

ROTATED = 128  # channels that are mixed before rounding; more would cost more than they gain
CHUNK, TOKENS = 512, 64  # rows of W and of x that are rounded at once, so that temporaries stay in the cache


class Plain(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight.data, bias

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class Blocked(nn.Module):
    """W in oneDNN's blocked layout, which a CPU reads at least twice as fast for a few rows."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = in_huge_pages(torch.ops.mkldnn._reorder_linear_weight(weight, 16)), bias

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, self.weight, self.bias, "none", [], "")
        return y


class Int8(nn.Module):
    """Both factors in 8 bits, with a scale for each token and each row of W.

    A few channels of x are far larger than the rest, and would set its scale. So both factors are first
    turned by the same Hadamard matrix, which leaves their product as it is and spreads those channels out.
    """

    def __init__(self, parts: Sequence[Tensor], bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        height, width = sum(map(len, parts)), parts[0].shape[1]
        self.bias, self.levels = bias, 127 if has_vnni() else 63  # how far from its zero a byte of x may lie
        self.middle = torch.tensor([self.levels + 1.5])  # the zero, and a half so that truncation rounds
        self.sums = multiplied_as(dtype)
        self.rotation = hadamard(min(ROTATED, width & -width)).to(self.sums)
        rounded, scales = torch.empty(height, width, dtype=torch.int8), torch.empty(height, 1)
        chunks = [rows for part in parts for rows in part.split(CHUNK)]
        sizes = list(map(len, chunks))
        for rows, out, scale in zip(chunks, rounded.split(sizes), scales.split(sizes), strict=True):
            turned, peak = self._turn(rows)
            out.copy_(turned.mul_(127 / peak.clamp_(min=1e-20)).round_())
            scale.copy_(peak / (127 * self.levels * len(self.rotation)))
        self.product = integer_kernel()(rounded, scales[:, 0], self.levels + 1)

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[-2] <= TOKENS:
            rounded, peak = self._round(x)
        else:
            chunks = map(self._round, x.split(TOKENS, -2))
            rounded, peak = (torch.cat(each, -2) for each in zip(*chunks, strict=True))
        y = self.product(rounded, self.sums).mul_(peak.to(self.sums)).to(x.dtype)
        return y if self.bias is None else y.add_(self.bias)

    def _round(self, x: Tensor) -> tuple[Tensor, Tensor]:
        turned, peak = self._turn(x)
        # A row of zeros comes to no number here, and to zeros again when it is scaled by its peak.
        turned.div_(peak)  # apart, since `addcdiv` is not vectorised where two operands are broadcast
        return torch.add(self.middle, turned, alpha=self.levels, out=turned).to(torch.uint8), peak

    def _turn(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The turned rows in float32, and the largest magnitude in each."""
        turned = (x.to(self.sums).reshape(-1, len(self.rotation)) @ self.rotation).view(x.shape).float()
        return turned, turned.abs().amax(-1, keepdim=True)


class IntegerProduct:
    """oneDNN's product of unsigned bytes, less their zero, and signed weights."""

    def __init__(self, weight: Tensor, scales: Tensor, zero: int) -> None:
        # As a bias, since given the zero itself, oneDNN would sum the weights anew in each call on AVX2.
        offsets = -zero * torch.cat([rows.float().sum(1) for rows in weight.split(CHUNK)]) * scales
        packed = in_huge_pages(self.pack(weight, scales))
        self.weight = packed, scales, torch.zeros(1, dtype=torch.long), offsets

    def pack(self, weight: Tensor, scales: Tensor) -> Any:
        return torch.ops.onednn.qlinear_prepack(weight, [16, weight.shape[1]])

    def __call__(self, x: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        y: Tensor = torch.ops.onednn.qlinear_pointwise.default(
            x, 1.0, 0, *self.weight, 1.0, 0, dtype, "none", [], ""
        )
        return y


class IntegerConvolution(IntegerProduct):
    """The same, as a 1×1 convolution over a line of tokens."""

    PLAIN = (1, 1), (0, 0), (1, 1), 1  # stride, padding, dilation and groups

    def pack(self, weight: Tensor, scales: Tensor) -> Any:
        line = [1, weight.shape[1], 1, 16]
        return torch.ops.onednn.qconv_prepack(weight[..., None, None], scales, 1.0, 0, *self.PLAIN, line)

    def __call__(self, x: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        line = x.view(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
        y: Tensor = torch.ops.onednn.qconv_pointwise.default(
            line, 1.0, 0, *self.weight, *self.PLAIN, 1.0, 0, dtype, "none", [], ""
        )
        return y.permute(0, 2, 3, 1).view(*x.shape[:-1], -1)


def integer_kernel() -> type[IntegerProduct]:
    """On plain AVX2 the product packs W anew in each call, and with AVX-512 the convolution can."""
    is_plain_avx2 = torch.backends.cpu.get_cpu_capability() == "AVX2" and not has_vnni()
    return IntegerConvolution if is_plain_avx2 else IntegerProduct


@cache
def has_vnni() -> bool:
    """Or its like, by a trial: without it, pairs of products saturate at 16 bits."""
    product = IntegerProduct(torch.full((64, 64), 127, dtype=torch.int8), torch.ones(64), 128)
    return bool((product(torch.full((4, 64), 255, dtype=torch.uint8)) == 64 * 127**2).all())


def has_bfloat16() -> bool:
    return bool(torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported())


@cache
def multiplied_as(dtype: torch.dtype) -> torch.dtype:
    """The type for a CPU's products. Emulated bfloat16 is several times slower than float32."""
    return dtype if torch.cpu._is_avx512_bf16_supported() else torch.float32


def has_blocked_kernel(dtype: torch.dtype) -> bool:
    if dtype == torch.float32:
        return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith(
            "AVX"
        )
    return dtype == torch.bfloat16 and has_bfloat16()


def hadamard(size: int) -> Tensor:
    """Orthogonal rows of ±1, for a power of two."""
    return torch.kron(torch.tensor([[1, 1], [1, -1]]), hadamard(size // 2)) if size > 1 else torch.ones(1, 1)


def product(parts: Sequence[Tensor], bias: Tensor | None, dtype: torch.dtype, *, int8: bool) -> nn.Module:
    """The product whose W is the parts' rows, for inputs of `dtype`."""
    if int8:
        return Int8(parts, bias, dtype)
    weight = torch.cat([*parts]) if len(parts) > 1 else parts[0]
    return (Blocked if weight.is_cpu and has_blocked_kernel(dtype) else Plain)(weight, bias)
