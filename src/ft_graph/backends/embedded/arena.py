"""The memory of the key-value cache, laid out as the device's attention reads it fastest."""

import torch
from torch import Tensor

from ft_graph.backends.embedded.memory import reserve

BLOCK = 128  # places whose keys lie together, channel by channel, on a CPU


class Arena:
    """Each layer's keys and values, both [places, groups, size]."""

    def __init__(
        self, layers: int, shape: tuple[int, int, int], dtype: torch.dtype, device: torch.device
    ) -> None:
        self.memory = torch.empty(layers, 2, *shape, dtype=dtype, device=device)
        self.layers = [layer.unbind() for layer in self.memory]

    def copy(self, source: int, target: int, length: int) -> None:
        if abs(source - target) >= length:
            self.memory.narrow(2, target, length).copy_(self.memory.narrow(2, source, length))
        else:  # they overlap; a layer at a time keeps the temporary small
            for layer in self.memory:
                layer.narrow(1, target, length).copy_(layer.narrow(1, source, length).clone())


class CpuArena:
    """Each layer's keys, [blocks, groups, size, BLOCK], and values, [groups, places, size].

    The last block of keys is no place's: it holds ones, by which attention adds a constant to its scores.
    """

    def __init__(self, layers: int, shape: tuple[int, int, int], dtype: torch.dtype) -> None:
        places, groups, size = shape
        self.keys = reserve(layers, places // BLOCK + 2, groups, size, BLOCK, dtype=dtype)
        self.keys[:, -1] = 1
        self.values = reserve(layers, groups, places, size, dtype=dtype)
        self.layers = list(zip(self.keys, self.values, strict=True))

    def copy(self, source: int, target: int, length: int) -> None:
        for keys, values in self.layers:
            values.narrow(1, target, length).copy_(values.narrow(1, source, length).clone())
            origin, destination = (side_by_side(keys, start, length) for start in (source, target))
            destination.narrow(2, target % BLOCK, length).copy_(origin.narrow(2, source % BLOCK, length))
            keys[blocks_of(target, length)] = destination.unflatten(2, (-1, BLOCK)).permute(2, 0, 1, 3)

    def close_up(self, ends: list[int], shifts: tuple[int, ...]) -> None:
        """Fills the last places before each layer's end from those that lie `shifts` further on."""
        layer, target = (
            torch.arange(len(ends))[:, None],
            torch.tensor(ends)[:, None] + torch.arange(-len(shifts), 0),
        )
        source = target + torch.tensor(shifts)
        self.keys[layer, target // BLOCK, :, :, target % BLOCK] = self.keys[
            layer, source // BLOCK, :, :, source % BLOCK
        ]
        self.values[layer, :, target] = self.values[layer, :, source]


def blocks_of(start: int, length: int) -> slice:
    return slice(start // BLOCK, (start + length - 1) // BLOCK + 1)


def side_by_side(keys: Tensor, start: int, length: int) -> Tensor:
    """[groups, size, places]: a copy of the whole blocks that hold these places."""
    blocks = keys[blocks_of(start, length)].permute(1, 2, 0, 3)
    return blocks.clone(memory_format=torch.contiguous_format).flatten(2)
