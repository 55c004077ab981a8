"""The consistency check. Only answers that cannot both be right disagree."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypedDict

from langchain_core.messages import ToolCall

from ft_graph.answers.agreement import same_answer, same_parts, same_value, same_words
from ft_graph.answers.claims import claim, contradict
from ft_graph.answers.code import find_code, same_code
from ft_graph.answers.context import Answer
from ft_graph.answers.extract import find_answer, without_thinking
from ft_graph.answers.structured import Structure, read_calls, read_json
from ft_graph.answers.symbolic import Algebra, WouldBlock

Verdict = Literal["agree", "disagree", "incomparable"]

_TASKS = ("auto", "math", "choice", "code")
_LONGEST_SHOWN = 1000


class Response(TypedDict):
    """A `Draft` is one. Its `finish_reason` and `invalid_tool_calls` count too, where they are given."""

    text: str  # without thinking
    tool_calls: list[ToolCall]


class Comparison(NamedTuple):
    verdict: Verdict
    answers: tuple[str | None, str | None]  # as second thinking is shown them


def responses_agree(a: str, b: str) -> bool:
    """Whether both responses give the same final answer, or say the very same. Thinking is ignored."""
    a, b = without_thinking(a), without_thinking(b)
    first, second = find_answer(a), find_answer(b)
    if first and second:
        return same_answer(first, second, Algebra())
    return same_words(first or a, second or b)


@dataclass(frozen=True)
class Checker:
    """Compares two responses to one request.

    `tools` (in OpenAI's function format) and `schema` say which strings are enum members.
    `equal` replaces the comparison of two final answers or two programs.
    """

    task: str = "auto"
    tools: Sequence[dict[str, Any]] = ()
    schema: dict[str, Any] | None = None
    equal: Callable[[str, str], bool] | None = None

    def __post_init__(self) -> None:
        if self.task not in _TASKS:
            raise ValueError(f"Unknown task {self.task!r}: choose one of {', '.join(_TASKS)}.")

    def answer(self, response: Response) -> str | None:
        """What would be compared: the final answer, the code, or tool calls or JSON as compact JSON."""
        return _text(self._read(response))

    def can_disagree(self, response: Response) -> bool:
        """False if no other response could ever disagree with this one."""
        return self._is_firm(self._read(response))

    def compare(self, a: Response, b: Response) -> Comparison:
        return self._compare(a, b, Algebra())

    async def acompare(self, a: Response, b: Response) -> Comparison:
        """As `compare`. It leaves the event loop only for the symbolic worker or the user's function."""
        if self.equal is None:
            try:
                return self._compare(a, b, Algebra(may_block=False))
            except WouldBlock:
                pass
        return await asyncio.to_thread(self.compare, a, b)

    def suspicion(self, a: Response, b: Response) -> Verdict:
        """Of two incomparable responses: the verdict that their final answers alone would have had."""
        first, second = self._read(a), self._read(b)
        if not (isinstance(first, Answer) and isinstance(second, Answer) and self._is_firm(second)):
            return "incomparable"
        if same_parts(first, second, algebra := Algebra()):
            return "agree"
        return "incomparable" if same_value(first, second, algebra) else "disagree"

    def _read(self, response: Response) -> Structure | Answer | str | None:
        text, is_cut = response["text"], _is_cut(response)
        if response["tool_calls"]:
            return read_calls(response["tool_calls"], self.tools)
        if self.schema is not None:
            return None if is_cut and text[-1:].isdigit() else read_json(text, self.schema)
        if self.task == "code":
            return find_code(text)
        return (read_json(text, None) if self.task == "auto" else None) or find_answer(text, is_cut=is_cut)

    def _compare(self, a: Response, b: Response, algebra: Algebra) -> Comparison:
        first, second = self._read(a), self._read(b)
        shown = _text(first), _text(second)
        same = conflict = False
        match first, second:
            case Structure(), Structure():
                same, conflict = first.equals(second), first.conflicts(second)
            case Answer(), Answer() if self.equal:
                same, conflict = self.equal(first.text, second.text), True
            case Answer(), Answer():
                same = same_answer(first, second, algebra)
                conflict = self.task != "auto" or contradict(first, second)
                conflict = conflict and not same_value(first, second, algebra)
                if not same and first.measured and second.measured:
                    shown = first.measured, second.measured
            case str(), str():
                same = (self.equal or same_code)(first, second)
            case Answer() | None, Answer() | None if self.schema is None and all(map(_is_whole_text, (a, b))):
                same = same_words(first or a["text"], second or b["text"])
        firm = self._is_firm(first) and self._is_firm(second)
        verdict: Verdict = "agree" if same else "disagree" if conflict and firm else "incomparable"
        return Comparison(verdict, (_shorten(shown[0]), _shorten(shown[1])))

    def _is_firm(self, reading: Structure | Answer | str | None) -> bool:
        if self.task == "code":
            return False
        if isinstance(reading, Answer):
            return self.task != "auto" or self.equal is not None or claim(reading) is not None
        return isinstance(reading, Structure) and reading.can_conflict()


def _is_cut(response: Response) -> bool:
    return response.get("finish_reason") == "length"


def _is_whole_text(response: Response) -> bool:
    return not (_is_cut(response) or response["tool_calls"] or response.get("invalid_tool_calls"))


def _text(reading: Structure | Answer | str | None) -> str | None:
    if isinstance(reading, Structure):
        return reading.text()
    return reading.text if isinstance(reading, Answer) else reading


def _shorten(text: str | None) -> str | None:
    if text is None or len(text) <= _LONGEST_SHOWN:
        return text
    text = re.sub(r'("(?:[^"\\]|\\.){60})(?:[^"\\]|\\.)++"|("(?:[^"\\]|\\.)*+"?)', _shorten_string, text)
    return text if len(text) <= _LONGEST_SHOWN else text[: _LONGEST_SHOWN - 1] + "…"


def _shorten_string(found: re.Match[str]) -> str:
    """Long free text in JSON goes first, so that the values in conflict stay in view."""
    return found[2] or f'{found[1]}…"'
