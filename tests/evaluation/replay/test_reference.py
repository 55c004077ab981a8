"""Scoring by agreement with a Thinking pass, where there is no gold."""

from ft_graph.evaluation.problems import Problem
from ft_graph.evaluation.replay import Identity
from ft_graph.evaluation.report import wording
from ft_graph.evaluation.report.advice import Conclusion
from ft_graph.evaluation.report.summary import Report, evaluation_document
from ft_graph.evaluation.runs import Manifest, Run
from ft_graph.evaluation.strategies import THINK, Strategy
from tests.scripted import box, scripted_model

FAST = Strategy("fast")
# The reference, a second Thinking pass, and NoThinking.
REPLIES = {
    "same": [box(7), box(7), "So she has 7 pens."],
    "other": [box(7), box(7), box(8)],
    "unsteady": [box(7), box(9), "Who knows?"],
    "chat": ["Hello!"] * 3,
    "endless": [box(7)] * 3,
}


def scored(folder):
    thoughts = {name: iter(replies) for name, replies in REPLIES.items()}

    def script(prompt):
        name, turn = (
            next(each for each in REPLIES if f"user\n{each}" in prompt),
            prompt.rpartition("assistant\n")[2],
        )
        if "Final answer" in turn:
            return "}" if turn.endswith("7") else "7"
        if turn.startswith("<think>\n\n</think>"):
            return REPLIES[name][2]
        return next(thoughts[name]) if "</think>" in turn else "Hm. " * (99 if name == "endless" else 1)

    model = scripted_model(script)
    turns = [
        Problem(name, name, "", "auto", messages=({"role": "user", "content": name},)) for name in REPLIES
    ]
    identity, policy = Identity.of(model), {"thinking_budget": 20}
    manifest = Manifest(source="log", model=identity, fast_model=identity, policy=policy, problems=turns)
    run = Run(folder, manifest, (model, model))
    return run, run.evaluate([THINK, FAST], run.scorable(run.trials()))


def test_a_reply_counts_only_where_the_check_says_that_it_agrees(tmp_path):
    run, results = scored(tmp_path)
    assert [each.correct for each in results[THINK]] == [True, True, False]
    assert [(each.correct, each.incomparable) for each in results[FAST]] == [
        (True, False),
        (False, False),
        (False, True),
    ]
    assert run.unscored == {"has no answer to compare": 1, "ran out of budget": 1}


def test_the_report_says_agreement_and_shows_the_floor_and_what_was_not_scored(tmp_path):
    report = Report.of(*scored(tmp_path), Conclusion(["None."]), None)
    said, document = " ".join(wording.cautions(report)), evaluation_document(report)
    assert "Thinking itself agrees with it on 66.7%" in said
    assert "1 turns are not scored, because their reference has no answer" in said
    assert "accuracy" not in str([said, document, wording.summary(report)])
    assert document["strategies"]["fast"]["incomparable"] == 1


def test_it_replays_with_no_model(tmp_path):
    _, results = scored(tmp_path)
    run = Run(tmp_path, Manifest.load(tmp_path))
    assert run.evaluate([THINK, FAST], run.scorable(run.trials())) == results
