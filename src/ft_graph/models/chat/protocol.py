"""What a pass needs of a chat: to send it a conversation, and to hear the reply as it comes."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import NamedTuple, Protocol

from langchain_core.messages import ToolCallChunk, UsageMetadata

from ft_graph.passes import Pass


class Said(NamedTuple):
    """A chunk of a reply."""

    reasoning: str = ""
    text: str = ""
    calls: Sequence[ToolCallChunk] = ()
    finish: str | None = None
    usage: UsageMetadata | None = None
    """Of the whole reply so far."""
    likeliest: Sequence[Mapping[str, float]] = ()
    """For each token of the text, the log-probabilities of the likeliest ones there."""


class Chat(Protocol):
    def stream(self, ask: Pass, *, logprobs: bool = False) -> AsyncGenerator[Said]:
        """The reply to `ask.messages` as they are. Closing the stream stops the decoding."""

    async def context_window(self) -> int | None: ...

    def close(self) -> None: ...
