import pytest
from hypothesis import given
from hypothesis import strategies as st

from ft_graph.answers import extract_answer

balanced = st.recursive(
    st.sampled_from(["1", "x+2", r"\{3\}", r"\pi"]),
    lambda inner: st.builds(r"\frac{{{}}}{{{}}}".format, inner, inner),
)
prose = st.text("abc 123{}.$\n", max_size=40)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (r"First \boxed{1}, then \boxed{\frac{1}{2}}.", r"\frac{1}{2}"),
        (r"\boxed{3}. The answer is 4.", "3"),
        (r"\boxed{1} and \boxed{5}", "1, 5"),
        (r"$x = \boxed{1}$, $y = \boxed{5}$", "x = 1, y = 5"),
        ("I ran out of" + "\n\nFinal answer: \\boxed{12}", "12"),
        ("The answer is $\\sqrt{2}$, as we saw.", r"\sqrt{2}"),
        ("Answer: Mrs. Sherman fed them 48 pieces.", "48"),
        ("Answer: His profit on 20 candles is $35.00.", "$35.00"),
        ("Answer: Apollo 11", "Apollo 11"),
        ("Answer: It takes 4 hours to dig 30 holes.", None),
        ("So she has 39 apples left.", None),
        ("The answer is that it depends on the weather.", None),
        ("**Final Answer**\nThe", None),
        (r"<think>\boxed{3}", None),
        (r"\boxed{3}</think>", None),
        (r"The final answer is \boxed{12", None),
        (r"Final answer: \boxed{\frac{1}{2", None),
        ("I would go with choice C.", "choice C"),
        ("", None),
    ],
)
def test_the_answer_is_returned_as_written(text, answer):
    assert extract_answer(text) == answer


@given(prose, balanced, prose)
def test_a_balanced_box_is_found_whatever_surrounds_it(before, content, after):
    assert extract_answer(rf"<think>\boxed{{0}}</think>{before} \boxed{{{content}}} {after}") == content


@pytest.mark.parametrize("piece", [r"\boxed{", "the answer is ", "**", "<think>", "{", " ", "\n", "# ", "$"])
def test_a_megabyte_of_one_opening_has_no_answer(piece):
    # Quadratic work on these would take hours.
    assert extract_answer(piece * (1_000_000 // len(piece))) is None


@pytest.mark.parametrize("lead", ["Final answer: ", "The answer is ", ""])
@pytest.mark.parametrize("inside", ["your answer", r"\text{Your answer here}", "...", ""])
def test_a_placeholder_is_no_answer_however_it_is_introduced(lead, inside):
    assert extract_answer(f"{lead}\\boxed{{{inside}}}") is None
