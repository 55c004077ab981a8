"""Tool calls as models write them: JSON, or Qwen3.5's tags, between `<tool_call>` markers."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import uuid4

from langchain_core.messages import InvalidToolCall, ToolCall
from langchain_core.messages.tool import invalid_tool_call, tool_call

from ft_graph.errors import InputError
from ft_graph.policy import Policy

CALL, END_CALL = "<tool_call>", "</tool_call>"

TAGGED_CALL = {
    "start_anchor": CALL,
    "fields": {
        "call": {
            "open_pattern": r"<function=(?P<name>[^>\n]+)>",
            "close": "</function>",
            "content": "xml-inline",
            "content_args": {"tag_pattern": r"<parameter=(?P<key>[^>\n]+)>\n?(?P<value>.*?)\n?</parameter>"},
            "transform": {"type": "function", "function": {"name": "{name}", "arguments": "{content}"}},
        }
    },
}
_SPACE = re.compile(r"\s*")
_JSON = json.JSONDecoder(strict=False)  # models put raw line breaks in strings


class Calls(NamedTuple):
    valid: list[ToolCall]
    invalid: list[InvalidToolCall]
    text: str
    """What stood outside the calls."""


def write_call(call: dict[str, Any]) -> str:
    return f"{CALL}\n{json.dumps(call, ensure_ascii=False)}\n{END_CALL}"


def read_calls(text: str, tools: Sequence[dict[str, Any]]) -> Calls:
    """Every call in the text. One that does not parse is kept as invalid."""
    valid, invalid, outside, place = [], [], [], 0
    while (start := text.find(CALL, place)) >= 0:
        outside.append(text[place:start])
        body, place = _call_at(text, start + len(CALL))
        call_id = f"call_{uuid4().hex[:24]}"
        try:
            name, arguments = _parse(body, tools)
            valid.append(tool_call(name=name, args=arguments, id=call_id))
        except (ValueError, RecursionError) as error:
            named = re.search(r'"name"\s*:\s*"([^"]+)"|<function=([^>\n]+)>', body)
            guess = (named[1] or named[2]) if named else None
            invalid.append(invalid_tool_call(name=guess, args=body, id=call_id, error=str(error)))
    return Calls(valid, invalid, "".join([*outside, text[place:]]))


def _call_at(text: str, start: int) -> tuple[str, int]:
    """A call's body, and where the text goes on. A marker inside a JSON string does not end it."""
    try:
        _, searched_from = _JSON.raw_decode(text, _SPACE.match(text, start).end())  # type: ignore[union-attr]
    except (ValueError, RecursionError):
        searched_from = start
    if not (marker := re.compile(f"{END_CALL}|(?={CALL})").search(text, searched_from)):
        return text[start:].strip(), len(text)
    return text[start : marker.start()].strip(), marker.end()


def _parse(body: str, tools: Sequence[Any]) -> tuple[str, dict[str, Any]]:
    if body.startswith("<function=") and body.endswith("</function>"):
        from transformers.utils.chat_parsing import parse_response

        call = parse_response(body, TAGGED_CALL, prefix="", tools=list(tools)).get("call", {}).get("function")
        if call and len(call["arguments"]) < body.count("\n<parameter="):
            raise ValueError("A parameter is repeated or not closed.")
    else:
        call = _JSON.decode(body)
    if not isinstance(call, dict) or not isinstance(call.get("name"), str):
        raise ValueError("The call names no tool.")
    arguments = call.get("arguments", call.get("parameters", {}))
    if isinstance(arguments, str):
        arguments = _JSON.decode(arguments)
    if not isinstance(arguments, dict):
        raise ValueError("The call's arguments are not an object.")
    return call["name"], arguments


def offered_tools(policy: Policy) -> Sequence[dict[str, Any]]:
    return () if policy.tool_choice == "none" else policy.tool_schemas


def required_call(policy: Policy) -> dict[str, Any] | None:
    """The JSON schema of the call that `tool_choice` demands, if it demands one."""
    if policy.tool_choice in ("auto", "none"):
        return None
    functions = [tool["function"] for tool in policy.tool_schemas]
    if not (allowed := [each for each in functions if policy.tool_choice in ("any", each["name"])]):
        names = [each["name"] for each in functions]
        raise InputError(f"tool_choice is {policy.tool_choice!r}, but the tools are {names}.")
    calls, definitions = [], dict[str, Any]()
    for function in allowed:
        arguments = {"type": "object", "additionalProperties": False, **function.get("parameters", {})}
        definitions |= arguments.pop("$defs", {})  # references to them start at the root
        properties = {"name": {"const": function["name"]}, "arguments": arguments}
        calls.append(
            {
                "type": "object",
                "properties": properties,
                "required": [*properties],
                "additionalProperties": False,
            }
        )
    return {"anyOf": calls, "$defs": definitions}
