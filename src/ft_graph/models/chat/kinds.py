"""Kinds of chat server, as data: how each switches thinking, and what else it takes."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Kind(BaseModel):
    """The defaults suit Ollama's `/v1`, LM Studio and `ft-graph api`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    on: dict[str, Any] = {"reasoning_effort": "high"}
    """The fields of a request for Thinking."""
    off: dict[str, Any] = {"reasoning_effort": "none"}
    """Those for NoThinking."""
    reasoning: str | None = "reasoning"
    """The field in which a message takes its reasoning back, between a call and its result."""
    max_tokens: str = "max_tokens"
    samples: bool = True
    """Whether it takes the policy's temperature and the like."""

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


_BY_TEMPLATE = Kind(
    on={"chat_template_kwargs": {"enable_thinking": True}},
    off={"chat_template_kwargs": {"enable_thinking": False}},
    reasoning="reasoning_content",
)
_OPENAI = Kind(reasoning=None, max_tokens="max_completion_tokens", samples=False)

KINDS = {
    "vllm": _BY_TEMPLATE.model_copy(update={"reasoning": "reasoning"}),
    "sglang": _BY_TEMPLATE,
    "llamacpp": _BY_TEMPLATE,
    "ollama": Kind(),
    "openai": _OPENAI,
    "system": _OPENAI,
}
"""By what `/v1/models` gives as `owned_by`."""
