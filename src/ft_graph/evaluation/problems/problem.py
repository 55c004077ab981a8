"""A question with a known answer, and how it is stored."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import SerializerFunctionWrapHandler, TypeAdapter, model_serializer

_LATER = ("accepted", "messages", "settings")


@dataclass(frozen=True, slots=True)
class Problem:
    id: str
    question: str
    """As the model is asked it: with its options, or the function to write."""
    answer: str
    """As it was typed; a letter for `choice`, and empty for `code`."""
    task: Literal["math", "choice", "code", "auto"] = "math"
    """`math` stands for any question with a short answer, and `auto` for a turn of a log."""
    solution: str | None = None
    """A worked response. For `code` it is a Markdown code block."""
    tests: str | None = None
    """Python that raises unless the response's code is right."""
    preamble: str = ""
    """Python that the question gives, and that runs before the response's code."""
    kind: str | None = None
    """Its subject or category."""
    accepted: tuple[str, ...] = ()
    """Other answers that are right too."""
    messages: tuple[dict[str, Any], ...] = field(default=(), hash=False)
    """A log's turn, in OpenAI's form. It has no answer, and its `question` is all of it as one text."""
    settings: dict[str, Any] = field(default_factory=dict, hash=False)
    """The fields of the policy that belong to that turn, such as its tools."""

    @model_serializer(mode="wrap")
    def _stored(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Finished training work is found by a digest of this, which an unused field must not change."""
        return {name: value for name, value in serialise(self).items() if value or name not in _LATER}


# Without it, `pydantic_core.to_json` takes a plain dataclass's fields as they are.
Problem.__pydantic_serializer__ = TypeAdapter(Problem).serializer  # type: ignore[attr-defined]
