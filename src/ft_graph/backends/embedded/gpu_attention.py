"""Attention on a GPU, where a kernel launch for each row would cost more than the reading."""

from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from ft_graph.backends.embedded.attention import Extent
from ft_graph.backends.embedded.cpu_attention import CpuLayout

GATHERED = 2**16  # places that are copied out of the cache for one call
KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""Not cuDNN's, which builds a plan for each new length."""


def has_flash(device: torch.device, dtype: torch.dtype, head_size: int) -> bool:
    """Whether the variable-length flash kernel runs here. ROCm's is another, which takes no lengths."""
    return (
        device.type == "cuda"
        and not torch.version.hip
        and torch.cuda.get_device_capability(device) >= (8, 0)
        and dtype != torch.float32
        and head_size % 8 == 0
    )


def places_of(extents: list[Extent], device: torch.device) -> Tensor:
    return torch.tensor([place for each in extents for place in each.places], device=device)


class FlashLayout(NamedTuple):
    """Every row in one call. It is described by tensors alone, so that a CUDA graph can replay it."""

    write: Tensor  # [tokens]
    starts: Tensor  # [rows + 1], int32
    lengths: Tensor  # [rows], int32
    queries: Tensor  # [rows + 1], int32: where each row's tokens begin
    bounds: (
        Tensor  # on a row's tokens and keys; kept on the CPU so that compiled code does not depend on them
    )

    @classmethod
    def of(cls, extents: list[Extent], device: torch.device) -> FlashLayout:
        starts, lengths, new, _ = zip(*extents, strict=True)
        columns = [*starts, starts[-1] + lengths[-1]], lengths, [0, *accumulate(new)]
        indices = [torch.tensor(each, dtype=torch.int32, device=device) for each in columns]
        return cls._make([places_of(extents, device), *indices, torch.tensor([max(new), max(lengths)])])

    def attend(self, q: Tensor, k: Tensor, v: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        output: Tensor = opaque_attention(q, k, v, keys, values, list(self), scale)
        return output


def flash_attention(
    q: Tensor, k: Tensor, v: Tensor, keys: Tensor, values: Tensor, layout: list[Tensor], scale: float
) -> Tensor:
    write, starts, lengths, queries, bounds = layout
    if q.is_cpu:
        rows = zip(starts[:-1].tolist(), lengths.tolist(), queries.diff().tolist(), strict=True)
        return CpuLayout([Extent(*row) for row in rows]).attend(q, k, v, keys, values, scale)
    keys.index_copy_(0, write, k)
    values.index_copy_(0, write, v)
    tokens, longest = bounds.tolist()
    output: Tensor = torch.ops.aten._flash_attention_forward(
        q.contiguous(), keys, values, queries, starts, tokens, longest, 0.0, tokens > 1, False,
        scale=scale, seqused_k=lengths,
    )[0]  # fmt: skip
    return output.contiguous()


# The write is not declared: nothing else in a layer reads the arena, and a compiler that knew of
# the write might copy the arena to make it.
opaque_attention = torch.library.custom_op("ft_graph::flash_attention", flash_attention, mutates_args=())
opaque_attention.register_fake(lambda q, *_: q.new_empty(q.shape))


class PaddedLayout:
    """For any other GPU. The decoding rows' keys are gathered into a padded batch; prompts go singly."""

    def __init__(self, extents: list[Extent], device: torch.device) -> None:
        self.write = places_of(extents, device)
        rows = list(zip(extents, accumulate((each.new for each in extents), initial=0), strict=False))
        self.prompts = []
        for (start, length, new, _), first in rows:
            if new > 1:
                # A mask of our own, as `is_causal` shows later tokens on Apple silicon before torch 2.13.
                mask = torch.ones(new, length, dtype=torch.bool, device=device).tril_(length - new)
                self.prompts.append((slice(first, first + new), slice(start, start + length), mask))

        self.batches = []
        singles = sorted(
            ((each.length, each.start, first) for each, first in rows if each.new == 1), reverse=True
        )
        while singles:
            longest = singles[0][0]
            count = max(GATHERED // longest, 1)
            lengths, starts, tokens = torch.tensor(singles[:count], device=device).unbind(1)
            steps, last = torch.arange(longest, device=device), lengths.unsqueeze(1) - 1
            places = starts.unsqueeze(1) + steps.minimum(last)  # what lies past a row may not be a number
            self.batches.append((tokens, places, (steps <= last).view(-1, 1, 1, longest)))
            del singles[:count]

    def attend(self, q: Tensor, k: Tensor, v: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        cache = keys.index_copy_(0, self.write, k), values.index_copy_(0, self.write, v)
        sharing, outputs = q.shape[1] // k.shape[1], q.new_empty(q.shape)
        with sdpa_kernel(KERNELS):  # neither call has `enable_gqa`, for which a T4 has only the slow kernel
            for tokens, places, mask in self.batches:
                k, v = (each[places].transpose(1, 2) for each in cache)
                # The heads that share a key act as the positions of one query, so that the key is read once.
                queries = q[tokens].unflatten(1, (-1, sharing))
                outputs[tokens] = scaled_dot_product_attention(queries, k, v, mask, scale=scale).flatten(1, 2)
            for own, read, mask in self.prompts:
                k, v = (each[None, read].transpose(1, 2).repeat_interleave(sharing, 1) for each in cache)
                output = scaled_dot_product_attention(q[None, own].transpose(1, 2), k, v, mask, scale=scale)
                outputs[own] = output[0].transpose(0, 1)
        return outputs
