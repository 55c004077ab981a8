"""The parts of a server's replies that are read here."""

from pydantic import BaseModel

from ft_graph.backends.base import Delta
from ft_graph.backends.bridge import Emit
from ft_graph.backends.external import Top

BY_ID = "token_id:"


class Unfinished(Exception):
    """A stream that the server ended before the text was whole."""


class Meta(BaseModel):
    n_ctx: int | None = None


class Card(BaseModel):
    """A served model."""

    id: str
    owned_by: str | None = None
    """The kind of server."""
    root: str | None = None
    """What it was loaded from."""
    parent: str | None = None
    """For a LoRA, the id of its base."""
    max_model_len: int | None = None
    meta: Meta | None = None

    @property
    def window(self) -> int | None:
        """As vLLM and SGLang tell it, or as llama.cpp does."""
        return self.max_model_len or (self.meta.n_ctx if self.meta else None)


class Listing(BaseModel):
    data: list[Card]


class Candidate(BaseModel):
    id: int
    logprob: float | None
    """JSON has no minus infinity."""


class Position(BaseModel):
    top_logprobs: list[Candidate] = []


class Logprobs(BaseModel):
    top_logprobs: list[dict[str, float | None] | None] | None = None
    """vLLM's, keyed by id, and SGLang's, keyed by text."""
    content: list[Position] | None = None
    """llama.cpp's."""

    @property
    def top(self) -> Top:
        keyed = [
            (token_of(key), value) for top in self.top_logprobs or () for key, value in (top or {}).items()
        ]
        listed = [
            (each.id, each.logprob) for position in self.content or () for each in position.top_logprobs
        ]
        return [(token, logprob) for token, logprob in (*keyed, *listed) if logprob is not None]


def token_of(key: str) -> int | str:
    return int(key.removeprefix(BY_ID)) if key.startswith(BY_ID) else key


class Choice(BaseModel):
    text: str
    token_ids: list[int] | None = None
    finish_reason: str | None = None
    logprobs: Logprobs | None = None


class Usage(BaseModel):
    completion_tokens: int


class Chunk(BaseModel):
    choices: list[Choice]
    usage: Usage | None = None


class Reader:
    """Turns a stream's events into deltas. The last waits for the stream's end, where the usage is."""

    def __init__(self, emit: Emit) -> None:
        self.emit, self.begun = emit, False
        self._counted = self._reported = 0
        self._last: Choice | None = None

    def receive(self, event: object) -> None:
        chunk = Chunk.model_validate(event)
        if chunk.usage:
            self._reported = chunk.usage.completion_tokens
        for choice in chunk.choices:
            if choice.finish_reason:
                self._last = choice
            elif choice.text or choice.token_ids:
                self.begun = True
                self.emit(self._count(choice))

    def end(self) -> None:
        last, self._last = self._last, None
        match last:
            case Choice(finish_reason="stop" | "length" as finish):
                delta = self._count(last)
                uncounted = max(self._reported - self._counted, 0)
                self.emit(delta._replace(tokens=delta.tokens + uncounted, finish=finish))
            case Choice(finish_reason=reason):
                raise Unfinished(f"it gave up on the request (finish_reason {reason!r})")
            case None:
                raise Unfinished("its stream ended before the text did")

    def _count(self, choice: Choice) -> Delta:
        """Without ids, text is at least one token, and the usage makes up the rest."""
        tokens = len(choice.token_ids) if choice.token_ids is not None else min(len(choice.text), 1)
        self._counted += tokens
        return Delta(choice.text, tokens, choice.token_ids or ())
