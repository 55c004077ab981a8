"""Compare tool calls and JSON as values. Only numbers, booleans and enum members can conflict."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import ToolCall

Schema = dict[str, Any]

_FENCED = re.compile(r"```(?:json)?\n(.*)```", re.S | re.I)
_DEEPEST = 64
_LONGEST_CROSS_CHECK = 64  # lists whose items are each held against all of the other's


@dataclass(frozen=True)
class Fixed:
    """A value that another can contradict, as free text cannot. The kind keeps True apart from 1."""

    kind: str
    value: float | str


@dataclass(frozen=True)
class Structure:
    """Tool calls or a JSON document: as written, and with its fixed values marked."""

    source: str
    written: Any
    marked: Any

    def equals(self, other: Structure) -> bool:
        return self.source == other.source and bool(self.marked == other.marked)

    def conflicts(self, other: Structure) -> bool:
        return self.source == other.source and _conflict(self.marked, other.marked)

    def can_conflict(self) -> bool:
        return _has_fixed(self.marked)

    def text(self) -> str:
        return _compact(self.written)


def read_calls(calls: Sequence[ToolCall], tools: Sequence[Schema]) -> Structure | None:
    """Calls are grouped by tool, so their order and ids do not count."""
    if _is_too_deep([call["args"] for call in calls]):
        return None
    functions = [tool.get("function", tool) for tool in tools]
    schemas = {function.get("name"): function.get("parameters") or {} for function in functions}
    marked: dict[str, list[Any]] = {}
    for call in calls:
        schema = schemas.get(call["name"], {})
        marked.setdefault(call["name"], []).append(_mark(call["args"], [schema], schema))
    for arguments in marked.values():
        arguments.sort(key=lambda marked: json.dumps(marked, sort_keys=True, default=repr))
    written = [{"name": call["name"], "arguments": call["args"]} for call in calls]
    return Structure("tools", written[0] if len(written) == 1 else written, marked)


def read_json(text: str, schema: Schema | None) -> Structure | None:
    """A response that is one JSON document. Without a schema it must be an object or an array."""
    fenced = _FENCED.fullmatch(text.strip())
    try:
        value = json.loads(fenced[1] if fenced else text, parse_constant=str)
    except ValueError, RecursionError:
        return None
    if _is_too_deep(value):
        return None
    if schema is not None:
        return Structure("schema", value, _mark(value, [schema], schema))
    if not isinstance(value, dict | list):
        return None
    # Its keys are all that is known of the schema that the prompt asked for.
    return Structure(str(sorted(value)) if isinstance(value, dict) else "array", value, _mark(value, [], {}))


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_DEEPEST):
        level = [child for parent in level for child in _children(parent)]
    return bool(level)


def _children(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _mark(value: Any, schemas: list[Any], root: Schema) -> Any:
    """The value with each number, boolean and enum member made `Fixed`. Any of `schemas` may describe it."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # so that 1.0 sorts where 1 does
    if isinstance(value, int | float):
        return Fixed("boolean" if isinstance(value, bool) else "number", value)
    schemas = [branch for schema in schemas for branch in _branches(schema, root, set())]
    if isinstance(value, dict):
        return {key: _mark(item, [_property(s, key) for s in schemas], root) for key, item in value.items()}
    if isinstance(value, list):
        return [_mark(item, [_item(s, n) for s in schemas], root) for n, item in enumerate(value)]
    if isinstance(value, str) and any(value in s.get("enum", [s.get("const")]) for s in schemas):
        return Fixed("enum", value)
    return value


def _property(schema: Schema, key: str) -> Any:
    return schema.get("properties", {}).get(key, schema.get("additionalProperties"))


def _item(schema: Schema, position: int) -> Any:
    leading = schema.get("prefixItems", [])
    return leading[position] if position < len(leading) else schema.get("items")


def _branches(schema: Any, root: Schema, seen: set[int]) -> Iterator[Schema]:
    """The schema, and every schema that it refers to or offers as an alternative."""
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    yield schema
    if str(schema.get("$ref")).startswith("#"):
        target: Any = root
        for key in schema["$ref"].split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        yield from _branches(target, root, seen)
    for keyword in "anyOf", "oneOf", "allOf":
        for branch in schema.get(keyword, ()):
            yield from _branches(branch, root, seen)


def _conflict(a: Any, b: Any) -> bool:
    match a, b:
        case Fixed(), Fixed():
            return bool(a.kind == b.kind and a != b)
        case dict(), dict():
            return any(_conflict(a[key], b[key]) for key in a.keys() & b.keys())
        case [_, *_], [_, *_]:
            if all(isinstance(item, Fixed) and item.kind != "enum" for item in (*a, *b)):
                return bool(a != b)  # a vector: order and length count
            if len(a) == len(b) and len(set(map(type, a))) > 1 and len(set(map(type, b))) > 1:
                return any(map(_conflict, a, b, strict=True))  # a record, such as ["apples", 3]
            # Other items may come in any order, and one side may have more of them.
            return max(len(a), len(b)) <= _LONGEST_CROSS_CHECK and _each_has_an_outlier(a, b)
    return False


def _each_has_an_outlier(a: list[Any], b: list[Any]) -> bool:
    table = [[_conflict(x, y) for y in b] for x in a]
    return any(map(all, table)) and any(map(all, zip(*table, strict=True)))


def _has_fixed(value: Any) -> bool:
    return isinstance(value, Fixed) or any(map(_has_fixed, _children(value)))
