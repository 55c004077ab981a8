"""Tell whether a hint gives the answer away."""

import re
from collections.abc import Iterator

from ft_graph.answers.equality import Equality
from ft_graph.answers.extract import find_answer
from ft_graph.answers.normalise import normalise, squeeze
from ft_graph.answers.numbers import NUMBER
from ft_graph.answers.parse import parse
from ft_graph.answers.scalars import read_quantity
from ft_graph.answers.values import Group, Named, Option, Quantity, Value, Words

_MATHS = re.compile(r"\$\$?([^$]{1,300})\$|\\[(\[](.{1,300}?)\\[)\]]", re.S)
_PROSE = re.compile(r"(?<![\\\w{])(?!sqrt|pi\b|sin|cos|tan|log|ln)[a-zA-Z]{2,}\b|[.,;:?](?:\s|$)|[一-鿿，。]")
_LABEL = re.compile(r"^[ \t]*(?:\d{1,2}[.)] |[-*] )|\b(?:step|hint|case|part) \d{1,2}\b", re.I | re.M)
# An index, an exponent or a radicand is not a value of its own.
_ATTACHED = re.compile(r"[_^]\{[^{}]*\}|\\sqrt(?:\[\d\])?\{[^{}]*\}")
_SPELT_WORDS = 6
_EVERYDAY = ("one", "first", "second", "third")  # too common to count as numbers


def leaks_answer(hint: str, answer: str) -> bool:
    """Whether the hint states the answer's value, in any spelling. 12 is not in 120, but it is in 12.0."""
    equality, target = Equality(), parse(answer)
    stated = find_answer(hint)
    if stated and equality.answers(stated.text, answer):
        return True
    return _mentions(_LABEL.sub("", hint), target, equality)


def _mentions(hint: str, target: Value, equality: Equality) -> bool:
    match target:
        case Named():
            return _mentions(hint, target.value, equality)
        case Option(letter, content):
            # "A" and "I" are also words, and any capital may be a point or a variable.
            named = (
                rf"\({letter}\)|\b(?i:option|choice|answer|letter|choose|pick|select)(?: is)?:? \W*{letter}\b"
            )
            if re.search(rf"{named}|\b{letter}\W* is (?:the )?(?:correct|right|best|answer)", hint):
                return True
            return content is not None and _mentions(hint, content, equality)
        case Words(text):
            if text in ("yes", "no"):  # "no" is everywhere; as a verdict it stands alone
                return bool(
                    re.search(rf"\b{'(yes|true)' if text == 'yes' else '(no|false)'}\b(?! \w)", hint, re.I)
                )
            pattern = "(?<![a-z0-9])" + "[ -]".join(map(re.escape, text.split())) + "(?![a-z0-9])"
            return any(re.search(pattern, line.casefold()) for line in _lines(hint))
        case Group("list" | "set", items) if all(_mentions(hint, item, equality) for item in items):
            return True
    return any(equality.values(value, target) for value in _values(hint, target))


def _lines(hint: str) -> list[str]:
    return [normalise(sentence) for sentence in re.split(r"\n|(?<=[.?!]) (?=[A-Z])", hint)]


def _values(hint: str, target: Value) -> Iterator[Value]:
    """Every number in the hint, then every formula and each side of it."""
    lines = _lines(hint)
    for line in lines:
        yield from map(parse, NUMBER.findall(_ATTACHED.sub("x", line)))
        yield from _spelt_numbers(line)
    formulas = [normalise(found[1] or found[2]) for found in _MATHS.finditer(hint)]
    for line in lines:
        formulas += _PROSE.split(line)
        formulas += re.findall(r"[(\[][^()\[\]]+[)\]]|\d\d?:\d\d(?: ?[apAP]\.?[mM])?", line)
        formulas += re.findall(r"\w+ \d\d?\w*, \d{4}|\d\d?\w* \w+ \d{4}", line)
    for formula in dict.fromkeys(side.strip() for text in formulas for side in (text, *text.split("="))):
        value = parse(formula)
        # Working such as 6 \cdot 7 leads to 42 without stating it.
        if squeeze(formula) and not (
            _is_number(target) and isinstance(value, Quantity) and value.exact is None
        ):
            yield value


def _is_number(value: Value) -> bool:
    return isinstance(value, Quantity) and value.exact is not None


def _spelt_numbers(line: str) -> Iterator[Value]:
    """The longest run of words at each place that is a number."""
    words = re.findall(r"[a-z]+|[^a-z\s-]+", line.lower())
    start = 0
    while start < len(words):
        length = 1
        if words[start].isalpha() and read_quantity(words[start]):
            for length in range(_SPELT_WORDS, 0, -1):
                phrase = " ".join(words[start : start + length])
                if (number := read_quantity(phrase)) and number.unit is None:
                    if phrase not in _EVERYDAY:
                        yield number
                    break
        start += length
