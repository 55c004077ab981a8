"""Reads LangChain's messages into the plain ones that chat templates take."""

from collections.abc import Sequence

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)

from ft_graph.errors import InputError
from ft_graph.passes import Message

READABLE = {"text", "reasoning", "tool_call", "invalid_tool_call", "tool_call_chunk"}
READABLE |= {"thinking", "redacted_thinking", "tool_use"}  # from another provider; `tool_calls` has its calls


def read_conversation(history: Sequence[BaseMessage]) -> list[Message]:
    """The conversation, with reasoning kept only for the turn that is still being answered."""
    messages = [_read(message) for message in history]
    questions = [place for place, message in enumerate(messages) if message["role"] == "user"]
    if not questions:
        raise InputError("The conversation has no user message to answer.")
    if not messages[questions[-1]]["content"].strip():
        raise InputError("The last user message is empty.")
    for earlier in messages[: questions[-1]]:
        earlier.pop("reasoning", None)
    return messages


def _read(message: BaseMessage) -> Message:
    blocks = [] if isinstance(message.content, str) else message.content_blocks
    kinds = {
        each["value"].get("type", "unknown") if each["type"] == "non_standard" else each["type"]
        for each in blocks
    }
    if unreadable := sorted(kinds - READABLE):
        raise InputError(
            f"Only text can be read, but a {message.type} message holds {', '.join(unreadable)} content."
        )
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    text = message.content if isinstance(message.content, str) else "\n".join(texts)
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"A {message.type} message is not valid Unicode: {error}") from None

    match message:
        case HumanMessage() | ChatMessage(role="user"):
            return Message(role="user", content=text)
        case SystemMessage() | ChatMessage(role="system"):
            return Message(role="system", content=text)
        case ToolMessage():
            return Message(role="tool", content=text)
        case ChatMessage(role="assistant"):
            return Message(role="assistant", content=text)
        case AIMessage():
            passes = [block.get("reasoning", "") for block in blocks if block["type"] == "reasoning"]
            adopted = passes[-1] if passes else ""
            return Message(role="assistant", content=text, reasoning=adopted, tool_calls=message.tool_calls)
    raise InputError(f"A message with the role {getattr(message, 'role', message.type)!r} cannot be read.")
