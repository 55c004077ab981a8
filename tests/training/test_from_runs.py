"""From a log alone to a routed graph, as the manual gives it, on the small reasoner."""

from contextlib import chdir
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
import torch

from benchmarks.word_problems import word_problems
from benchmarks.word_teacher import WordTeacher
from ft_graph import ChatFT, create_graph, load_model
from ft_graph.cli import main
from ft_graph.evaluation.problems import read_problems
from ft_graph.evaluation.recording import Recording
from ft_graph.latent.config import CheckpointConfig
from ft_graph.latent.router import Features, Router
from ft_graph.passes import Pass
from ft_graph.policy import Policy
from ft_graph.training.from_runs import answered_by_thinking, run_in
from ft_graph.training.routing import Pair, fit_with_care
from ft_graph.training.settings import RouterSettings
from tests.scripted import REASONER
from tests.tiny import watch

PROBLEMS = [each for each in word_problems(70, "train") if len(each.steps) <= 2][:24]
MODEL = ["--model", REASONER]
TRAIN = ["train", "turns.jsonl", *MODEL, "--settings", "quick.toml"]
QUICK = """
codebook = {slots = 2, entries = 16}
generation = {answer_budget = 14}
hints = {attempts = 1, budget = 14}
finetuning = {epochs = 1}
router = {epochs = 5}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("log")):
        chat = ChatFT(REASONER, strategy="fast", max_tokens=1, log="turns.jsonl")
        chat.batch([*(each.question for each in PROBLEMS), ["Hi!", ("assistant", "Hello."), "Thanks."]])
        budgets = ["--thinking-budget", "60", "--answer-budget", "14"]
        goal = ["--tolerance", "40", "--strategies", "fast"]
        assert main(["calibrate", "turns.jsonl", *MODEL, *budgets, *goal]) == 0
        (folder / "quick.toml").write_text(QUICK)
        assert main([*TRAIN, "--router-only", "--out", "router"]) == 0
    return folder


def test_calibration_speaks_of_agreement_and_training_generates_nothing_twice(folder):
    run = folder / "runs/turns"
    assert "accuracy" not in (run / "calibration.html").read_text() + (run / "calibration.json").read_text()
    assert Policy.load(run / "policy.json").task == "auto"
    takes = Recording(run / "recording.jsonl").takes
    assert {len(each) for each in takes.values()} == {1}
    assert {take.thinking_budget for (take,) in takes.values()} <= {60, None}


async def test_the_router_takes_the_gates_place_and_the_answer_reuses_its_prefill(folder):
    model = load_model(REASONER, checkpoint=folder / "router")
    assert (model.checkpoint.version, (await model.capabilities()).codebook) == (2, None)
    question = PROBLEMS[0].question
    score = await model.score(Pass([{"role": "user", "content": question}], "nothinking", Policy()))
    graph, steps = create_graph(model, policy=Policy(thinking_budget=30, answer_budget=8)), watch(model)

    async def details(shift):
        state = await graph.ainvoke({"messages": [question]}, context={"router_shift": score + shift})
        return state["messages"][-1].response_metadata["ft_graph"]

    fast = await details(0.5)
    assert (fast["reason"], fast["router_score"]) == ("easy", pytest.approx(score, abs=0.1))
    assert max(map(max, steps)) == 1
    assert (await details(-0.5))["reason"].startswith("draft")


async def test_a_turn_that_the_router_will_not_score_is_left_to_the_gate(folder):
    model = load_model(REASONER, checkpoint=folder / "router")
    model.gate = SimpleNamespace(score=AsyncMock(return_value=-123))
    model.backend.score = AsyncMock(return_value=None)
    assert await model.score(Pass([{"role": "user", "content": "Hi"}], "nothinking", Policy())) == -123


def test_it_is_not_calibrated_on_the_turns_that_it_learnt_or_replaced_by_anothers(folder, capsys):
    with chdir(folder):
        assert main(["calibrate", "turns.jsonl", *MODEL, "--checkpoint", "router", "--out", "again"]) == 1
        assert "trained on all" in capsys.readouterr().err
        before = CheckpointConfig.load("router")
        assert main(["train", "turns.jsonl", "--router-only", *MODEL, "--out", "router"]) == 1
        assert CheckpointConfig.load("router") == before


def test_a_codebooks_problems_are_the_lone_questions_with_thinkings_answers(folder):
    run = run_in(folder / "runs/turns", read_problems(folder / "turns.jsonl"), REASONER, {})
    gold, found = {each.question: str(each.answer) for each in PROBLEMS}, answered_by_thinking(run)
    assert len(found) > 15
    assert sum(gold[each.question] == each.answer for each in found) > 0.7 * len(found)
    assert not any(each.messages for each in found)


def test_a_codebook_is_trained_from_the_log_alone(folder, monkeypatch):
    monkeypatch.setattr("ft_graph.cli.train.teacher_of", lambda _: WordTeacher())
    with chdir(folder):
        stages = [f"--stage={each}" for each in ("hints", "alignment", "finetuning")]
        assert main([*TRAIN, "--out", "codebook", *stages]) == 0
    graph = create_graph(REASONER, checkpoint=folder / "codebook", policy=Policy(strategy="fast"))
    assert "\\boxed{" in graph.invoke({"messages": [PROBLEMS[0].question]})["messages"][-1].text
    assert CheckpointConfig.load(folder / "codebook").codebook.slots == 2


@pytest.mark.parametrize(("signal", "least", "most"), [(3.0, 0.5, 0.8), (0.0, 0.0, 0.2)])
def test_the_threshold_answers_fast_only_as_far_as_unseen_turns_bear_it_out(signal, least, most):
    torch.manual_seed(0)
    needy, states = torch.rand(600) < 0.3, torch.randn(600, 16)
    states[:, :4] += signal * needy[:, None]
    pairs = [Pair(not each, 10, True, 50) for each in needy[:200].tolist()]
    router, settings = Router(16, 1, 16), RouterSettings(epochs=30, rate=3e-3)
    assert least <= fit_with_care(router, Features(states[:200], states[:200, None]), pairs, settings) <= most
    fast = router(Features(states[200:], states[200:, None])).margin < 0
    assert (fast & needy[200:]).float().mean() < 0.07
