"""The attention function that transformers' layers call: it writes to the arena and reads each row's span."""

from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

NAME = "ft_graph"


class Layout(Protocol):
    """Where a step's tokens lie in the arena."""

    write: Tensor  # [tokens]

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        """[tokens, heads, size] over one layer's [capacity, key-value heads, size], to [tokens, heads, size]."""


def attention(
    module: Any,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: None,
    *,
    scaling: float,
    layout: Layout,
    kv: Any,
    **_: Any,
) -> tuple[Tensor, None]:
    keys, values = kv
    keys.index_copy_(0, layout.write, k[0].transpose(0, 1))
    values.index_copy_(0, layout.write, v[0].transpose(0, 1))
    return layout.attend(q[0].transpose(0, 1), keys, values, scaling), None


AttentionInterface.register(NAME, attention)


class Extent(NamedTuple):
    start: int
    length: int
    """Of the keys that the row's last token sees."""
    new: int
    """The row's tokens in this step, which are the last of those."""


class RaggedLayout:
    """Rows of any lengths, prompts and decoding mixed. Each is attended to alone, with no padding."""

    def __init__(self, extents: list[Extent], device: torch.device) -> None:
        self.extents, self.sizes = extents, [each.new for each in extents]
        places = [each.start + each.length - back for each in extents for back in range(each.new, 0, -1)]
        self.write = torch.tensor(places, device=device)
        self.masks = [causal_lower_right(each.new, each.length) if each.new > 1 else None for each in extents]

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        _, heads, size = queries.shape
        keys, values = keys.transpose(0, 1)[None], values.transpose(0, 1)[None]
        # The heads that share a key act as the positions of one query, so that the key is read once.
        grouped = queries.contiguous().view(-1, keys.shape[1], heads // keys.shape[1], size)
        outputs = []
        for (start, length, new), q, mask in zip(
            self.extents, grouped.split_with_sizes(self.sizes), self.masks, strict=True
        ):
            k, v = keys.narrow(2, start, length), values.narrow(2, start, length)
            if new == 1:
                outputs.append(scaled_dot_product_attention(q, k, v, scale=scale))
            else:
                prompt = q.view(1, new, heads, size).transpose(1, 2)
                output = scaled_dot_product_attention(prompt, k, v, mask, scale=scale, enable_gqa=True)
                outputs.append(output.transpose(1, 2).reshape(q.shape))
        return torch.cat(outputs).reshape(queries.shape)
