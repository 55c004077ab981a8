"""Which strategies to try, where the user names none."""

from collections.abc import Sequence
from statistics import quantiles

from ft_graph.evaluation.outcomes import Trial
from ft_graph.evaluation.runs import Run
from ft_graph.evaluation.strategies import THINK, Strategy

TWO_LANES = Strategy.of("think", lanes=2)
CONFIDENCES = (0.3, 0.6, 0.9)


def evaluated_by_default(run: Run, trials: Sequence[Trial]) -> list[Strategy]:
    """Ours and the papers' baselines. Without a fast model of its own, `fast` is `nothinking`."""
    manifest = run.manifest
    fast = ["fast"] if manifest.fast_model != manifest.model or manifest.fast_model.can.codebook else []
    baselines = ["joint-thinking", "joint-before", *([] if run.is_log else ["few-shot"]), "vote"]
    kinds = ["think", "nothinking", *fast, "drafts", "joint", *baselines]
    return [*map(Strategy, kinds), TWO_LANES, *router_sweep(run, trials)]


def calibrated_by_default(run: Run, trials: Sequence[Trial]) -> list[Strategy]:
    limited = [
        Strategy.of(kind, thinking_budget=budget)
        for budget in budget_sweep(run, trials)
        for kind in ("think", "drafts")
    ]
    return [
        *map(Strategy, ["fast", "drafts", "joint"]),
        TWO_LANES,
        *limited,
        *router_sweep(run, trials, tune=True),
    ]


def budget_sweep(run: Run, trials: Sequence[Trial]) -> list[int]:
    """Budgets that would stop a half, a quarter and a tenth of the Thinking passes, and those on record."""
    recorded = {take.thinking_budget for takes in run.recording.takes.values() for take in takes}
    passes = run.evaluate([THINK], trials)[THINK] if run.live else []
    lengths = [outcome.reasoning_tokens for outcome in passes if outcome.path]
    cuts = quantiles(lengths, n=100, method="inclusive") if len(lengths) > 1 else []
    budgets = recorded | {_round_above(cuts[percentile - 1]) for percentile in (50, 75, 90) if cuts}
    limit = run.policy.thinking_budget
    return sorted(budget for budget in budgets if budget and (limit is None or budget < limit))


def router_sweep(run: Run, trials: Sequence[Trial], *, tune: bool = False) -> list[Strategy]:
    """The router's own threshold, and those that answer a tenth, two tenths and so on of the questions fast.

    The gate's, and the witness's confidence, are only swept to `tune` them.
    """
    can = run.manifest.fast_model.can
    if not (can.codebook or (can.logprobs and tune)):
        return [Strategy("auto")] if can.logprobs else []
    probe = Strategy.of("auto", escalation="think")
    scores = [
        each.router_score for each in run.evaluate([probe], trials)[probe] if each.router_score is not None
    ]
    cuts = quantiles(scores, n=10, method="inclusive") if len(scores) > 1 else []
    shifts = sorted({0.0, *(round(cut, 2) for cut in cuts)})
    others = [{"escalation": "joint"}] if can.codebook else [{"confidence": each} for each in CONFIDENCES]
    return [
        Strategy.of("auto", router_shift=shift, **slow)
        for slow in ({"escalation": "think"}, *others)
        for shift in shifts
    ]


def _round_above(tokens: float) -> int:
    """The next number of two significant digits, so that a pass of this very length still fits."""
    unit: int = 10 ** max(len(str(int(tokens))) - 2, 0)
    return (int(tokens) // unit + 1) * unit
