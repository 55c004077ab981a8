import pytest
from langchain_core.language_models import FakeListChatModel

from ft_graph.errors import BackendError
from ft_graph.evaluation.grading import Grader
from ft_graph.evaluation.problems import Problem
from ft_graph.evaluation.recording import Recording
from ft_graph.evaluation.replay import RecordedModel
from ft_graph.models.chat.langchain import LangChainChat
from ft_graph.models.chat.model import ChatModel
from ft_graph.policy import Policy
from ft_graph.training.hints import Hint, HintWriter, leaks
from ft_graph.training.settings import HintSettings
from tests.scripted import box, scripted, scripted_model

SUM = Problem("1", "What is half of 5 and 20 together?", "12.5")
DOUBLE = Problem(
    "2",
    "Write double(xs).",
    "",
    task="code",
    solution="```python\ndef double(xs):\n    result = [2 * x for x in xs]\n    return result\n```",
    tests="assert double([1, 2]) == [2, 4]",
)


@pytest.fixture
def write(tmp_path):
    def write(problem, teacher, student, **settings):
        models = (
            RecordedModel.around(each, Recording(tmp_path / "recording")) for each in (teacher, student)
        )
        policy = Policy(task=problem.task, seed=0)
        return HintWriter(*models, Grader(run_code=True), policy, HintSettings(**settings)).write(problem)

    return write


def student_who_needs(word, right, wrong):
    return scripted_model(lambda prompt: right if word in prompt else wrong)


async def test_the_teacher_is_told_every_failure_until_a_hint_is_valid(write):
    teacher = scripted(nothinking=["Add, and get 25/2.", "Guess.", "Add, then halve.", "Never asked for."])
    student = student_who_needs("Add", box(12.5), box(3))

    assert await write(SUM, teacher, student) == Hint("Add, then halve.", box(12.5))
    last = teacher.backend.prompts[-1]
    assert all(part in last for part in ("25/2", "gave the answer away", "Guess.", "answered 3"))
    assert not any("25/2" in prompt or "12.5" in prompt for prompt in student.backend.prompts)


async def test_it_gives_up_after_the_attempts_and_asks_nothing_twice(write):
    teacher, student = scripted(nothinking="Guess."), scripted(nothinking=box(3))
    for _ in range(2):
        assert await write(SUM, teacher, student, attempts=3) is None
        assert (len(teacher.backend.prompts), len(student.backend.prompts)) == (3, 1)


async def test_a_hint_that_is_cut_off_keeps_its_whole_sentences(write):
    teacher = scripted(nothinking="Add them. Then halve what you have got.")
    hint = await write(SUM, teacher, scripted(nothinking=box(12.5)), budget=6)
    assert hint.text == "Add them."


def as_teacher(chat):
    return ChatModel("teacher", LangChainChat(chat))


async def test_a_code_hint_is_verified_by_running_the_students_program(write):
    teacher = FakeListChatModel(responses=["Write def double(xs).", "Use a loop.", "Use a comprehension."])
    student = student_who_needs("comprehension", DOUBLE.solution, "```python\ndouble = list\n```")
    assert await write(DOUBLE, as_teacher(teacher), student) == Hint("Use a comprehension.", DOUBLE.solution)


@pytest.mark.parametrize(
    ("hint", "leaked"),
    [
        ("Try:\n```\nxs * 2\n```", True),
        ("Map lambda x: 2 * x over it.", True),
        ("Set result=[2*x for x in xs].", True),
        ("Build a new list and return result.", False),
        ("Define the function with a `for` loop, or pass a lambda to map().", False),
    ],
)
def test_code_leaks_and_words_do_not(hint, leaked):
    assert leaks(hint, DOUBLE) == leaked


async def test_a_teacher_that_fails_is_named(write):
    with pytest.raises(BackendError, match="FakeListChatModel failed"):
        await write(SUM, as_teacher(FakeListChatModel(responses=[])), scripted())


def test_a_chat_model_is_known_by_its_settings():
    first, same, other = (LangChainChat(FakeListChatModel(responses=[text])).settings for text in "aab")
    assert first == same != other
