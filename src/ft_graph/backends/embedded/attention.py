"""What a layer asks of attention: to write to the arena, and to read each row's span."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from torch import Tensor


class Extent(NamedTuple):
    start: int
    length: int
    """Of the keys that the row's last token sees."""
    new: int
    """The row's tokens in this step, which are the last of those."""
    detour: tuple[int, ...] = ()
    """For a guess on a side branch: how far past their places the last few of those keys lie."""

    @property
    def places(self) -> range:
        """Where its new tokens are written."""
        end = self.start + self.length + sum(self.detour[-1:])
        return range(end - self.new, end)


class Layout(Protocol):
    """Where a step's tokens lie in the arena."""

    def attend(self, q: Tensor, k: Tensor, v: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        """Stores k and v in a layer's `keys` and `values`, and attends. q is [tokens, heads, size]."""


MakeLayout = Callable[[list[Extent]], Layout]
