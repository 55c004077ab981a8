import pytest

from ft_graph.evaluation.metrics import consistency, performance
from ft_graph.evaluation.outcomes import FirstStage, Outcome, Trial
from tests.evaluation.fakes import sevens


def table_7(both_correct, both_incorrect, and_equal, only_thinking, only_nothinking, *, finally_correct):
    stages = (
        [FirstStage(True, True, "agree")] * both_correct
        + [FirstStage(True, False, "disagree")] * only_thinking
        + [FirstStage(False, True, "disagree")] * only_nothinking
        + [FirstStage(False, False, "disagree")] * (both_incorrect - and_equal)
        + [FirstStage(False, False, "agree")] * and_equal
    )
    trials = map(Trial, sevens(len(stages)))
    return [Outcome(trial, n < finally_correct, first_stage=stages[n]) for n, trial in enumerate(trials)]


def percent(*rates):
    return [round(100 * rate, 2) for rate in rates]


def test_table_7_for_r1_7b_on_gsm8k_gives_the_papers_figures():
    joint = table_7(1069, 105, 51, 89, 56, finally_correct=1201)
    check = consistency(joint)
    assert list(vars(check).values())[:5] == [1069, 105, 51, 89, 56]
    assert percent(check.thinking_accuracy, performance(joint).accuracy.value) == [87.79, 91.05]
    # Table 1 prints 85.90 for NoThinking, and the text 6% for the trigger rate. The counts give these.
    assert percent(check.other_accuracy, check.trigger_rate, check.error_rate) == [85.29, 15.09, 4.55]


def test_r1_32b_passes_ideal_second_thinking_by_the_papers_margin():
    assert percent(consistency(table_7(1192, 64, 42, 32, 31, finally_correct=1270)).gap_to_ideal) == [1.14]


def test_equation_9_averages_by_question_and_equation_7_by_pair():
    wrong, right, differ = (
        FirstStage(False, False, "agree"),
        FirstStage(True, True, "agree"),
        FirstStage(True, False, "incomparable"),
    )
    stages = [[wrong, differ], [right, wrong], [differ, differ]]
    check = consistency(
        [
            Outcome(Trial(p), first_stage=each)
            for p, pair in zip(sevens(3), stages, strict=True)
            for each in pair
        ]
    )
    assert (check.error_rate, check.averaged_error_rate) == pytest.approx((2 / 3, (1 + 1 / 2 + 0) / 3))
    assert (check.trigger_rate, check.second_thinking_rate) == (0.5, 0)


def test_the_spread_over_repeats_is_that_of_table_8():
    right = [13, 15, 17, 16, 14, 13, 14, 12]  # Thinking on AIME24
    outcomes = [
        Outcome(Trial(p, repeat), n < right[repeat]) for n, p in enumerate(sevens(30)) for repeat in range(8)
    ]
    figures = performance(outcomes)
    assert percent(figures.accuracy.value, figures.spread) == [47.5, 5.2]


def test_asking_the_same_questions_again_does_not_narrow_the_interval():
    once = [Outcome(Trial(problem), n % 2 == 0) for n, problem in enumerate(sevens(20))]
    assert performance(once * 10).accuracy == performance(once).accuracy
