from math import comb, sqrt

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ft_graph.evaluation.intervals import lower_bound, paired, quantile, wilson


def test_wilsons_interval_has_width_at_zero():
    assert wilson(0, 20) == pytest.approx((0, 0, 0.1611), abs=1e-4)
    assert wilson(81, 263)[1:] == pytest.approx((0.2553, 0.3662), abs=1e-4)


@pytest.mark.parametrize(("wins", "losses", "n"), [(0, 0, 50), (12, 3, 100), (0, 9, 40), (7, 0, 40)])
def test_the_bound_on_whole_wins_and_losses_solves_tangos_equation(wins, losses, n):
    bound = lower_bound({1: wins, -1: losses, 0: n - wins - losses}, z=2)
    b, c = (2 * n - wins + losses) * bound - wins - losses, -losses * bound * (1 - bound)
    loss_rate = (sqrt(b * b - 8 * n * c) - b) / (4 * n)
    deviation = sqrt(n * (2 * loss_rate + bound * (1 - bound)))
    assert (wins - losses - n * bound - 0.5) / deviation == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize(("win", "loss"), [(0, 0.03), (0.01, 0.04), (0.05, 0.08)])
def test_the_bound_is_too_high_no_more_often_than_it_says(win, loss):
    n, chance = 150, 0
    for losses in range(30):
        for wins in reversed(range(30)):
            if lower_bound({1: wins, -1: losses, 0: n - wins - losses}, quantile(0.95)) <= win - loss:
                break
            ways = comb(n, wins) * comb(n - wins, losses)
            chance += ways * win**wins * loss**losses * (1 - win - loss) ** (n - wins - losses)
    assert 0 < chance <= 0.05


@given(st.lists(st.tuples(*[st.sampled_from([0, 0.25, 0.5, 1])] * 2), min_size=1))
def test_a_paired_interval_holds_its_estimate_and_mirrors_its_reverse(scores):
    a, b = zip(*scores, strict=True)
    value, low, high = paired(a, b)
    assert -1 <= low <= value <= high <= 1
    assert paired(b, a) == pytest.approx((-value, -high, -low))
