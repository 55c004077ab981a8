"""Which of a run's turns need thinking, as a router for the unchanged model learns it."""

from collections.abc import Mapping, Sequence

from ft_graph.evaluation.outcomes import Outcome, Trial
from ft_graph.evaluation.problems import Problem
from ft_graph.evaluation.runs import Run
from ft_graph.evaluation.strategies import REFERENCE, THINK, Strategy
from ft_graph.training.progress import for_each
from ft_graph.training.routing import Pair

FAST = Strategy("fast")


def labelled(run: Run, trials: Sequence[Trial]) -> dict[str, Pair]:
    """By question. A turn whose request failed is left out."""
    if run.is_log:
        return _by_agreement(run, trials)
    fast, slow = _replies(run, FAST, trials), _replies(run, THINK, trials)
    return {
        turn: Pair(ours.correct, ours.tokens, slow[turn].correct, slow[turn].tokens)
        for turn, ours in fast.items()
        if turn in slow
    }


def _by_agreement(run: Run, trials: Sequence[Trial]) -> dict[str, Pair]:
    """The gate's word stands, unless the fast answer agrees with Thinking or two samples agree against it.

    One sample is not enough, since Thinking has faults of its own, on tool calls above all.
    """
    reference = _replies(run, REFERENCE, trials)
    fast = _replies(run, FAST, [each.trial for each in reference.values() if each.correct])
    agreed = {turn for turn, each in fast.items() if each.correct}
    easy = _found_easy(
        run, {turn: each.trial for turn, each in reference.items() if not (turn in agreed or each.cut_off)}
    )
    again = _replies(run, THINK, [each.trial for turn, each in fast.items() if turn in easy])
    suffices = agreed | (easy - {turn for turn, each in again.items() if each.correct})

    def fast_tokens(turn: str) -> int:
        alike = fast.get(turn, reference[turn])
        return max(alike.tokens - alike.reasoning_tokens, 1)

    return {
        turn: Pair(turn in suffices, fast_tokens(turn), True, each.tokens) for turn, each in reference.items()
    }


def _replies(run: Run, strategy: Strategy, trials: Sequence[Trial]) -> dict[str, Outcome]:
    outcomes = run.evaluate([strategy], trials)[strategy]
    return {each.trial.problem.question: each for each in outcomes if each.path}


def _found_easy(run: Run, trials: Mapping[str, Trial]) -> set[str]:
    async def is_easy(problem: Problem) -> bool:
        ask = run.player.turn(trials[problem.question]).ask("nothinking")
        score = await run.player.fast_model.record_score(ask)
        return score is not None and score < 0

    verdicts = for_each([each.problem for each in trials.values()], is_easy, "Gate", run.concurrency)
    return {turn for turn, easy in zip(trials, verdicts, strict=True) if easy}
