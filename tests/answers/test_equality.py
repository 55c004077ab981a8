"""Respelling an answer keeps it the same; changing its value makes it different."""

from decimal import Decimal
from fractions import Fraction

from hypothesis import given, settings
from hypothesis import strategies as st

from ft_graph.answers import answers_equal

rationals = st.builds(Fraction, st.integers(-(10**9), 10**9), st.sampled_from([1, 1, 2, 3, 7, 8, 40, 1000]))
small = st.integers(2, 30)
WORDS = r"or cm pm million dollars May 1/2 e9 000 \frac \sqrt \text \pm \pi \le \cup \infty \{ \} \\"
fragments = st.sampled_from([*"0129xAiem.,-+/^_=<%$°()[]{}|:&!' 万十½²", *WORDS.split()])
jumbles = st.lists(fragments, max_size=10).map("".join)


@st.composite
def spelling(draw, value):
    sign, top, bottom = "-" * (value < 0), abs(value.numerator), value.denominator
    k = draw(small)
    forms = [
        f"{sign}{top}/{bottom}",
        rf"{sign}\dfrac{{{top * k}}}{{{bottom * k}}}",
        rf"\frac{{{sign}{top}}}{{{bottom}}}",
    ]
    if top > bottom > 1:
        forms += [rf"{sign}{top // bottom}\tfrac{{{top % bottom}}}{{{bottom}}}"]
    if 1000 % bottom == 0:
        decimal = Decimal(value.numerator) / bottom
        forms += [f"{decimal:f}", f"{decimal:.4f}", f"{decimal:e}", f"{decimal:,f}".replace(",", "{,}")]
        forms += [f"{decimal:f}".replace("-", "−"), f"{decimal:e}".replace("e", r"\times 10^{") + "}"]
    return draw(st.sampled_from(["{}", "${}$", r"\mathbf{{{}}}", " {} "])).format(
        draw(st.sampled_from(forms))
    )


def spell(data, values):
    return [data.draw(spelling(value)) for value in values]


@given(st.data(), rationals, st.sampled_from(["{}", "x = {}", r"{}\text{{ cm}}", r"{}^\circ"]))
def test_a_number_equals_its_respelling_and_not_its_neighbour(data, value, frame):
    a, b, near = spell(data, [value, value, value + Fraction(1, 1000)])
    assert answers_equal(frame.format(a), b)
    assert not answers_equal(frame.format(a), near)


@given(st.data(), st.lists(rationals, min_size=2, max_size=4, unique=True))
def test_order_matters_in_a_tuple_and_a_vector_but_not_in_a_set(data, values):
    a, b = spell(data, values), spell(data, values)
    for opening, joint, closing in [
        ("(", ", ", ")"),
        (r"\begin{pmatrix}", r" \\ ", r"\end{pmatrix}"),
        (r"\{", ", ", r"\}"),
    ]:
        first, second, reverse = (opening + joint.join(items) + closing for items in (a, b, b[::-1]))
        assert answers_equal(first, second)
        assert answers_equal(first, reverse) == (opening == r"\{")


@given(st.data(), rationals, st.sampled_from("(["), st.sampled_from(")]"))
def test_an_interval_equals_its_inequality_only_with_the_same_ends(data, low, opening, closing):
    a, b, c, d = spell(data, [low, low + 1] * 2)
    signs = {"(": "<", ")": "<", "[": r"\leq", "]": "≤"}
    for left in "([":
        inequality = f"{c} {signs[left]} x {signs[closing]} {d}"
        assert answers_equal(f"{opening}{a}, {b}{closing}", inequality) == (left == opening)


@settings(max_examples=30)
@given(small, small, st.integers(0, 1))
def test_expressions_equal_their_rearrangements_and_not_a_change_of_one(a, b, change):
    for one, other in [
        (rf"{a}\sqrt{{{b}}}", rf"\sqrt{{{a * a * b + change}}}"),
        (f"(x+{a})(x-{b})", f"x^2 + {a}x - {b}x - {a * b + change}"),
        (f"({a}+i)({b}-i)", f"{b}i - {a}i + {a * b + 1 + change}"),
        (rf"\frac{{{a}\pi}}{{{b}}}", rf"\frac{{{2 * a + change}}}{{{2 * b}}} π"),
        (f"y = {a}x + {b}", f"{2 * a}x - 2y + {2 * b + change} = 0"),
    ]:
        assert answers_equal(one, other) == (not change), (one, other)


@settings(max_examples=300)
@given(jumbles, jumbles)
def test_any_two_texts_get_the_same_verdict_either_way_round(a, b):
    assert answers_equal(a, b) == answers_equal(b, a)


def test_an_empty_answer_equals_nothing():
    assert not answers_equal("", "")
    assert not answers_equal("$ $", r"\text{}")
