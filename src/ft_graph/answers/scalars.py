"""Read an answer that has no parts: a number, a quantity, an expression or words."""

import re
from fractions import Fraction

from ft_graph.answers.numbers import read_number
from ft_graph.answers.units import Unit, read_unit
from ft_graph.answers.values import Quantity, Words

_CURRENCY = re.compile(r"(-?) ?(?:US)?([$€£¥₹]|USD|EUR|GBP) ?(.+)")
_UNIT_START = re.compile(r"(?<=[\d}) ])(?:[^\W\d_]|[%°$¢€£¥₹])|(?<=[a-z])[%°]|(?<=[一-鿿])[一-鿿]")
_BASE = re.compile(r"\(?([\dA-F]+(?:\.[\dA-F]+)?)\)?(?:_\{\(?(\d\d?)\)?\}| \(?(?:in )?base[ -](\d\d?)\)?)")
_ORDINAL = re.compile(r"(\d+) ?(?:\^\{)?(?:st|nd|rd|th)\}?")
_WORD = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]{4,}|(?<![\\a-zA-Z])[a-zA-Z]{2,} [a-zA-Z]{2,}|[^\x00-\x7f°]")
_LONGEST_UNIT = 60
_SYNONYMS = {
    "yes": "true|是|是的|对|正确",
    "no": "false|否|不是|错|错误",
    "no solution": r"no solutions|empty set|\\emptyset|\\\{ ?\\\}|无解",
    "undefined": "does not exist|dne|不存在",
}


def read_quantity(text: str) -> Quantity | None:
    """A number, or a number or expression with a unit."""
    if (exact := read_number(text)) is not None:
        return Quantity(text, exact)
    if ordinal := _ORDINAL.fullmatch(text):
        return Quantity(ordinal[1], Fraction(ordinal[1]))
    if (based := _BASE.fullmatch(text)) and not re.fullmatch("[A-F]", based[1]):
        # The base is kept as a unit is: it may be left out, but it must not conflict.
        unit = Unit(frozenset({(f"base {based[2] or based[3]}", 1)}))
        return Quantity(based[1], read_number(based[1]) if "E" not in based[1] else None, unit)
    currency = ""
    if money := _CURRENCY.fullmatch(text):
        text, currency = money[1] + money[3], money[2]
    cuts = [cut.start() for cut in _UNIT_START.finditer(text, max(0, len(text) - _LONGEST_UNIT))]
    expression = None
    for cut in [*cuts, len(text)]:
        amount, rest = text[:cut], text[cut:]
        attached = rest[:1].isascii() and rest[:1].isalpha() and not amount.endswith(" ")
        if attached and not re.match("[a-zA-Z]{2}", rest):
            continue  # 3m is a product; 3 m and 3cm are lengths
        named = read_unit(f"{currency} {rest}", known_only=attached)
        if named is None:
            continue
        amount = amount.strip()
        if (exact := read_number(amount)) is not None:
            return Quantity(amount, exact, named)
        # After an expression, a single letter is one more variable.
        is_constant = re.fullmatch(r"(?:\\[a-z]+|[^a-zA-Z])*(?:[\d})]|\\pi)", amount) and amount.isascii()
        if is_constant and not (len(rest) == 1 and rest.isalpha() and "\\sqrt" not in amount):
            expression = expression or Quantity(amount, None, named)
    return expression


def read_scalar(text: str) -> Quantity | Words:
    """What is not a quantity is words if it has any, and otherwise an expression."""
    folded = text.casefold()
    for meaning, spellings in _SYNONYMS.items():
        if re.fullmatch(spellings, folded):
            return Words(meaning)
    if _WORD.search(text) or re.fullmatch(r"[\"']?[a-zA-Z]{2,}(?: [a-zA-Z]+)*[\"'!]?", text):
        folded = re.sub(r"^(?:the|an?) (?=\w\w)", "", folded.strip("\"'“”‘ ").rstrip("!."))
        return Words(re.sub(r"(?<=[a-z]{2})-(?=[a-z]{2})| +", " ", folded))
    return Quantity(text)
