"""Reads the tool calls in what a model wrote. A call is read whole, or kept as invalid."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple
from uuid import uuid4

import regex
from langchain_core.messages import InvalidToolCall, ToolCall
from langchain_core.messages.tool import invalid_tool_call, tool_call

from ft_graph.dialects.families import BARE_CALLS, FUNCTION_TAGS, CallForm, anchor

ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input", "kwargs")

# After the opening marker a call has a bracket, a new line, or a name and then either. A mention has not.
_BODY = r"\s*(?:[{\[]|<[^/]|\w[\w.:-]*(?:[({\[<\n]| <\|))|[ \t]*\n"
_FENCE = r"```\w*\s*"
_PYTHON_TAG = "<|python_tag|>"  # Llama may put it before a call
_KEY = "|".join(("name", "type", "function", *ARGUMENT_KEYS))
_UNMARKED = rf'(?:{regex.escape(_PYTHON_TAG)})?\[?\s*\{{\s*"(?:{_KEY})"'
_NAME = regex.compile(r'"name"\s*:\s*"([^"]+)"|^(?:<function=|call:)?(\w[\w.-]*)')
_JSON = json.JSONDecoder(strict=False)  # models put raw line breaks in strings


class Calls(NamedTuple):
    valid: list[ToolCall]
    invalid: list[InvalidToolCall]
    text: str = ""
    """What stood outside the calls."""

    def __bool__(self) -> bool:
        return bool(self.valid or self.invalid)


def write_call(name: str, arguments: dict[str, Any], form: CallForm) -> str:
    """The call in JSON, which is read in every form."""
    call = json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)
    return f"{form.start}\n{call}\n{form.end}".strip()


@dataclass(frozen=True)
class CallReader:
    form: CallForm
    tools: Sequence[dict[str, Any]]

    def safe_length(self, text: str, checked: int = 0) -> int:
        """How much of an unfinished reply is sure to be text, given that `checked` characters are."""
        if not checked and _whole_reply(self.form.start).match(text, partial=True):
            return 0
        return self._next_call(text, checked, unfinished=True)

    def read(self, text: str) -> Calls:
        """The calls in a finished reply."""
        if _whole_reply(self.form.start).match(reply := text.strip()):
            bare = _unfenced(reply).removeprefix(_PYTHON_TAG)
            if (
                calls := self._read_unmarked(bare)
                if regex.match(_UNMARKED, bare)
                else self._read_marked(bare)
            ):
                return calls
        return self._read_marked(text)

    def ending(self, reasoning: str) -> Calls:
        """The unbroken run of calls that ends the reasoning. Earlier calls were only considered."""
        run, end = list[str](), 0
        for start, body, after in self._spans(reasoning):
            run, end = [body] if reasoning[end:start].strip() else [*run, body], after
        closed = reasoning.rstrip().endswith(self.form.end) and not reasoning[end:].strip()
        return self.parse(*run if closed else ())

    def parse(self, *bodies: str) -> Calls:
        """The calls of texts that each stood between a call's markers."""
        valid, invalid = [], []
        for body in bodies:
            try:
                found = [self._signature(each) for each in self._objects(body)]
                valid += [tool_call(name=name, args=arguments, id=new_id()) for name, arguments in found]
            except (ValueError, RecursionError) as error:
                name = (named[1] or named[2]) if (named := _NAME.search(body)) else None
                invalid.append(invalid_tool_call(name=name, args=body, id=new_id(), error=str(error)))
        return Calls(valid, invalid)

    def names_a_tool(self, calls: Calls) -> bool:
        """Whether any of them is of a tool on offer."""
        return any(self._properties(call["name"]) is not None for call in (*calls.valid, *calls.invalid))

    def _read_marked(self, text: str) -> Calls:
        bodies, outside, place = [], [], 0
        for start, body, end in self._spans(text):
            bodies.append(body)
            outside.append(text[place:start])
            place = end
        return self.parse(*bodies)._replace(text="".join([*outside, text[place:]]))

    def _read_unmarked(self, text: str) -> Calls:
        """JSON with no marker is a call only if it names a tool on offer and says nothing else."""
        calls = self.parse(text)
        meant = regex.search(rf'"(?:{"|".join(ARGUMENT_KEYS)})"\s*:', text) or calls.valid
        prose_follows = calls.invalid and text[_after_json(text, 0) or len(text) :].strip("; \n")
        return calls if meant and not prose_follows and self.names_a_tool(calls) else Calls([], [])

    def _spans(self, text: str) -> Iterator[tuple[int, str, int]]:
        """Where each call starts, its body, and where the text goes on."""
        form, place = self.form, 0
        ends = regex.compile("|".join(regex.escape(each) for each in (form.end, form.start) if each))
        while (start := self._next_call(text, place, after=place)) < len(text):
            inside = start + len(form.start)
            brace = regex.compile(r"[^{<\n]*\s*(?=\{)").match(text, inside)
            # A marker inside a JSON string does not end the call.
            marker = ends.search(text, (brace and _after_json(text, brace.end())) or inside)
            end = marker.start() if marker else len(text)
            place = marker.end() if marker and marker[0] == form.end else end
            yield start, text[inside:end].strip(), place

    def _next_call(self, text: str, place: int, *, after: int = 0, unfinished: bool = False) -> int:
        """Where the next call starts, or may start; the text's length if none does."""
        if self.form.start:
            for found in _opening(self.form).finditer(text, place, partial=unfinished):
                if found.partial or not _in_code(text[after : found.start()]):
                    return int(found.start())
        return len(text)

    def _objects(self, body: str) -> list[Any]:
        body = _unfenced(body)
        if self.form.syntax and not regex.match(_UNMARKED, body):
            value = self._by_syntax(body, self.form.syntax)
        elif body.startswith("<function="):
            value = self._by_syntax(body, FUNCTION_TAGS)
        else:
            value = _JSON.decode(_as_list(body) if self.form == BARE_CALLS else body)
        return value if value and isinstance(value, list) else [value]

    def _by_syntax(self, body: str, syntax: dict[str, Any]) -> Any:
        from transformers.utils.chat_parsing import parse_response

        text = f"{self.form.start}{body}{self.form.end}"
        if tag := syntax.get("content_args", {}).get("tag_pattern"):
            self._check_tags(text, regex.compile(tag, regex.DOTALL), syntax)
        template = {"start_anchor": self.form.start, "fields": {"calls": syntax}}
        return parse_response(text, template, prefix="", tools=[*self.tools]).get("calls")

    def _check_tags(self, text: str, tag: regex.Pattern[str], syntax: dict[str, Any]) -> None:
        """The parser passes over whatever is not a whole tag, which would lose an argument."""
        opening, closing = (anchor(syntax, side) for side in ("open", "close"))
        frame = rf"(?:{regex.escape(self.form.start)})?\s*(?:{opening})(?:\s*</[^<>]+>)*\s*"
        keys, rest = [found["key"] for found in tag.finditer(text)], tag.sub("", text)
        if len(keys) != len(set(keys)) or not (regex.fullmatch(frame, rest) and regex.search(closing, rest)):
            raise ValueError("An argument is repeated, not closed or not in a tag.")

    def _signature(self, call: Any) -> tuple[str, dict[str, Any]]:
        """A call's name and arguments, wherever the model put those."""
        if isinstance(call, dict) and isinstance(call.get("function"), dict):
            call = call["function"]
        if not isinstance(call, dict) or not isinstance(name := call.get("name"), str):
            raise ValueError("The call names no tool.")
        own = self._properties(name) or {}
        rest = {
            key: value
            for key, value in call.items()
            if key != "name" and (key in own or key not in ("id", "type"))
        }
        holders = [key for key in ARGUMENT_KEYS if key in rest and (key not in own or key == "arguments")]
        holders = holders or [key for key in ARGUMENT_KEYS[:2] if isinstance(rest.get(key), dict)]
        if not holders and rest.keys() <= own.keys():
            return name, rest
        if not holders or len(rest) > 1:
            raise ValueError(f"It is not clear which of {', '.join(rest)} are the call's arguments.")
        arguments = rest[holders[0]]
        arguments = _JSON.decode(arguments or "{}") if isinstance(arguments, str | None) else arguments
        if not isinstance(arguments, dict):
            raise ValueError("The call's arguments are not an object.")
        return name, arguments

    def _properties(self, name: str | None) -> dict[str, Any] | None:
        """The parameters of the tool with this name, if there is one."""
        named = (tool["function"] for tool in self.tools if tool["function"]["name"] == name)
        return next((each.get("parameters", {}).get("properties", {}) for each in named), None)


@cache
def _opening(form: CallForm) -> regex.Pattern[str]:
    start, end = regex.escape(form.start), regex.escape(form.end)
    return regex.compile(rf"{start}(?:{_BODY})|(?<![^\n]){start}\s*(?:{end}\s*)?\Z")


@cache
def _whole_reply(start: str) -> regex.Pattern[str]:
    """How a reply begins that may be a call with no marker, or a call in a code fence."""
    fenced = f"|{_FENCE}{regex.escape(start)}" if start else ""
    return regex.compile(rf"(?:{_FENCE})?{_UNMARKED}{fenced}")


def _unfenced(text: str) -> str:
    fenced = regex.fullmatch(rf"{_FENCE}(.*)```", text, regex.DOTALL)
    return fenced[1].strip() if fenced else text


def _in_code(before: str) -> bool:
    """Whether Markdown that has come so far is inside a code fence or a code span."""
    return bool(before.count("```") % 2 or before.rpartition("\n")[2].replace("```", "").count("`") % 2)


def _after_json(text: str, start: int) -> int | None:
    try:
        return _JSON.raw_decode(text, start)[1]
    except ValueError, RecursionError:
        return None


def _as_list(text: str) -> str:
    """Llama parts several calls with semicolons."""
    values, place = [], 0
    while place < len(text) and (end := _after_json(text, place)):
        values.append(text[place:end])
        place = len(text) - len(text[end:].lstrip("; \n"))
    return f"[{','.join(values)}]" if len(values) > 1 and place == len(text) else text


def new_id() -> str:
    return f"call_{uuid4().hex[:24]}"
