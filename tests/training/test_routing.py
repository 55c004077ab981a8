import torch

from ft_graph.latent.router import Features, Router
from ft_graph.training.examples import Example
from ft_graph.training.routing import Pair, fit_router, read_features
from ft_graph.training.settings import RouterSettings
from tests.latent.tiny import tiny_latent


def questions(count):
    """The first feature tells how hard a question is, and one in five is hard."""
    features = Features(10 + torch.randn(count, 8), torch.randn(count, 3, 8))
    return features, features.question[:, 0] > 10.84


def fitted(features, pairs):
    router = Router(hidden_size=8, slots=3, width=16)
    fit_router(router, features, pairs, RouterSettings(epochs=25, rate=0.01))
    return router


def test_it_learns_when_thinking_pays_and_how_much_longer_it_is():
    torch.manual_seed(0)
    features, hard = questions(300)
    router = fitted(features, [Pair(not each, 10, True, 60) for each in hard.tolist()])
    unseen, hard = questions(300)
    margin, length_gap = router(unseen)

    assert (margin[hard] >= 0).float().mean() > 0.8
    assert (margin[~hard] < 0).float().mean() > 0.8
    assert abs(length_gap.mean() - 5) < 0.2


def test_problems_that_both_paths_fail_teach_nothing():
    def trained(tokens):
        torch.manual_seed(0)
        features, hard = questions(60)
        pairs = [Pair(not each, 10, True, 60) for each in hard[:40].tolist()]
        return fitted(features, pairs + [Pair(False, 10, False, tokens)] * 20).state_dict()

    torch.testing.assert_close(trained(1), trained(1000))
    assert [Pair(fast, 1, slow, 1).label for fast in (True, False) for slow in (True, False)] == [
        False,
        False,
        True,
        None,
    ]


def test_labels_of_one_kind_give_that_decision_everywhere():
    torch.manual_seed(0)
    features, _ = questions(30)
    for fast_right in (True, False):
        margin, _ = fitted(features, [Pair(fast_right, 10, True, 60)] * 30)(features)
        assert ((margin < 0) == fast_right).all()


def test_features_are_each_prompts_own_whatever_the_batch():
    latent, slots = tiny_latent(variant="paper"), [100, 101, 102]
    prompts = [Example([5] * length, slots) for length in (6, 2, 4)]
    together = read_features(latent, prompts, batch_size=3)

    for row, (prompt, _) in enumerate(prompts):
        states = latent(torch.tensor([prompt + slots]))[0]
        torch.testing.assert_close(together.question[row], states[:-3].mean(0))
        torch.testing.assert_close(together.thoughts[row], states[-3:])
