"""The JSON schemas that decoding is held to."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ft_graph.dialects.families import JSON_CALLS
from ft_graph.errors import InputError
from ft_graph.policy import Policy

# Beside any of these, an object's `properties` need not be all the keys that it must be allowed.
COMBINATORS = {"allOf", "anyOf", "oneOf", "$ref", "patternProperties", "if", "dependentSchemas"}


def closed(schema: Any) -> Any:
    """Forbids keys that an object does not list, which a small model would go on inventing."""
    if not isinstance(schema, dict):
        return schema
    if schema.keys() & COMBINATORS == {"anyOf"} and "properties" not in schema:
        return schema | {"anyOf": [closed(each) for each in schema["anyOf"]]}
    if schema.keys() & COMBINATORS:
        return schema
    if properties := schema.get("properties"):
        inner = {name: closed(each) for name, each in properties.items()}
        return schema | {
            "properties": inner,
            "additionalProperties": schema.get("additionalProperties", False),
        }
    return schema | {"items": closed(schema["items"])} if "items" in schema else schema


def offered_tools(policy: Policy) -> Sequence[dict[str, Any]]:
    return () if policy.tool_choice == "none" else policy.tool_schemas


def most_calls(policy: Policy) -> int | None:
    """Stopping at the end of a call is how one call is asked for, whatever ends one in the model's family."""
    return 1 if JSON_CALLS.end in policy.stop else None


def required_call(policy: Policy) -> dict[str, Any] | None:
    """The JSON schema of the call that `tool_choice` demands, if it demands one."""
    if policy.tool_choice in ("auto", "none"):
        return None
    functions = [tool["function"] for tool in policy.tool_schemas]
    if not (allowed := [each for each in functions if policy.tool_choice in ("any", each["name"])]):
        names = [each["name"] for each in functions]
        raise InputError(f"tool_choice is {policy.tool_choice!r}, but the tools are {names}.")
    calls, definitions = [], dict[str, Any]()
    for number, function in enumerate(allowed):
        # References start at the root, so each tool's definitions move there under names of their own.
        scope = f"tool{number}"
        arguments = _rescoped(function["parameters"], scope)
        for section in ("$defs", "definitions"):
            definitions |= {f"{scope}_{name}": each for name, each in arguments.pop(section, {}).items()}
        root = {} if "$ref" in arguments else {"type": "object", "additionalProperties": False}
        definitions[scope] = closed(root | arguments)
        properties = {"name": {"const": function["name"]}, "arguments": {"$ref": f"#/$defs/{scope}"}}
        calls.append(
            {
                "type": "object",
                "properties": properties,
                "required": [*properties],
                "additionalProperties": False,
            }
        )
    return {"anyOf": calls, "$defs": definitions}


def _rescoped(schema: Any, scope: str) -> Any:
    if isinstance(schema, list):
        return [_rescoped(each, scope) for each in schema]
    if not isinstance(schema, dict):
        return schema
    moved = {key: _rescoped(each, scope) for key, each in schema.items()}
    match str(schema.get("$ref")).split("/"):
        case ["#", "$defs" | "definitions", name, *path]:
            moved["$ref"] = "/".join([f"#/$defs/{scope}_{name}", *path])
        case ["#", *path]:
            moved["$ref"] = "/".join([f"#/$defs/{scope}", *path])
    return moved


def check_schemas(policy: Policy) -> None:
    """Refuses a schema that cannot be enforced. The backend would, but only after all the thinking."""
    for schema in (required_call(policy), policy.response_schema):
        if schema is not None and (fault := _fault(json.dumps(schema))):
            raise InputError(f"The JSON schema cannot be enforced: {fault}")


@lru_cache(maxsize=256)
def _fault(schema: str) -> str:
    from llguidance import LLMatcher

    grammar = LLMatcher.grammar_from_json_schema(schema, {"coerce_one_of": True})
    failed, messages = LLMatcher.validate_grammar_with_warnings(grammar)
    return messages[0].partition("\n")[0] if failed else ""
