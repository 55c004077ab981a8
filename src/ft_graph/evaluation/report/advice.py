"""Which strategy an evaluation speaks for, and how sure that is."""

from collections.abc import Container
from itertools import compress
from statistics import fmean
from typing import NamedTuple

from ft_graph.evaluation import intervals
from ft_graph.evaluation.calibration import Goal, measured
from ft_graph.evaluation.intervals import Estimate
from ft_graph.evaluation.metrics import per_question
from ft_graph.evaluation.outcomes import Results
from ft_graph.evaluation.report.usage import RUNNABLE
from ft_graph.evaluation.strategies import THINK, Strategy

GOAL = Goal()
SURE = f"with {GOAL.confidence:.0%} confidence"
TOLERANCE = f"{100 * GOAL.tolerance:g} points"


class Conclusion(NamedTuple):
    sentences: list[str]
    """The first can stand alone."""
    chosen: Strategy | None = None


class Rival(NamedTuple):
    """A strategy against always thinking."""

    strategy: Strategy
    gain: Estimate
    saving: Estimate
    tokens: float


def advise(results: Results, trained_on: Container[str] = (), measure: str = "accuracy") -> Conclusion:
    """The cheapest that is shown to keep the accuracy, else one shown to raise it, else always thinking."""
    if THINK not in measured(results):
        return Conclusion(["No strategy can be recommended without the replies of think to compare with."])
    fair = [each.path and each.trial.problem.question not in trained_on for each in results[THINK]]
    others = measured({strategy: list(compress(its, fair)) for strategy, its in results.items()})
    if not (baseline := others.pop(THINK, None)):
        return Conclusion(["Too few questions to choose: the checkpoint was trained on all of them."])
    if not (others := {strategy: its for strategy, its in others.items() if strategy.kind in RUNNABLE}):
        return Conclusion(["Nothing to choose from: of the graph's own strategies, only think was measured."])

    # Any of them may be picked, so they share the risk of a wrong bound (Bonferroni).
    z = intervals.quantile(1 - (1 - GOAL.confidence) / len(others))
    scores, costs = per_question(baseline), GOAL.costs(baseline)
    rivals = []
    for strategy, outcomes in others.items():
        own = per_question(outcomes, lambda each: each.tokens)
        saving = intervals.mean([theirs - ours for theirs, ours in zip(costs, own, strict=True)], z)
        gain = intervals.paired(per_question(outcomes), scores, z)
        rivals.append(Rival(strategy, gain, saving, fmean(own)))

    sentence, chosen = _choose(rivals, fmean(costs), len(scores), measure)
    notes = []
    if len(rivals) > 1:
        notes.append(
            f"That allows for choosing among {len(rivals)} strategies, which the table's intervals do not."
        )
    if left_out := len(fair) - len(baseline):
        notes.append(f"It leaves out {left_out:,} trials that think failed or the checkpoint was trained on.")
    return Conclusion([sentence, *notes], chosen)


def _choose(
    rivals: list[Rival], baseline: float, questions: int, measure: str
) -> tuple[str, Strategy | None]:
    def figures(rival: Rival) -> str:
        bound = 100 * abs(rival.gain.low)
        scores = (
            f"at least {bound:.1f} points higher"
            if rival.gain.low > 0
            else f"at most {bound:.1f} points lower"
        )
        return (
            f"takes {rival.tokens:,.0f} tokens a question against {baseline:,.0f} for always thinking, "
            f"and {SURE} its {measure} is {scores}"
        )

    cheaper = sorted((each for each in rivals if each.saving.low > 0), key=lambda each: each.tokens)
    as_good = [each for each in cheaper if each.gain.low >= -GOAL.tolerance]
    better = sorted((each for each in rivals if each.gain.low > 0), key=lambda each: -each.gain.low)
    if shown := as_good or better:
        return f"Use {shown[0].strategy.name}: it {figures(shown[0])}.", shown[0].strategy
    if undecided := [each for each in cheaper if each.gain.high >= -GOAL.tolerance]:
        closest = max(undecided, key=lambda each: each.gain.low)
        return (
            f"Too few questions ({questions:,}) to choose: {closest.strategy.name} takes "
            f"{closest.tokens:,.0f} tokens a question against {baseline:,.0f} for always thinking, but its "
            f"{measure} may be {-100 * closest.gain.low:.1f} points lower."
        ), None
    if questions < GOAL.least_to_check:
        return (
            f"Too few questions ({questions:,}) to choose: to show that a strategy stays within {TOLERANCE} "
            f"of always thinking's {measure} takes at least {GOAL.least_to_check}."
        ), None
    return (
        f"Use think: {SURE}, nothing else here is shown to score higher, or to save tokens and stay "
        f"within {TOLERANCE} of its {measure}."
    ), THINK
