"""Read the sentence around an answer: "fell", "north" and "million" belong to it, box or no box."""

import re
from typing import NamedTuple

from ft_graph.answers.normalise import normalise
from ft_graph.answers.parse import parse
from ft_graph.answers.statements import REASON, Found
from ft_graph.answers.units import Unit, names_things
from ft_graph.answers.values import VERDICTS, Named, Option, Quantity
from ft_graph.answers.wording import SCALE, one_says_less, senses, telling

REACH = 120  # characters either side of an answer that may say how to read it
SENTENCE_END = re.compile(r"[.!?][*$]*(?:\s|(?=[A-Z][a-z]))|[。\n]")

_OPENING = re.compile(r"(?:[ $*]|[(\[]\\|\n(?!\n))+")  # for text read backwards
_CLOSING = re.compile(r"(?:\s*(?:\$\$|\\[)\]])|[$*])*(?:\s*\n(?=[a-z]))?")
_COPULA = re.compile(r".*(?:\b(?:is|are|was|were|be|equals|gives)\b|[=:是为]|\\approx)")
# Kept from anywhere before the answer: the 5 of "x = 5, y =", a scale, and which of two opposites was found.
_KEPT = re.compile(
    r"(?:(?<=\bis )|(?<== ))-?\d[\d.]*(?=\D{0,12} and |[,;] [a-z] ?=$)"
    rf"|(?<=\b[Ii]n )(?:{SCALE})\b|\b(?:m(?:ax|in)(?=im)|(?:in|de)(?=creas)|profit|loss)"
)
# With one of these beside it, what is marked is only a piece of the value.
_OPERATOR_BEFORE = re.compile(
    r"(?:(?:\bnot|n't|\bnever)(?: be| have| equal(?: to)?)?|\b(?:minus|negative|twice|half(?: of)?|root of)"
    r"|\\(?:sqrt|frac)\{|\^\{?|\d ?(?:-|/|to)|(?<=\S) ?-|不是)$",
    re.I,
)
_OPERATOR_AFTER = re.compile(
    rf"(?P<scale>(?i:{SCALE})\b|[百千万亿])|(?:k|squared|cubed|factorial)\b|\\(?:pi|sqrt|cdot)|\^|\}}\{{"
    r"|(?:[-+/]|to |plus |minus ) ?\$?\d|.*\bbelow (?:zero|0)"
)
_ORDER = re.compile(
    r"(?<!any )(?<!some )(?<!no particular )\border(?:ed|ing)?\b(?! to\b| does| pairs| triples)"
    r"|\b(?:rank|sequence|permut|sort|arrang|respectively|ascending|descending|route|path|code|password)"
    r"|\b(?:finish|coordinates|(?:point|vertex) is|(?:first|left|top|\w+est) to\b|first \w+ terms)"
    r"|顺序|排序|排列|依次|分别",
    re.I,
)


class Context(NamedTuple):
    """What an answer leaves out of its sentence. Names are kept apart, since a pronoun may stand for one."""

    senses: frozenset[str] = frozenset()
    names: tuple[str, ...] = ()
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()

    def allows(self, other: Context) -> bool:
        return self.senses == other.senses and all(map(one_says_less, self[1:], other[1:], strict=True))


class Answer(NamedTuple):
    text: str
    form: str  # as in Found
    ordered: bool = False  # the order of a list matters
    measured: str | None = None  # with its unit, which may stand outside the box; None if it has none
    context: Context = Context()
    earlier: tuple[str, ...] = ()  # other answers in the response, which it did not withdraw


def in_context(found: Found, text: str) -> Answer:
    sentence, after = found.around or _around(found, text)
    ordered = not _quantity(found.text) and bool(_ORDER.search(f"{sentence} {after}"))
    before = "" if found.form == "stated" else re.split(r"[,;] |[，；]", sentence)[-1]
    after = REASON.split(f" {after}")[0].strip()
    answer, after = _with_operators(found.text, before, after)
    value = parse(answer)
    if value in VERDICTS or (isinstance(value, Option) and found.form != "implied"):  # the rest is its reason
        return Answer(answer, found.form, context=Context(senses(after) & {"in doubt"}))
    turns = senses(after, before) | ({"in doubt"} if _may_be_scaled(answer, before, after) else set())
    measured, after = _measured(answer, after)
    is_subject = found.form == "boxed" and not telling(after)  # "the diagonal is" names what was asked for
    lead = (_COPULA.sub("", before) if is_subject else before.rpartition("=")[2]).split()
    context = Context(
        turns,
        names=telling(" ".join(word for word in lead if word.istitle())),
        before=(*_KEPT.findall(sentence), *telling(" ".join(word for word in lead if not word.istitle()))),
        after=(*sorted(_unit(answer).words), *telling(after)),
    )
    return Answer(answer, found.form, ordered, measured, context)


def _around(found: Found, text: str) -> tuple[str, str]:
    """The rest of its sentence. Only what follows is normalised, since a unit is read from it."""
    before, after = text[max(0, found.start - REACH) : found.start], text[found.end : found.end + REACH]
    if "boxed" in before:  # an earlier box is weighed apart
        before = re.sub(r".*boxed\{.*\}\W*(?:or\b(?: rather)?)?", "", before)
    opening = _OPENING.match(before[::-1])
    marks = opening[0] if opening else ""
    before = SENTENCE_END.split(before[: len(before) - len(marks)] + " ")[-1]
    before = before.replace("$", "").replace("*", "").replace("−", "-").replace("’", "'").strip()
    after = SENTENCE_END.split(_CLOSING.sub("", after, count=1))[0]
    # A dash that stands apart is a bullet, and not a sign.
    return before.rstrip("- " * (" " in marks)), normalise(re.sub(r"(?<!\\)\$|\*", "", after)).lstrip(".")


def _with_operators(answer: str, before: str, after: str) -> tuple[str, str]:
    """The whole value, as in "minus \\boxed{4} million", and what is left of the sentence."""
    if _quantity(answer) and (operator := _OPERATOR_AFTER.match(after)):
        end = operator.end() if operator["scale"] else len(after)
        answer, after = f"{answer} {after[:end]}", after[end:].strip()
    operator = _OPERATOR_BEFORE.search(before, max(0, len(before) - len("never equal to")))
    return (f"{operator[0]} {answer}" if operator else answer), after


def _may_be_scaled(answer: str, before: str, after: str) -> bool:
    """A singular follows a scale's number, but also an ordinal, and the number in "a 2/3 chance"."""
    is_count = _quantity(answer) and _unit(answer) == Unit() and not re.search(r"\d(?:st|nd|rd|th)", answer)
    return bool(is_count) and not (names_things(after) or re.search(r"\ban?$", before))


def _measured(answer: str, after: str) -> tuple[str | None, str]:
    """The answer with its unit, as in "\\boxed{4} km", and what is left of the sentence."""
    words, own, unit = after.replace(",", " ,").split(), _quantity(answer), _unit(answer)
    for count in range(min(len(words), 4), 0, -1):
        longer = " ".join([answer, *words[:count]])
        runs_on = words[count - 1] in ("in", "on", "a", "an", "the") and words[count:]
        is_same = own and (quantity := _quantity(longer)) and quantity.latex == own.latex
        if is_same and not runs_on and _unit(longer) != unit and _unit(longer).words == unit.words:
            return longer, " ".join(words[count:])
    return (answer if unit != Unit() else None), after


def _quantity(answer: str) -> Quantity | None:
    value = parse(answer)
    inner = value.value if isinstance(value, Named) else value
    return inner if isinstance(inner, Quantity) else None


def _unit(answer: str) -> Unit:
    quantity = _quantity(answer)
    return (quantity and quantity.unit) or Unit()
