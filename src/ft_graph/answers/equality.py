"""Decide whether two answers are the same. The result is symmetric, and in doubt it is no."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from ft_graph.answers.dates import Clock
from ft_graph.answers.normalise import normalise, squeeze
from ft_graph.answers.parse import parse
from ft_graph.answers.symbolic import Algebra
from ft_graph.answers.units import DEGREE, PERCENT, RADIAN
from ft_graph.answers.values import Group, Interval, Named, Option, Quantity, Relation, Value, Words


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
        spelling = squeeze(normalise(a))
        return bool(spelling) and (spelling == squeeze(normalise(b)) or self.values(parse(a), parse(b)))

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
            case Option(letter, Quantity() as x), Option(other, Quantity() as y):
                return letter == other and self.values(x, y)
            case Option(), Option():
                return a.letter == b.letter
            case Clock(), Clock():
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
            case Named(name, Group("tuple", items)), Group("list") if name.startswith("("):
                return self._any_order(list(map(Named, name.strip("()").split(","), items)), b.items)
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
        if a.unit and b.unit and a.unit.dimension == b.unit.dimension:
            return self._amounts(a, b, a.unit.size / b.unit.size)
        for x, y in (a, b), (b, a):
            if x.unit == DEGREE and y.unit in (None, RADIAN) and r"\pi" in y.latex and r"\pi" not in x.latex:
                return self.algebra.holds("equal", rf"({_latex(x)})\cdot \frac{{\pi}}{{180}}", y.latex)
            if x.unit == PERCENT and y.unit is None:
                # 35 may stand for 35%, but 0.4 is a proportion and not 0.4%.
                is_figure = y.exact is None or abs(y.exact) > 1
                return self._amounts(x, y, Fraction(1, 100)) or (is_figure and self._amounts(x, y))
        return not (a.unit and b.unit) and self._amounts(a, b)

    def _amounts(self, a: Quantity, b: Quantity, factor: Fraction = Fraction(1)) -> bool:
        if a.exact is not None and b.exact is not None:
            return a.exact * factor == b.exact
        left = _latex(a) if factor == 1 else rf"({_latex(a)})\cdot ({factor})"
        return squeeze(left) == squeeze(b.latex) or self.algebra.holds("equal", left, _latex(b))

    def _relations(self, a: Relation, b: Relation) -> bool:
        if a.sign != b.sign or a.sign not in ("=", r"\ne", "<", r"\le"):
            return False
        differences = (f"({relation.left})-({relation.right})" for relation in (a, b))
        return self.algebra.holds(
            "multiple" if a.sign in ("=", r"\ne") else "positive multiple", *differences
        )

    def _groups(self, a: Group, b: Group) -> bool:
        match a.kind, b.kind:
            case ("list", "list") if self.ordered or _assigns_several(a) != _assigns_several(b):
                return self._in_order(a.items, b.items) or (
                    _assigns_several(a) and _assigns_several(b) and self._any_order(a.items, b.items)
                )
            case ("list", "list") | ("set", "set") | ("union", "union"):
                return self._any_order(a.items, b.items)
            case "list", "set":
                return not _assigns_several(a) and self._any_order(a.items, b.items)
            case "list", "tuple":  # (x, y), in whatever order they were assigned; but two roots are no point
                names = {item.name: item for item in a.items if isinstance(item, Named)}
                return self._in_order([names[name] for name in sorted(names)] or a.items, b.items)
            case "matrix", "tuple":
                cells = [cell for row in a.items if isinstance(row, Group) for cell in row.items]
                return len(a.items) in (1, len(cells)) and self._in_order(cells, b.items)
        return a.kind == b.kind and self._in_order(a.items, b.items)

    def _in_order(self, a: Sequence[Value], b: Sequence[Value]) -> bool:
        return len(a) == len(b) and all(map(self.values, a, b))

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


def _latex(quantity: Quantity) -> str:
    """Numbers reach the worker in one spelling, which its parser cannot misread."""
    exact = quantity.exact
    is_printable = exact is not None and max(abs(exact.numerator), exact.denominator).bit_length() < 10_000
    return str(exact) if is_printable else quantity.latex


def _assigns_several(group: Group) -> bool:
    return len({item.name for item in group.items if isinstance(item, Named)}) > 1
