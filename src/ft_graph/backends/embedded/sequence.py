"""One request on its way through the engine."""

import asyncio
import random
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from ft_graph.backends.base import Request

if TYPE_CHECKING:
    from ft_graph.backends.embedded.cache import Span
    from ft_graph.backends.embedded.grammar import Grammar


@dataclass(eq=False)
class Sequence:
    """The engine's thread appends tokens and then sets `finish`; the caller's event loop only reads."""

    request: Request
    grammar: "Grammar | None" = None
    adapter: None = None

    tokens: list[int] = field(init=False)
    """The prompt, then what has been sampled."""
    seed: int = field(init=False)
    span: "Span" = field(init=False)
    finish: Literal["stop", "length"] | Exception | None = None
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        self.tokens = list(self.request.prompt)
        self.seed = random.Random(self.request.seed).getrandbits(32)

    @property
    def limit(self) -> int:
        """The most tokens that it can come to."""
        return len(self.request.prompt) + self.request.max_tokens

    @property
    def pending(self) -> int:
        """Tokens that are not in the cache yet: one while it decodes."""
        return len(self.tokens) - len(self.span.tokens)

    def append(self, token: int, end_ids: frozenset[int]) -> None:
        self.tokens.append(token)
        if self.grammar and token not in end_ids:
            self.grammar.advance(token)
        if self.grammar and (error := self.grammar.error):
            self.finish = error
        elif token in end_ids:
            self.finish = "stop"
        elif len(self.tokens) >= self.limit:
            self.finish = "length"
