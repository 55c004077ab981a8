"""Find a response's final answer: the last box, else a statement of it, and never a stray number."""

import re
from typing import NamedTuple

from ft_graph.answers.normalise import normalise
from ft_graph.answers.parse import parse
from ft_graph.answers.scalars import read_quantity
from ft_graph.answers.statements import Found, bold_answer, stated_answer, whole_answer
from ft_graph.answers.values import Quantity

# In backticks, a marker is being talked about.
_MARKER = re.compile(r"(?<!`)</?think>|</?think>(?!`)")
_BRACE = re.compile(r"(?P<box>(?:\\?boxed|\\fbox|\\framebox) {0,4}\{)|\\[\\{}]|[{}]")
_BARE_BOX = re.compile(r"\\boxed {1,4}([^\s${}]{1,80})|boxed\(([^()\n]{1,80})\)")
_NAME = r"(?P<name>\b[a-zA-Z](?:_\{\w+\})? ?=)?"
_JOINT = re.compile(rf"(?:,|,? ?(?:and|or|或|和)) ?{_NAME}")
_PLACEHOLDER = re.compile(
    r"[\s{}.?_]*|\\[lc]?dots|\\phantom.*|<?(?:your |final )*answer(?: here)?>?|n/a|tbd|unknown|i don't know",
    re.I,
)
_ORDER = re.compile(
    r"(?<!any )(?<!some )(?<!no particular )\border(?:ed|ing)?\b(?! to\b| does| pairs| triples)"
    r"|\b(?:rank|sequence|permut|sort|arrang|respectively|ascending|descending|route|path|code|password)"
    r"|\b(?:finish|coordinates|(?:point|vertex) is|(?:first|left|top|\w+est) to\b|first \w+ terms)"
    r"|顺序|排序|排列|依次|分别",
    re.I,
)
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|[。\n]")
_CONTEXT = 120  # characters either side of an answer that may say how to read it
_MOST_BOXES = 16  # looked at, from the end


class Answer(NamedTuple):
    text: str
    form: str  # as in Found
    ordered: bool = False  # its sentence says that the order of a list matters
    measured: str | None = None  # with its unit, which may stand outside the box; None if it has none


def extract_answer(text: str) -> str | None:
    """The final answer of a response as the model wrote it, or None. Thinking is ignored."""
    answer = find_answer(without_thinking(text))
    return answer.text if answer else None


def without_thinking(text: str) -> str:
    """Drop think blocks, one that the prompt opened and one that never closed included."""
    if "think>" not in text:
        return text
    kept: list[str] = []
    start: int | None = 0  # where the present stretch of answer began; None while thinking
    for count, marker in enumerate(_MARKER.finditer(text)):
        if marker[0] == "<think>":
            if start is not None:
                kept.append(text[start : marker.start()])
            start = None
        elif start is None or count == 0:  # any other closing marker closes nothing, so it is text
            start = marker.end()
    return "".join(kept) + ("" if start is None else text[start:])


def find_answer(text: str) -> Answer | None:
    """The final answer in text that holds no thinking."""
    found = _boxed_answer(text) or stated_answer(text) or whole_answer(text) or bold_answer(text)
    if found is None or _is_placeholder(found):
        return None
    after = _SENTENCE_END.split(text[found.end : found.end + _CONTEXT])[0]
    value = parse(found.text)
    if isinstance(value, Quantity):
        return Answer(
            found.text, found.form, measured=found.text if value.unit else _measured(found.text, after)
        )
    before = re.split(r"[.!?]\s|。", text[max(0, found.start - _CONTEXT) : found.start])[-1]
    return Answer(found.text, found.form, ordered=bool(_ORDER.search(f"{before} {after}")))


def _is_placeholder(found: Found) -> bool:
    return bool(_PLACEHOLDER.fullmatch(normalise(found.text)))


def _boxed_answer(text: str) -> Found | None:
    boxes = _innermost_boxes(text)[-_MOST_BOXES:]
    boxes = [box for box in boxes if not _is_placeholder(box)] or [
        Found((box[1] or box[2]).rstrip(".,"), "boxed", *box.span()) for box in _BARE_BOX.finditer(text)
    ][-1:]
    if not boxes:
        return None
    # "\boxed{1} and \boxed{5}" is one answer in two parts, and so is "x = \boxed{1}, y = \boxed{5}".
    run = [boxes.pop()]
    while boxes and _are_joined(text[boxes[-1].end : run[0].start]):
        run.insert(0, boxes.pop())
    if len(run) == 1 or len({parse(box.text) for box in run}) == 1:
        return run[-1]
    parts = ", ".join(f"{_name_before(text, box.start)}{box.text}" for box in run)
    return Found(parts, "boxed", run[0].start, run[-1].end)


def _innermost_boxes(text: str) -> list[Found]:
    """Each balanced box that holds no other, in one pass."""
    boxes: list[Found] = []
    opened: list[re.Match[str]] = []
    first = text.find("box")
    for brace in _BRACE.finditer(text, max(0, first - len(r"\frame"))) if first >= 0 else ():
        if brace["box"] or brace[0] == "{":
            opened.append(brace)
        elif brace[0] == "}" and opened:
            opening = opened.pop()
            if opening["box"] and not (boxes and boxes[-1].start > opening.start()):
                content = text[opening.end() : brace.start()].strip()
                boxes.append(Found(content, "boxed", opening.start(), brace.end()))
    return boxes


def _are_joined(gap: str) -> bool:
    return len(gap) < _CONTEXT and bool(_JOINT.fullmatch(normalise(gap.replace("$", ""))))


def _name_before(text: str, position: int) -> str:
    name = re.search(rf"{_NAME}$", normalise(text[max(0, position - _CONTEXT) : position].replace("$", "")))
    return f"{name[0]} " if name and name[0] else ""


def _measured(answer: str, after: str) -> str | None:
    """The answer and the unit or scale that follows it, as in "\\boxed{4} million km"."""
    words = normalise(after.lstrip("$* ")).replace(",", " ,").split()[:4]
    while words and words[0] != "in":  # far more often a preposition than an inch
        quantity = read_quantity(" ".join(["1", *words]))
        if quantity and words[0][0] not in "0123456789/\\^" and not (quantity.unit and quantity.unit.labels):
            return " ".join([answer, *words])
        words.pop()
    return None
