import pytest
import torch

from ft_graph.backends.embedded.sampler import Sampler, Settings

DRAWS = 20_000


@pytest.mark.parametrize("varying", ["seed", "position"])
@pytest.mark.parametrize(
    ("temperature", "top_p", "weights"),
    [
        (1.0, 1.0, [0.05, 0.5, 0.15, 0.3]),
        (0.5, 1.0, [0.05**2, 0.5**2, 0.15**2, 0.3**2]),
        (1.0, 0.85, [0, 0.5, 0.15, 0.3]),
        (1.0, 0.0, [0, 1, 0, 0]),
    ],
)
def test_tokens_are_drawn_from_the_tempered_nucleus(temperature, top_p, weights, varying):
    logits = torch.tensor([0.05, 0.5, 0.15, 0.3]).log().repeat(DRAWS, 1)
    counting, zeros = torch.arange(DRAWS), torch.zeros(DRAWS, dtype=torch.long)
    seeds, positions = (counting, zeros) if varying == "seed" else (zeros, counting)
    settings = Settings(torch.tensor(temperature), torch.tensor(top_p), seeds[:, None], zeros[:, None])
    shares = Sampler(4, [0], logits.device)(logits, settings, positions).bincount(minlength=4) / DRAWS
    assert shares.tolist() == pytest.approx([weight / sum(weights) for weight in weights], abs=0.012)
    assert (shares == 0).tolist() == [weight == 0 for weight in weights]
