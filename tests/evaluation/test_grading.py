import pytest

from ft_graph.errors import InputError
from ft_graph.evaluation.grading import Grader
from ft_graph.evaluation.problems import Problem

ROOT = Problem("1", "Write root.", "", "code", tests="assert root(9) == 3", preamble="import math\n")


@pytest.mark.parametrize(
    ("answer", "response", "correct"),
    [
        ("025", "So \\boxed{25}.", True),
        ("27.0", "The answer is 27.", True),
        ("1/2", "\\boxed{0.5}", True),
        ("B", "\\boxed{(B)}", True),
        ("7", "\\boxed{17}", False),
        ("7", "She has 7 apples and then she", False),
    ],
)
def test_a_final_answer_is_graded_by_its_value(answer, response, correct):
    assert Grader()(Problem("1", "q", answer), response).correct is correct


def test_code_is_graded_by_its_tests_after_the_preamble():
    grade = Grader(run_code=True)
    assert grade(ROOT, "```python\nroot = math.sqrt\n```").correct
    assert "AssertionError" in grade(ROOT, "```python\nroot = abs\n```").detail
    assert not grade(ROOT, "root = math.sqrt").correct


def test_code_is_not_run_without_permission():
    with pytest.raises(InputError, match="--run-code"):
        Grader()(ROOT, "```python\nroot = math.sqrt\n```")
