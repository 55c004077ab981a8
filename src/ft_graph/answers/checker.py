"""The consistency check. Only answers that cannot both be right disagree."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypedDict

from langchain_core.messages import ToolCall

from ft_graph.answers.claims import claim, contradict
from ft_graph.answers.code import find_code, same_code
from ft_graph.answers.equality import Equality
from ft_graph.answers.extract import Answer, find_answer, without_thinking
from ft_graph.answers.structured import Structure, read_calls, read_json
from ft_graph.answers.symbolic import Algebra, WouldBlock

Verdict = Literal["agree", "disagree", "incomparable"]

_TASKS = ("auto", "math", "choice", "code")
_LONGEST_SHOWN = 1000


class Response(TypedDict):
    text: str  # without thinking
    tool_calls: list[ToolCall]


class Comparison(NamedTuple):
    verdict: Verdict
    answers: tuple[str | None, str | None]  # as second thinking is shown them


def responses_agree(a: str, b: str) -> bool:
    """Whether both responses give a final answer, and the same one. Thinking is ignored."""
    first, second = (find_answer(without_thinking(text)) for text in (a, b))
    return first is not None and second is not None and _same_answer(first, second, Algebra())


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

    def _read(self, response: Response) -> Structure | Answer | str | None:
        text = response["text"]
        if response["tool_calls"]:
            return read_calls(response["tool_calls"], self.tools)
        if self.schema is not None:
            return read_json(text, self.schema)
        if self.task == "code":
            return find_code(text)
        return (read_json(text, None) if self.task == "auto" else None) or find_answer(text)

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
                same = _same_answer(first, second, algebra)
                conflict = self.task != "auto" or contradict(first, second)
                if not same and first.measured and second.measured:
                    shown = first.measured, second.measured
            case str(), str():
                same = (self.equal or same_code)(first, second)
        firm = self._is_firm(first) and self._is_firm(second)
        verdict: Verdict = "agree" if same else "disagree" if conflict and firm else "incomparable"
        return Comparison(verdict, (_shorten(shown[0]), _shorten(shown[1])))

    def _is_firm(self, reading: Structure | Answer | str | None) -> bool:
        if self.task == "code":
            return False
        if isinstance(reading, Answer):
            return self.task != "auto" or self.equal is not None or claim(reading) is not None
        return isinstance(reading, Structure) and reading.can_conflict()


def _same_answer(a: Answer, b: Answer, algebra: Algebra) -> bool:
    """A unit outside the box counts against the other answer's unit, but not against a bare number."""
    equality = Equality(algebra, ordered=a.ordered or b.ordered)
    if equality.answers(a.measured or a.text, b.measured or b.text):
        return True
    return bool(a.measured) != bool(b.measured) and equality.answers(a.text, b.text)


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
