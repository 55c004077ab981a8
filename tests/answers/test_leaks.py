import pytest

from ft_graph.answers import leaks_answer


@pytest.mark.parametrize(
    ("hint", "answer"),
    [
        ("Adding them gives 12.", "12"),
        ("You should reach 12.0 in the end.", "012"),
        ("Note that 3*4=12", "12"),
        ("She pays $1,200 in all.", "1200"),
        ("That is twenty-five apples.", "25"),
        ("The total is 2.5 million people.", "2500000"),
        ("The chance is 0.5.", r"\frac{1}{2}"),
        ("It happens 50% of the time.", "1/2"),
        (r"It reduces to $\dfrac{2}{4}$.", "0.5"),
        ("The minimum is -3.", "x = -3"),
        (r"The side is $\sqrt{8}$.", r"2\sqrt{2}"),
        ("The side comes to 2√2 in the end.", r"\sqrt8"),
        ("Expand to get y = x^2 + 2x + 1, then stop.", "(x+1)^2"),
        ("The vertex is at (3, -1).", r"\left(3,-1\right)"),
        ("Try 5 and then 2.", "2, 5"),
        ("The angle is 90 degrees.", r"90^\circ"),
        ("It arrives at 4:30 pm sharp.", "16:30"),
        ("It is an Ellipse, of course.", r"\text{ellipse}"),
        ("Look hard at option B.", "B"),
        ("Only (C) conserves energy.", r"\text{(C)}"),
        ("So the claim is false.", "False"),
        (r"\boxed{7}", "7"),
        ("结果是12个。", "12"),
        pytest.param("Think of the units. " * 200 + "then " * 500 + "it is １２.", "12", id="long"),
    ],
)
def test_a_hint_that_states_the_value_leaks(hint, answer):
    assert leaks_answer(hint, answer)


@pytest.mark.parametrize(
    ("hint", "answer"),
    [
        ("Start from the 120 apples, at 3.12 each.", "12"),
        ("Multiply 3 by 4.", "12"),
        (r"Work out $6 \cdot 7$.", "42"),
        ("Take 1/2 of it.", "2"),
        ("Complete the square in $x^2 + a_2$.", "2"),
        ("1. Add them.\n2. Halve the sum.\nStep 3: check.", "2"),
        ("Find the one that is left.", "1"),
        ("That is twenty-five apples.", "5"),
        ("Compute 8 - 3 first.", "-3"),
        ("The first term is -3.", "3"),
        ("First add, and in the second step divide.", "2"),
        ("Try 5 first.", "2, 5"),
        ("A triangle has a base.", "A"),
        ("There is no need to expand.", "no"),
        ("Count the sevens.", "even"),
        ("", "5"),
        ("Add them.", ""),
    ],
)
def test_a_hint_that_only_looks_alike_does_not(hint, answer):
    assert not leaks_answer(hint, answer)
