"""Plainer ways to put a conversation, for a template that drops or refuses a part of it as it is."""

from collections.abc import Iterator
from itertools import groupby, takewhile

from ft_graph.dialects import prompts
from ft_graph.passes import Message


def with_system(messages: list[Message], text: str) -> list[Message]:
    """The conversation with `text` at the end of its system message."""
    if messages[0]["role"] == "system":
        return [Message(role="system", content=f"{messages[0]['content']}\n\n{text}"), *messages[1:]]
    return [Message(role="system", content=text), *messages]


def with_user(messages: list[Message], text: str) -> list[Message]:
    """The conversation with `text` as the user's last words."""
    if messages[-1]["role"] == "user":
        return [*messages[:-1], Message(role="user", content=f"{messages[-1]['content']}\n{text}")]
    return [*messages, Message(role="user", content=text)]


def one_system(messages: list[Message]) -> list[Message]:
    """The leading system messages as one. A later one keeps its place, as the user's words."""
    leading = list(takewhile(lambda each: each["role"] == "system", messages))
    rest = [_as_user(each) if each["role"] == "system" else each for each in messages[len(leading) :]]
    return alternating(leading + rest)


def single_calls(messages: list[Message]) -> list[Message]:
    """Each call in a message that holds nothing else, then its result. A result with no call is quoted."""

    def parted() -> Iterator[Message]:
        waiting: list[Message] = []
        for message in messages:
            if message["role"] == "tool":
                yield from [waiting.pop(0), message] if waiting else [quoted_result(message)]
                continue
            yield from waiting
            waiting = [
                Message(role="assistant", content="", tool_calls=[call])
                for call in message.get("tool_calls", [])
            ]
            if waiting:
                waiting[0]["reasoning"] = message.get("reasoning", "")
            if message["content"] or not waiting:
                yield Message(role="assistant", content=message["content"]) if waiting else message
        yield from waiting

    return alternating(list(parted()))


def no_system(messages: list[Message]) -> list[Message]:
    """Only a user and an assistant, and the user speaks first."""
    spoken = [_as_user(each) if each["role"] == "system" else each for each in messages]
    return alternating(
        spoken if spoken[0]["role"] == "user" else [Message(role="user", content="…"), *spoken]
    )


def alternating(messages: list[Message]) -> list[Message]:
    """Texts in a row from one speaker as one message, and no empty message."""
    merged: list[Message] = []
    said = (each for each in messages if each["content"] or each["role"] == "tool" or each.get("tool_calls"))
    for (role, is_text), group in groupby(said, lambda each: (each["role"], not each.get("tool_calls"))):
        if len(run := list(group)) > 1 and is_text and role != "tool":
            run = [Message(role=role, content="\n\n".join(each["content"] for each in run))]
        merged += run
    return merged


def quoted_result(message: Message) -> Message:
    return Message(role="user", content=prompts.TOOL_RESULT.format(result=message["content"]))


def _as_user(message: Message) -> Message:
    return Message(role="user", content=message["content"])
