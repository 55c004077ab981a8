"""One of LangChain's chat models as a chat. It thinks, or does not, as it was set up."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, ToolCallChunk, UsageMetadata
from langchain_core.messages.ai import add_usage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.runnables import RunnableBinding
from langgraph.constants import TAG_NOSTREAM

from ft_graph.dialects.rewrites import one_system
from ft_graph.dialects.wire import constraints, written
from ft_graph.errors import BackendError, FTGraphError, InputError, explain
from ft_graph.models.chat.protocol import Said
from ft_graph.passes import Pass

LangChainModel = BaseChatModel | RunnableBinding[Any, Any]
"""A chat model, or one with arguments bound to it."""


class LangChainChat:
    def __init__(self, given: LangChainModel) -> None:
        self.given, model = given, given.bound if isinstance(given, RunnableBinding) else given
        if not isinstance(model, BaseChatModel):
            raise InputError(f"A {type(model).__name__} is not a chat model.")
        self.model, self.bound = model, dict(given.kwargs) if isinstance(given, RunnableBinding) else {}
        self.name = model._get_ls_params(**self.bound).get("ls_model_name") or type(model).__name__

    @property
    def settings(self) -> str:
        """What tells its replies from another's. It holds no object's address."""
        model = self.model
        settings = [
            type(model).__name__,
            model._get_ls_params(),
            dict(model._identifying_params) | self.bound,
        ]
        return json.dumps(settings, sort_keys=True, default=lambda value: type(value).__name__)

    async def stream(self, ask: Pass, *, logprobs: bool = False) -> AsyncGenerator[Said]:
        usage: UsageMetadata | None = None
        try:
            messages = list(written(one_system(ask.messages)))
            # Tagged, or LangGraph would stream every draft to the user.
            chunks = self._runnable(ask).astream(messages, {"tags": [TAG_NOSTREAM]})
            async with aclosing(chunks):
                async for chunk in chunks:
                    usage = add_usage(usage, chunk.usage_metadata) if chunk.usage_metadata else usage
                    yield read(chunk)._replace(usage=usage)
        except FTGraphError:
            raise
        except Exception as error:  # each provider has its own
            raise BackendError(f"The chat model {self.name} failed: {explain(error)}") from error

    async def context_window(self) -> int | None:
        return (self.model.profile or {}).get("max_input_tokens")

    def close(self) -> None:
        """Its connections are its owner's."""

    def _runnable(self, ask: Pass) -> Any:
        fields = constraints(ask.policy)
        if "tools" not in fields:
            return self.given.bind(**fields)
        fields |= {"tool_choice": "any"} if "tool_choice" in fields else {}  # LangChain's word
        try:
            return self.model.bind_tools(**fields).bind(**self.bound)
        except NotImplementedError:
            raise InputError(f"The chat model {self.name} takes no tools.") from None


def read(message: AIMessage) -> Said:
    """A model that cannot stream gives its whole reply at once."""
    reasons = {
        message.response_metadata.get(each) for each in ("finish_reason", "stop_reason", "done_reason")
    }
    return Said(
        reasoning="".join(
            each.get("reasoning", "") for each in message.content_blocks if each["type"] == "reasoning"
        ),
        text=str(message.text),
        calls=message.tool_call_chunks if isinstance(message, AIMessageChunk) else whole_calls(message),
        finish="length" if reasons & {"length", "max_tokens", "MAX_TOKENS"} else None,
    )


def whole_calls(message: AIMessage) -> list[ToolCallChunk]:
    calls: list[Any] = [{**call, "args": json.dumps(call["args"])} for call in message.tool_calls]
    return [
        tool_call_chunk(name=each["name"], args=each["args"], id=each["id"])
        for each in calls + message.invalid_tool_calls
    ]
