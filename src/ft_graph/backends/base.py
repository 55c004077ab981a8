"""The protocol of a backend. It knows tokens and sampling, and nothing of thinking."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from ft_graph.errors import InputError, PromptTooLongError


@dataclass(frozen=True)
class Request:
    """A raw prefix to continue."""

    prompt: list[int]
    max_tokens: int
    min_tokens: int = 0
    """The end token cannot be sampled before this many."""
    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int = 0
    """0 is no limit."""
    min_p: float = 0.0
    presence_penalty: float = 0.0
    """Taken off the logit of every token that this request has sampled. The prompt's do not count."""
    seed: int | None = None
    stop: tuple[str, ...] = ()
    schema: dict[str, Any] | None = None
    """A JSON schema that the text must follow."""
    codebook: bool = False
    """Whether the prompt holds the checkpoint's slots, and runs under its LoRA."""
    affinity: str = ""
    """The same for every request of a conversation, so that they can reach the replica with its prefix."""
    turn: str = ""
    """A random id that a turn's requests share, and no others. Empty if it is not known."""

    def check(self, window: int, checkpoint: object) -> None:
        """Refuses what an engine would silently clip, or answer without the codebook."""
        if self.codebook and not checkpoint:
            raise InputError("This model was loaded without a checkpoint, so it has no codebook.")
        if not self.prompt:
            raise InputError("The prompt is empty.")
        if len(self.prompt) + self.max_tokens > window:
            raise PromptTooLongError(
                f"A prompt of {len(self.prompt):,} tokens and {self.max_tokens:,} more do not fit in the "
                f"context window of {window:,}."
            )


class Delta(NamedTuple):
    """What was generated since the last delta."""

    text: str
    """Whole characters, with no part of a stop string or of the end token."""
    tokens: int
    """How many tokens were sampled, those of a stop string and the end token included."""
    ids: Sequence[int] = ()
    """Their ids, where the backend tells. They let a continuation reuse the cached prefix exactly."""
    finish: Literal["stop", "length"] | None = None
    """Set on the last delta."""


class Backend(Protocol):
    """Safe to call from any thread's event loop. It loads or connects on first use."""

    async def context_window(self) -> int:
        """The most tokens that a prompt and its continuation can hold together."""

    def generate(self, request: Request) -> AsyncGenerator[Delta]:
        """Streams a continuation to its last delta, or raises. Closing the stream stops the decoding."""

    async def logprobs(self, request: Request) -> dict[str, float] | None:
        """The likeliest next tokens, by their text, before any sampling setting; None if it cannot tell."""

    async def score(self, prompt: list[int], affinity: str = "") -> float | None:
        """The router's z − θ′ for a prompt that ends in slots; None if it is far from the training set."""

    def close(self) -> None:
        """Frees the weights or the connections. They come back if it is used again."""
