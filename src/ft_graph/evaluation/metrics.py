"""Accuracy, cost, and JointThinking's measures of the consistency check."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev

from ft_graph.evaluation.intervals import Estimate, paired, wilson
from ft_graph.evaluation.outcomes import Outcome


@dataclass(frozen=True)
class Performance:
    accuracy: Estimate
    """Pass@1. A failed request counts as wrong."""
    difference: Estimate | None
    """From always thinking, on the same questions."""
    tokens: float
    total_tokens: int
    steps: float
    steps_p95: int
    cut_off: float
    paths: dict[str, float]
    by_repeat: list[float]
    spread: float
    """The standard deviation of `by_repeat`, as in JointThinking's Table 3."""
    by_kind: dict[str, float]


@dataclass(frozen=True)
class Consistency:
    """The first five are JointThinking's Table 7."""

    both_correct: int
    both_incorrect: int
    both_incorrect_and_equal: int
    only_thinking_correct: int
    only_other_correct: int
    thinking_accuracy: float
    other_accuracy: float
    agreement: float
    trigger_rate: float
    """Equation 6: every pair that does not agree."""
    second_thinking_rate: float
    """Less than that, since the graph lets a pair go that cannot be compared."""
    error_rate: float | None
    """Equation 7; None if no pair agrees."""
    averaged_error_rate: float
    """Equation 9, in which a question with no agreeing pair adds 0."""
    ideal_accuracy: float
    """Section 5.1: second thinking that finds the right answer whenever it is one of the two."""
    gap_to_ideal: float | None


def performance(outcomes: Sequence[Outcome], baseline: Sequence[Outcome] | None = None) -> Performance | None:
    """None unless every outcome was recorded: those that were are not a fair sample of the rest."""
    if not is_complete(outcomes):
        return None
    scores, steps = per_question(outcomes), sorted(outcome.steps for outcome in outcomes)
    by_repeat = [accuracy(group) for group in grouped(outcomes, lambda each: each.trial.repeat).values()]
    by_kind = grouped(outcomes, lambda each: each.trial.problem.kind or "")
    paths = Counter(outcome.path for outcome in outcomes)
    return Performance(
        accuracy=wilson(sum(scores), len(scores)),
        difference=paired(scores, per_question(baseline)) if baseline and is_complete(baseline) else None,
        tokens=fmean(per_question(outcomes, lambda each: each.tokens)),
        total_tokens=sum(outcome.tokens for outcome in outcomes),
        steps=fmean(per_question(outcomes, lambda each: each.steps)),
        steps_p95=steps[len(steps) * 95 // 100],
        cut_off=fmean(outcome.cut_off for outcome in outcomes),
        paths={path: count / len(outcomes) for path, count in paths.items() if path},
        by_repeat=by_repeat,
        spread=pstdev(by_repeat),
        by_kind={kind: accuracy(group) for kind, group in sorted(by_kind.items()) if kind},
    )


def consistency(outcomes: Sequence[Outcome]) -> Consistency | None:
    """Over the outcomes that have both first responses."""
    checked = [outcome for outcome in outcomes if outcome.first_stage]
    if not (pairs := [outcome.first_stage for outcome in checked if outcome.first_stage]):
        return None
    cells = Counter((pair.thinking_correct, pair.other_correct) for pair in pairs)
    agreeing = [pair for pair in pairs if pair.verdict == "agree"]
    ideal = 1 - cells[False, False] / len(pairs)
    return Consistency(
        both_correct=cells[True, True],
        both_incorrect=cells[False, False],
        both_incorrect_and_equal=sum(not (pair.thinking_correct or pair.other_correct) for pair in agreeing),
        only_thinking_correct=cells[True, False],
        only_other_correct=cells[False, True],
        thinking_accuracy=fmean(pair.thinking_correct for pair in pairs),
        other_accuracy=fmean(pair.other_correct for pair in pairs),
        agreement=len(agreeing) / len(pairs),
        trigger_rate=1 - len(agreeing) / len(pairs),
        second_thinking_rate=fmean(pair.verdict == "disagree" for pair in pairs),
        error_rate=error_rate(checked),
        averaged_error_rate=fmean(error_rate(group) or 0 for group in by_question(checked)),
        ideal_accuracy=ideal,
        gap_to_ideal=fmean(outcome.correct for outcome in checked) - ideal if is_complete(checked) else None,
    )


def error_rate(outcomes: Iterable[Outcome]) -> float | None:
    """ER = |{q ∈ C : A(r_thinking) ≠ GT(q)}| / |C|, where C holds the pairs that agree: equation 7."""
    pairs = (outcome.first_stage for outcome in outcomes)
    wrong = [not pair.thinking_correct for pair in pairs if pair and pair.verdict == "agree"]
    return fmean(wrong) if wrong else None


def accuracy(outcomes: Iterable[Outcome]) -> float:
    return fmean(per_question(outcomes))


def is_complete(outcomes: Iterable[Outcome]) -> bool:
    return not any(outcome.not_recorded for outcome in outcomes)


def per_question(
    outcomes: Iterable[Outcome], value: Callable[[Outcome], float] = lambda each: each.correct
) -> list[float]:
    """Each question's mean. Asking one again tells more of that question, but adds no new question."""
    return [sum(map(value, group)) / len(group) for group in by_question(outcomes)]


def by_question(outcomes: Iterable[Outcome]) -> Iterable[list[Outcome]]:
    return grouped(outcomes, lambda each: each.trial.problem.question).values()


def grouped[K: Hashable](outcomes: Iterable[Outcome], key: Callable[[Outcome], K]) -> dict[K, list[Outcome]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[key(outcome)].append(outcome)
    return groups
