"""Find a response's final answer: the last box, else a statement of it, and never a stray number."""

import re
from typing import Literal, NamedTuple

from ft_graph.answers.normalise import normalise
from ft_graph.answers.statements import bold_answer, stated_answer, whole_answer

# In backticks, a marker is being talked about.
_MARKER = re.compile(r"(?<!`)</?think>|</?think>(?!`)")
_BRACE = re.compile(r"(?P<box>(?:\\?boxed|\\fbox|\\framebox) {0,4}\{)|\\[\\{}]|[{}]")
_BARE_BOX = re.compile(r"\\boxed {1,4}([^\s${}]{1,80})")
_JOINT = re.compile(r",|,? ?(?:and|or|或|和)")
_PLACEHOLDER = re.compile(r"[\s{}.?_]*|\\[lc]?dots|<?(?:your |final )*answer(?: here)?>?", re.I)
_ORDER = re.compile(
    r"(?<!any )(?<!some )(?<!no particular )\border(?:ed|ing)?\b(?! to\b| does)|\b(?:rank|sequence|permut|"
    r"sort|arrang|respectively|ascending|descending|coordinates|route|path|digits|code|password|finish)|"
    r"\b(?:first|left|top|\w+est) to\b|\bfirst \w+ terms|顺序|排序|排列|依次|分别",
    re.I,
)
_CONTEXT = 120  # characters either side of an answer that may say how to read it


class Answer(NamedTuple):
    text: str
    form: Literal["box", "statement", "bold"]
    ordered: bool  # its sentence says that the order of a list matters
    after: str  # the rest of its line, which may name a unit


def extract_answer(text: str) -> str | None:
    """The final answer of a response as the model wrote it, or None. Thinking is ignored."""
    answer = find_answer(without_thinking(text))
    return answer.text if answer else None


def without_thinking(text: str) -> str:
    """Drop think blocks, one that the prompt opened and one that never closed included."""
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
    form: Literal["box", "statement", "bold"]
    if found := _boxed_answer(text):
        form = "box"
    elif found := stated_answer(text) or whole_answer(text):
        form = "statement"
    elif found := bold_answer(text):
        form = "bold"
    else:
        return None
    answer, start, end = found
    before = re.split(r"[.!?。]\s", text[max(0, start - _CONTEXT) : start])[-1]
    after = re.split(r"[.!?]\s|[。\n]", text[end : end + _CONTEXT])[0]
    return Answer(answer, form, ordered=bool(_ORDER.search(f"{before} {after}")), after=after)


def _boxed_answer(text: str) -> tuple[str, int, int] | None:
    boxes = [box for box in _innermost_boxes(text) if not _is_placeholder(box[0])]
    if not boxes:
        bare = [(box[1].rstrip(".,"), *box.span()) for box in _BARE_BOX.finditer(text)]
        return bare[-1] if bare else None
    # "\boxed{1} and \boxed{5}" is one answer with two parts.
    answer, start, end = boxes.pop()
    parts = [answer]
    while boxes and _joins(text[boxes[-1][2] : start]):
        answer, start, _ = boxes.pop()
        parts.append(answer)
    return ", ".join(dict.fromkeys(reversed(parts))), start, end


def _innermost_boxes(text: str) -> list[tuple[str, int, int]]:
    """Each balanced box that holds no other, with its span, in one pass."""
    boxes: list[tuple[str, int, int]] = []
    opened: list[re.Match[str]] = []
    for brace in _BRACE.finditer(text):
        if brace["box"] or brace[0] == "{":
            opened.append(brace)
        elif brace[0] == "}" and opened:
            opening = opened.pop()
            if opening["box"] and not (boxes and boxes[-1][1] > opening.start()):
                boxes.append((text[opening.end() : brace.start()].strip(), opening.start(), brace.end()))
    return boxes


def _is_placeholder(content: str) -> bool:
    return not content.isdigit() and bool(_PLACEHOLDER.fullmatch(normalise(content)))


def _joins(gap: str) -> bool:
    return len(gap) < _CONTEXT and bool(_JOINT.fullmatch(normalise(gap)))
