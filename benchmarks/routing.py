"""How good a router is, from both paths' results on every problem. `benchmarks.codebook` prints this."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ft_graph.evaluation.intervals import Estimate, mean, paired, wilson

TOLERANCE = 0.01


class Runs(NamedTuple):
    right: np.ndarray
    tokens: np.ndarray

    def __str__(self) -> str:
        return f"{show(wilson(self.right.sum(), len(self.right)))}% at {show(mean(self.tokens), 1)} tokens"

    @property
    def point(self) -> tuple[float, float]:
        return self.tokens.mean(), 100 * self.right.mean()


def show(estimate: Estimate, scale: float = 100, digits: int = 1) -> str:
    return "{:.{n}f} ({:.{n}f} to {:.{n}f})".format(*(scale * each for each in estimate), n=digits)


def mix(fast: Runs, slow: Runs, escalated: np.ndarray | float) -> Runs:
    return Runs(*(ours + escalated * (theirs - ours) for ours, theirs in zip(fast, slow, strict=True)))


def bootstrap(statistic: Callable[[np.ndarray], float], count: int) -> Estimate:
    """A statistic of the problems at some indices, with its 95% percentile interval."""
    draws = map(statistic, np.random.default_rng(0).integers(count, size=(2000, count)))
    return Estimate(statistic(np.arange(count)), *np.quantile(list(draws), [0.025, 0.975]))


def auroc(fast: Runs, slow: Runs, scores: np.ndarray) -> Estimate:
    """For telling problems that only Thinking solves from those that the fast path does."""

    def area(rows: np.ndarray) -> float:
        positives, negatives = (
            scores[rows[side[rows]]] for side in (slow.right > fast.right, fast.right > 0)
        )
        return np.mean((positives[:, None] > negatives) + 0.5 * (positives[:, None] == negatives))

    return bootstrap(area, len(scores))


def over_random(fast: Runs, slow: Runs, routed: Runs) -> Estimate:
    """Accuracy beyond that expected of escalating at random, just often enough to spend the same tokens."""

    def gain(rows: np.ndarray) -> float:
        share = (routed.tokens - fast.tokens)[rows].sum() / (slow.tokens - fast.tokens)[rows].sum()
        return (routed.right - mix(fast, slow, share).right)[rows].mean()

    return bootstrap(gain, len(fast.right))


def highest_threshold(fast: Runs, slow: Runs, scores: np.ndarray) -> float:
    """The one that saves most while accuracy stays within the tolerance of always thinking."""
    least = slow.right.mean() - TOLERANCE - 1e-9
    return max(cut for cut in scores if mix(fast, slow, scores >= cut).right.mean() >= least)


def report_router(test: tuple, validation: tuple, plot: Path | None) -> None:
    """Each is the fast runs, the slow runs and the router's scores."""
    fast, slow, scores = test
    print(f"AUROC {show(auroc(*test), 1, 3)}; {np.isinf(scores).sum()} outliers")

    cuts = {"as trained": 0.0, "1 point, set on validation": highest_threshold(*validation)}
    for name, cut in (cuts | {"1 point, in hindsight": highest_threshold(*test)}).items():
        routed = mix(fast, slow, scores >= cut)
        print(
            f"{name} (shift {cut:.2f}): {routed}; {(scores < cut).mean():.1%} fast; "
            f"saves {1 - routed.tokens.sum() / slow.tokens.sum():.1%}; "
            f"{show(paired(routed.right, slow.right))} points over Thinking, "
            f"{show(over_random(fast, slow, routed))} over random routing"
        )

    perfect = curve(fast, slow, (slow.right - fast.right) / np.maximum(slow.tokens - fast.tokens, 1))
    cheapest = min(
        tokens for tokens, accuracy in perfect if accuracy >= slow.point[1] - 100 * TOLERANCE - 1e-9
    )
    print(f"a perfect router saves {1 - cheapest / slow.tokens.mean():.1%} at 1 point")
    if plot:
        draw(fast, slow, scores, perfect).savefig(plot, dpi=110)


def curve(fast: Runs, slow: Runs, scores: np.ndarray) -> list[tuple[float, float]]:
    """Tokens and accuracy as one problem after another escalates, from the highest score down."""
    rank = np.argsort(np.argsort(-scores, kind="stable"))
    return [mix(fast, slow, rank < count).point for count in range(len(scores) + 1)]


def draw(fast: Runs, slow: Runs, scores: np.ndarray, perfect: list[tuple[float, float]]) -> Figure:
    figure = Figure((7, 4.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(*zip(*perfect, strict=True), color="tab:green", label="a perfect router")
    axes.plot(*zip(*curve(fast, slow, scores), strict=True), color="tab:blue", label="GainRouter")
    axes.plot(*zip(fast.point, slow.point, strict=True), "--", color="grey", label="random routing")
    for name, runs in {"LC-FT": fast, "as trained": mix(fast, slow, scores >= 0), "Thinking": slow}.items():
        axes.plot(*runs.point, "o", color="black")
        axes.annotate(name, runs.point, (4, -13), textcoords="offset points")
    axes.set(xlabel="mean tokens generated", ylabel="accuracy (%)")
    axes.set_title(f"The small reasoner on {len(scores)} unseen word problems")
    axes.margins(0.15, 0.1)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return figure
