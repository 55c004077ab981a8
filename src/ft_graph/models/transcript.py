"""What a pass has written, which its listener is told piece by piece."""

from typing import Literal

from ft_graph.backends import Delta
from ft_graph.dialects.splitter import Trimmer
from ft_graph.passes import Listener, Piece


class Transcript:
    def __init__(self, listen: Listener) -> None:
        self._listen, self.reasoning, self.text = listen, Trimmer(), Trimmer()

    def write(self, kind: Literal["reasoning", "text"], text: str, tokens: int = 0) -> None:
        if (text := (self.text if kind == "text" else self.reasoning).feed(text)) or tokens:
            self._listen(Piece(kind, text, tokens))

    def count(self, tokens: int) -> None:
        self.write("text", "", tokens)

    def show(self, delta: Delta) -> bool:
        self.write("text", delta.text, delta.tokens)
        return False

    def hide(self, delta: Delta) -> bool:
        self.count(delta.tokens)
        return False
