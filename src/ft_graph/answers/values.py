"""What an answer can be, once it has been read."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from ft_graph.answers.dates import Clock, Date
from ft_graph.answers.units import Unit


@dataclass(frozen=True)
class Quantity:
    """A number or an expression, perhaps with a unit."""

    latex: str
    exact: Fraction | None = None  # None where only the symbolic worker can tell the value
    unit: Unit | None = None
    figures: str | None = None  # "120/80" or "2 × 6" as written: a sum left undone may be no sum at all


@dataclass(frozen=True)
class Words:
    text: str

    @property
    def is_closed(self) -> bool:
        """Whether it is one of a few known replies that exclude each other, as opposed to free text."""
        return self.text in ("yes", "no", "no solution", "undefined")


@dataclass(frozen=True)
class Option:
    """A multiple-choice letter, and the option's content where that was repeated."""

    letter: str
    content: Value | None = None


@dataclass(frozen=True)
class Group:
    """Several values. A list is one written without brackets; a matrix is a group of rows."""

    kind: Literal["list", "set", "union", "tuple", "ratio", "range", "matrix"]
    items: tuple[Value, ...]


@dataclass(frozen=True)
class Interval:
    brackets: str
    low: Value
    high: Value


@dataclass(frozen=True)
class Named:
    """`x = 3` or `x > 3`: a value or a range, and what it is the value or range of."""

    name: str
    value: Value


@dataclass(frozen=True)
class Relation:
    """`left sign right`, with > and ≥ turned round."""

    left: str
    sign: str
    right: str


Value = Quantity | Words | Option | Group | Interval | Named | Relation | Clock | Date

VERDICTS = Words("yes"), Words("no")
INFINITY, MINUS_INFINITY = Quantity(r"\infty"), Quantity(r"-\infty")


def has_words(value: Value) -> bool:
    """Prose with a comma or a colon in it reads as a group, but its parts give it away."""
    match value:
        case Group(_, items):
            return any(map(has_words, items))
        case Interval(_, low, high):
            return has_words(low) or has_words(high)
        case Named(_, inner):
            return has_words(inner)
    return isinstance(value, Words)
