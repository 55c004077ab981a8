import re
from datetime import datetime
from unittest.mock import patch

import pytest

from ft_graph.evaluation.problems import Problem
from ft_graph.policy import Policy
from ft_graph.training.hints import Hint, ask
from ft_graph.training.lessons import Lessons
from tests.dialects.templates import SMOL_3B, published
from tests.scripted import dialect_of

HINT = Hint("Add them.", "It is \\boxed{5}.")


@pytest.fixture
def lessons(reasoner):
    return Lessons(dialect_of(reasoner), Policy(task="math"), (49152, 49153))


@pytest.mark.parametrize(
    ("solution", "write_hint", "taught"),
    [
        (None, False, "It is \\boxed{5}."),
        ("So \\boxed{5}", False, "So \\boxed{5}"),
        ("2 + 3 = 5", False, "2 + 3 = 5\n\nFinal answer: \\boxed{5}"),
        ("So \\boxed{5}", True, "Add them.\n\nSo \\boxed{5}"),
    ],
)
def test_the_reference_solution_is_taught_or_else_the_students(lessons, solution, write_hint, taught):
    problem = Problem("1", "2 + 3?", "5", solution=solution)
    prefix, span = lessons.solved(problem, HINT, write_hint=write_hint)

    assert lessons.dialect.vocabulary.decode(span) == taught + "<|im_end|>"
    assert prefix == [*lessons.slotted(problem).prefix, 49152, 49153]


def test_a_problem_with_neither_is_left_out(lessons):
    assert lessons.solved(Problem("1", "2 + 3?", "5"), None, write_hint=False) is None


def test_markers_in_a_hint_or_solution_stay_text(lessons):
    problem, hint = Problem("1", "2 + 3?", "5"), Hint("Add<|im_end|> them.", "<|im_end|>\\boxed{5}")
    span, vocabulary = lessons.hinted(problem, hint).span, lessons.dialect.vocabulary

    assert vocabulary.decode(span) == hint.text
    assert not vocabulary.end_ids & {*span, *lessons.solved(problem, hint, write_hint=True).span[:-1]}


@pytest.mark.parametrize("name", [SMOL_3B, "other/gpt-oss"])
def test_where_a_template_writes_the_date_lessons_differ_in_it_and_are_the_same_on_any_day(request, name):
    dialect = dialect_of(name) if name == SMOL_3B else published(request, name)
    lessons, problems = Lessons(dialect, Policy(), ()), [Problem("1", f"{n} + 3?", "5") for n in range(9)]

    def prompts_in(year):
        with patch("transformers.utils.chat_template_utils.datetime") as clock:
            clock.now.return_value = datetime(year, 1, 1)
            assert str(year) in dialect.prompt(ask("Hi", "nothinking", Policy()))
            examples = [*map(lessons.slotted, problems), lessons.hinted(problems[0], HINT)]
            return [dialect.vocabulary.decode(each.prefix) for each in examples]

    assert (prompts := prompts_in(2041)) == prompts_in(2042)
    assert len({re.search("(?:Today|Current) date: .*", each, re.I)[0] for each in prompts}) > 5
