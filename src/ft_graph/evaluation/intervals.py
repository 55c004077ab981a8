"""Confidence intervals that hold up on few questions, and near 0% and 100%."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from math import sqrt
from statistics import NormalDist, fmean, pstdev
from typing import NamedTuple


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def quantile(one_sided: float) -> float:
    return NormalDist().inv_cdf(one_sided)


Z95 = quantile(0.975)


def wilson(successes: float, n: int, z: float = Z95) -> Estimate:
    """Wilson's score interval for a proportion."""
    rate, shrink = successes / n, z * z / n
    centre = (rate + shrink / 2) / (1 + shrink)
    half = z * sqrt(rate * (1 - rate) / n + shrink / (4 * n)) / (1 + shrink)
    return Estimate(rate, max(centre - half, 0.0), min(centre + half, 1.0))


def paired(a: Sequence[float], b: Sequence[float], z: float = Z95) -> Estimate:
    """How much more often `a` is right than `b` on the same questions, each scored from 0 to 1."""
    differences = [x - y for x, y in zip(a, b, strict=True)]
    low, high = lower_bound(Counter(differences), z), -lower_bound(Counter(-each for each in differences), z)
    return Estimate(fmean(differences), low, high)


def lower_bound(counts: Mapping[float, int], z: float) -> float:
    """The score bound, with a continuity correction, for the mean of these differences from −1 to 1.

    For whole wins and losses it is Tango's. The plain normal bound would have no width where two
    strategies happen never to differ.
    """
    n, total = sum(counts.values()), sum(value * count for value, count in counts.items())

    def is_ruled_out(mean: float) -> bool:
        # The likeliest distribution with this mean weighs a value by 1 / (1 + tilt · (value − mean)),
        # and puts what is left on −1. Its variance is (the observed mean − mean) / tilt.
        def is_too_slight(tilt: float) -> bool:
            pulls = (count * (value - mean) / (1 + tilt * (value - mean)) for value, count in counts.items())
            return sum(pulls) > 0

        excess = total - n * mean
        return excess > 0.5 and (excess - 0.5) ** 2 * _last(is_too_slight, 0, 1 / (1 + mean)) > z * z * excess

    return _last(is_ruled_out, -1, total / n)


def _last(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Where something that holds from `low` on stops holding, by bisection."""
    for _ in range(24):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low


def mean(values: Sequence[float], z: float = Z95) -> Estimate:
    """The normal interval for a mean."""
    centre, half = fmean(values), z * pstdev(map(float, values)) / sqrt(max(len(values) - 1, 1))
    return Estimate(centre, centre - half, centre + half)
