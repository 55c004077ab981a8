"""One request on its way through the engine."""

import asyncio
import random
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from ft_graph.backends.base import Request

if TYPE_CHECKING:
    from torch import Tensor

    from ft_graph.backends.embedded.adapter import Adapter
    from ft_graph.backends.embedded.cache import Span
    from ft_graph.backends.embedded.grammar import Grammar


@dataclass(eq=False)
class Sequence:
    """The engine's thread appends tokens and then sets `finish`; the caller's event loop only reads."""

    request: Request
    grammar: Grammar | None = None
    adapter: Adapter | None = None
    scorer: Adapter | None = None
    wanted_logprobs: int = 0

    tokens: list[int] = field(init=False)
    """The prompt, then what has been sampled."""
    seed: int = field(init=False)
    span: Span = field(init=False)
    finish: Literal["stop", "length"] | Exception | None = None
    states: list[Tensor] = field(default_factory=list)
    score: float = 0.0
    logprobs: dict[int, float] = field(default_factory=dict)
    penalised: set[int] = field(default_factory=set)
    """What it has sampled, if it has a presence penalty."""
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        self.tokens = list(self.request.prompt)
        self.seed = random.Random(self.request.seed).getrandbits(32)
        self.hidden = range(0)  # the positions of slots that later tokens do not see below L
        if self.adapter and self.adapter.hidden_slots:
            first = self.tokens.index(self.adapter.slot_ids[0])
            self.hidden = range(first, first + self.adapter.hidden_slots)

    @property
    def is_scored(self) -> bool:
        """Whether it is read for the router's score, and samples nothing."""
        return self.request.max_tokens == 0

    @property
    def only_decodes(self) -> bool:
        """Whether its next steps need nothing from the host."""
        return self.pending == 1 and len(self.tokens) > len(self.request.prompt) and not self.grammar

    @property
    def limit(self) -> int:
        """The most tokens that it can come to."""
        return len(self.request.prompt) + self.request.max_tokens

    @property
    def pending(self) -> int:
        """Tokens that are not in the cache yet: one while it decodes."""
        return len(self.tokens) - len(self.span.tokens)

    @property
    def spare(self) -> int:
        """How many guesses can follow its last token, within its span and its budget."""
        if len(self.span.tokens) < self.hidden.stop:  # they would see the slots
            return 0
        return min(self.span.size, self.limit - 1) - len(self.tokens)

    @property
    def readable(self) -> int:
        """Pending tokens that one step can compute. Hidden slots end a step: what follows overwrites them."""
        before_end = self.hidden.stop - len(self.span.tokens)
        return min(self.pending, before_end) if before_end > 0 else self.pending

    def unseen(self, layers: int) -> list[int]:
        """At each layer, how many earlier tokens its next token does not see."""
        below = self.adapter.layer if self.adapter and len(self.span.tokens) >= self.hidden.stop else 0
        return [len(self.hidden)] * below + [0] * (layers - below)

    def reusable(self, source: Span | None, shared: int) -> int:
        """How much of a cached prefix it can start from."""
        if self.hidden and self.is_scored:  # `paper`'s router reads the state of every token
            return 0
        if source and shared in self.hidden and len(source.tokens) > self.hidden.stop:
            return self.hidden.start
        return shared

    def append(self, token: int, end_ids: frozenset[int]) -> None:
        self.tokens.append(token)
        if self.request.presence_penalty:
            self.penalised.add(token)
        if self.grammar and token not in end_ids:
            self.grammar.advance(token)
        if self.grammar and (error := self.grammar.error):
            self.finish = error
        elif token in end_ids:
            self.finish = "stop"
        elif len(self.tokens) >= self.limit:
            self.finish = "length"
