import math

import pytest
import torch

from ft_graph.latent.config import NO_SCORE, SCORE_LIMIT, read_score
from ft_graph.latent.router import Features, Router


@pytest.fixture
def router():
    torch.manual_seed(0)
    return Router(hidden_size=64, slots=4, width=8).requires_grad_(False)


def questions(count, shift=0.0):
    return Features(50 + shift + torch.randn(count, 64), torch.randn(count, 4, 64))


def test_questions_far_from_the_training_set_get_no_score(router):
    router.fit_domain(questions(500))
    near, far = ([read_score(each) for each in router.score(questions(200, by)).tolist()] for by in (0, 2))

    assert near.count(None) < 10
    assert far.count(None) == 200


def test_an_outlier_is_not_hidden_by_the_directions_in_which_questions_vary_most(router):
    loud = 10 * torch.randn(3, 64)

    def varied(count, noise):
        return Features(
            torch.randn(count, 3) @ loud + noise * torch.randn(count, 64), torch.randn(count, 4, 64)
        )

    router.fit_domain(varied(500, noise=1))
    assert (router.score(varied(100, noise=8)) == NO_SCORE).all()


def test_a_small_training_set_does_not_make_its_own_kind_outliers(router):
    router.fit_domain(questions(30))
    assert (router.score(questions(200)) == NO_SCORE).sum() < 20


def test_a_state_that_is_not_a_number_gets_no_score(router):
    assert read_score(router.score(questions(1, math.nan)).item()) is None


def test_an_extreme_score_is_not_taken_for_no_score(router):
    router.theta.fill_(-1000)
    assert read_score(router.score(questions(1)).item()) == SCORE_LIMIT


def test_the_threshold_follows_entropy_and_length_within_one(router):
    features = questions(5)
    router.log_temperature.fill_(20)  # even attention, so u = 1
    plain, length_gap = router(features)

    router.beta.copy_(torch.tensor([0.3, 0.2]))
    torch.testing.assert_close(router(features).margin, plain - 0.3 - 0.2 * length_gap.tanh())
    router.beta.copy_(torch.tensor([9.0, 0.0]))
    torch.testing.assert_close(router(features).margin, plain - 1)
