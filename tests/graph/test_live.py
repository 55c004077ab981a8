"""The graph on real weights, with live sampling."""

import json
from itertools import batched, islice
from statistics import fmean

import pytest

from benchmarks.word_problems import word_problems
from ft_graph import create_graph
from tests.scripted import SMOL_360M
from tests.tiny import tiny_model

PROBLEMS = word_problems(48, seed=11)


def replies(graph, questions, **context):
    states = graph.batch([{"messages": [question]} for question in questions], context={"seed": 0, **context})
    return [state["messages"][-1] for state in states]


def solve(reasoner, problems, strategy):
    answered = replies(create_graph(reasoner), [each.question for each in problems], strategy=strategy)
    return [reply.response_metadata["ft_graph"] for reply in answered]


def accuracy(reasoner, strategy):
    solved = zip(solve(reasoner, PROBLEMS, strategy), PROBLEMS, strict=True)
    return fmean(each["answer"] == str(problem.answer) for each, problem in solved)


def test_live_sampling_reaches_every_path(reasoner):
    paths, seen = {"fast", "thinking", "second_thinking"}, set()
    for problems in batched(PROBLEMS, 12, strict=True):
        seen |= {each["path"] for each in solve(reasoner, problems, "drafts")}
        if seen >= paths:
            break
    assert seen == paths


def test_thinking_is_right_more_often_than_nothinking(reasoner):
    thinking, nothinking = accuracy(reasoner, "think"), accuracy(reasoner, "fast")
    assert thinking >= 0.8
    assert 0.15 <= nothinking <= thinking - 0.2


def test_small_talk_is_answered_without_a_second_thinking(reasoner):
    budgets = {"thinking_budget": 64, "answer_budget": 64}
    (reply,) = replies(create_graph(reasoner), ["Hello!"], strategy="joint", **budgets)
    assert reply.text
    assert reply.response_metadata["ft_graph"]["path"] == "thinking"


def test_a_budget_too_small_to_think_in_still_gives_an_answer(reasoner):
    (reply,) = replies(
        create_graph(reasoner), [PROBLEMS[5].question], strategy="think", task="math", thinking_budget=4
    )
    details = reply.response_metadata["ft_graph"]
    assert details["thinking_cut_off"]
    assert details["answer"].isdigit()


@pytest.mark.parametrize("task", ["math", "choice"])
def test_even_random_weights_at_the_edge_of_the_window_end_in_a_reply(tmp_path, task):
    graph = create_graph(tiny_model(tmp_path, max_position_embeddings=200), dtype="float32")
    questions = ["word " * count + "1 + 2?" for count in range(1, 50, 6)]  # a problem, so a box is asked for
    for reply in replies(graph, questions, task=task, strategy="think"):
        assert reply.text
        assert ("\\boxed{" in reply.text) == bool(reply.response_metadata["ft_graph"]["answer"])


def test_gsm8k_questions_each_end_in_an_answer_on_a_plain_model(shared):
    with (shared / "data/problems/gsm8k_test.jsonl").open() as rows:
        questions = [json.loads(row)["question"] for row in islice(rows, 6)]
    budgets = {"thinking_budget": 24, "answer_budget": 24}
    answered = replies(create_graph(SMOL_360M), questions, strategy="joint", task="math", **budgets)
    assert all(reply.response_metadata["ft_graph"]["answer"] for reply in answered)
