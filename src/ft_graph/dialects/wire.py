"""Puts a conversation, its tools and its schema in OpenAI's words, which LangChain reads too."""

import json
from collections import deque
from collections.abc import Iterator
from typing import Any

from ft_graph.dialects.rewrites import quoted_result
from ft_graph.dialects.schemas import offered_tools
from ft_graph.passes import Message
from ft_graph.policy import Policy

Json = dict[str, Any]


def written(messages: list[Message], reasoning_field: str | None = None) -> Iterator[Json]:
    """A result answers the earliest call that still waits. With no such call, it is quoted."""
    waiting = deque[str]()
    for place, message in enumerate(messages):
        if message["role"] == "tool":
            yield {**message, "tool_call_id": waiting.popleft()} if waiting else {**quoted_result(message)}
            continue
        said: Json = {"role": message["role"], "content": message["content"]}
        calls = [
            {
                "id": call["id"] or f"call_{place}_{number}",
                "type": "function",
                "function": {"name": call["name"], "arguments": json.dumps(call["args"], ensure_ascii=False)},
            }
            for number, call in enumerate(message.get("tool_calls", []))
        ]
        waiting = deque(str(call["id"]) for call in calls)
        if reasoning_field and (reasoning := message.get("reasoning")):
            said[reasoning_field] = reasoning
        yield said | ({"tool_calls": calls} if calls else {})


def constraints(policy: Policy) -> Json:
    """The fields of a request that say what the reply may be."""
    fields: Json = {}
    if tools := offered_tools(policy):
        # Every server knows "required", and not all of them a tool's name.
        demanded = policy.tool_choice != "auto"
        named = [each for each in tools if each["function"]["name"] == policy.tool_choice]
        fields = {"tools": named if demanded and named else list(tools)}
        fields |= {"tool_choice": "required"} if demanded else {}
    if (schema := policy.response_schema) is not None:
        fields["response_format"] = {
            "type": "json_schema",
            "json_schema": {"name": "reply", "schema": schema},
        }
    return fields
