"""Decide whether two answers are the same. The result is symmetric, and in doubt it is no."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from ft_graph.answers.dates import Clock, Date
from ft_graph.answers.normalise import normalise, squeeze
from ft_graph.answers.parse import parse
from ft_graph.answers.symbolic import Algebra
from ft_graph.answers.units import DEGREE, PERCENT, RADIAN, Unit
from ft_graph.answers.values import (
    INFINITY,
    MINUS_INFINITY,
    Group,
    Interval,
    Named,
    Option,
    Quantity,
    Relation,
    Value,
    Words,
)

# 1,5 may be a list or one and a half, so it is not 5,1.
_DECIMAL_COMMA = re.compile(r"(?<![\d,/.(\[])\d[\d.]*,(?!\d{3}\b(?<!\b0,...))\d+(?![\d/.)\]]|,\d)")


def answers_equal(a: str, b: str) -> bool:
    """Whether two extracted answers, or an answer and a reference, have the same value."""
    return Equality().answers(a, b)


@dataclass(frozen=True)
class Equality:
    """One comparison, with its own allowance of time in the symbolic worker."""

    algebra: Algebra = field(default_factory=Algebra)
    ordered: bool = False  # whether the order of a bare list matters

    def answers(self, a: str, b: str) -> bool:
        a, b = sorted((a, b))  # so that even running out of time is symmetric
        one, other = squeeze(normalise(a)), squeeze(normalise(b))
        if not one or one == other:
            return bool(one)
        x, y = (sorted(_DECIMAL_COMMA.findall(text)) for text in (one, other))
        return not (x and y and x != y and "{" not in one + other) and self.values(parse(a), parse(b))

    def values(self, a: Value, b: Value) -> bool:
        if type(a) is type(b):
            return a == b or self._alike(a, b)
        return self._unlike(a, b) or self._unlike(b, a)

    def _alike(self, a: Value, b: Value) -> bool:
        match a, b:
            case Quantity(), Quantity():
                return self._quantities(a, b)
            case Group(), Group():
                return self._groups(a, b) or (a.kind != b.kind and self._groups(b, a))
            case Option(letter, Words(one)), Option(other, Words(two)):  # not E. coli and E. faecalis
                return letter == other and not set(one.split()).isdisjoint(two.split())
            case Option(letter, x), Option(other, y):
                return letter == other and (x is None or y is None or self.values(x, y))
            case Words(one), Words(two):
                return squeeze(one) == squeeze(two)
            case Clock(), Clock():
                return a.matches(b)
            case Date(), Date():
                return a.matches(b)
            case Interval(), Interval():
                return a.brackets == b.brackets and self._in_order((a.low, a.high), (b.low, b.high))
            case Named(), Named() if a.name == b.name:
                return self.values(a.value, b.value)
            case Named(value=Quantity(exact=None) as x), Named(value=Quantity(exact=None) as y):
                if {a.name, b.name} in ({"y", "f(x)"}, {"y", "y(x)"}):
                    return self.values(x, y)
                return self._relations(Relation(a.name, "=", x.latex), Relation(b.name, "=", y.latex))
            case Relation(), Relation():
                return self._relations(a, b)
        return False

    def _unlike(self, a: Value, b: Value) -> bool:
        """Where one kind of value can be written as another. The caller tries both ways round."""
        match a, b:
            case Named(name, Quantity(latex)), Relation():
                return self._relations(Relation(name, "=", latex), b)
            case Named(name, Interval(brackets, Quantity() as low, Quantity() as high)), Relation():
                sign = "<" if brackets == "()" else r"\le"
                if low == MINUS_INFINITY:
                    return self._relations(Relation(name, sign, high.latex), b)
                return high == INFINITY and self._relations(Relation(low.latex, sign, name), b)
            case Named(name, Group("tuple", items)), Group("list") if name.startswith("("):
                names = name.strip("()").split(",")
                return len(names) == len(items) and self._any_order(
                    [*map(Named, names, items, strict=True)], b.items
                )
            case Named(), _:
                return self.values(a.value, b)
            case Option(letter, None), Quantity(latex):
                return letter in "ABCD" and latex == letter.lower()
            case Option(_, content), _ if content is not None:
                return self.values(content, b)
            case Interval("()", low, high), Group("tuple", items):
                return self._in_order((low, high), items)
            case Group("set", (only,)), Quantity():
                return self.values(only, b)
            case Group("list", items), Words(text):  # "AC" for options A and C
                letters = [item.letter.lower() for item in items if isinstance(item, Option)]
                return len(letters) == len(items) and letters == list(text)
            case Words(text), Quantity(latex, None, None) if re.fullmatch("[a-z]{2,3}", text):
                return self.algebra.holds("equal", text, latex)
        return False

    def _quantities(self, a: Quantity, b: Quantity) -> bool:
        if a.figures and b.figures and a.figures != b.figures:
            return False
        if (
            a.figures != b.figures
            and a.unit
            and b.unit
            and re.search(r"\d\d/\d\d", f"{a.figures}{b.figures}")
        ):
            return False  # 120/80 mmHg is not 1.5 mmHg
        if a.unit == b.unit:
            return self._amounts(a, b)
        one, other = a.unit or Unit(), b.unit or Unit()
        if not one.describes_same(other):
            return False
        if one.dimension == other.dimension:
            return self._amounts(a, b, one.size / other.size)
        for x, y in (a, b), (b, a):
            if x.unit == DEGREE and y.unit in (None, RADIAN) and r"\pi" in y.latex and r"\pi" not in x.latex:
                return self.algebra.holds("equal", rf"({x.latex})\cdot \frac{{\pi}}{{180}}", y.latex)
            if x.unit and x.unit.dimension == PERCENT.dimension and y.unit is None:
                # 35 may stand for 35%, but 0.4 is a proportion and not 0.4%.
                is_figure = y.exact is None or abs(y.exact) > 1
                return self._amounts(x, y, Fraction(1, 100)) or (is_figure and self._amounts(x, y))
        is_unsaid = not (a.unit and b.unit) or one.may_stand_for(other) or other.may_stand_for(one)
        return is_unsaid and self._amounts(a, b)

    def _amounts(self, a: Quantity, b: Quantity, factor: Fraction | int = 1) -> bool:
        if a.exact is not None and b.exact is not None:
            return (a.exact if factor == 1 else a.exact * factor) == b.exact
        left = a.latex if factor == 1 else rf"({a.latex})\cdot ({factor})"
        return squeeze(left) == squeeze(b.latex) or self.algebra.holds("equal", left, b.latex)

    def _relations(self, a: Relation, b: Relation) -> bool:
        if a.sign != b.sign or a.sign not in ("=", r"\ne", "<", r"\le"):
            return False
        differences = (f"({relation.left})-({relation.right})" for relation in (a, b))
        return self.algebra.holds(
            "multiple" if a.sign in ("=", r"\ne") else "positive multiple", *differences
        )

    def _groups(self, a: Group, b: Group) -> bool:
        match a.kind, b.kind:
            case "list", "list" if _assigns_several(a) and _assigns_several(b):
                return self._any_order(a.items, b.items)
            case "list", "list" if self.ordered or _assigns_several(a) or _assigns_several(b):
                return self._in_order(a.items, b.items)
            case "list", "list" if _is_shuffled(a) and _is_shuffled(b):
                return self._in_order(a.items, b.items)
            case ("list", "list") | ("set", "set") | ("union", "union"):
                return self._any_order(a.items, b.items)
            case "list", "set":
                return not _assigns_several(a) and self._any_order(a.items, b.items)
            case "list", "tuple":  # x = 1, y = 2 is the point (1, 2), but two roots are not
                names = {item.name: item for item in a.items if isinstance(item, Named)}
                items = [names[name] for name in sorted(names)] or a.items
                return bool(names or self.ordered or len(items) > 2) and self._in_order(items, b.items)
            case "matrix", "tuple":
                cells = [cell for row in a.items if isinstance(row, Group) for cell in row.items]
                return len(a.items) in (1, len(cells)) and self._in_order(cells, b.items)
        return a.kind == b.kind and self._in_order(a.items, b.items)

    def _in_order(self, a: Sequence[Value], b: Sequence[Value]) -> bool:
        return len(a) == len(b) and all(map(self.values, a, b, strict=True))

    def _any_order(self, a: Sequence[Value], b: Sequence[Value]) -> bool:
        if len(a) != len(b):
            return False
        left = list(b)
        for item in a:
            partner = item if item in left else next((x for x in left if self.values(item, x)), None)
            if partner is None:
                return False
            left.remove(partner)
        return True


def _is_shuffled(group: Group) -> bool:
    """Nobody lists 1 to n, or A to D, out of order unless the order is the answer."""
    marks = [
        ord(item.letter) - ord("A") + 1 if isinstance(item, Option) else getattr(item, "exact", None) or 0
        for item in group.items
    ]
    natural = list(range(1, len(marks) + 1))
    return sorted(marks) == natural and marks not in (natural, natural[::-1])


def _assigns_several(group: Group) -> bool:
    return len({item.name for item in group.items if isinstance(item, Named)}) > 1
