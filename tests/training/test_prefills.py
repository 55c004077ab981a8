import random

import pytest
import torch

from ft_graph.backends.embedded.weights import load_weights
from ft_graph.training.prefills import last_states
from tests.tiny import tiny_model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return load_weights(str(tiny_model(tmp_path_factory.mktemp("tiny"))), "cpu", "float32")


def test_each_state_is_that_of_its_prompt_read_alone(model, monkeypatch):
    monkeypatch.setattr("ft_graph.training.prefills.CHUNK", 16)
    rng = random.Random(0)
    stem = rng.choices(range(50), k=40)
    prompts = [stem[: rng.randrange(1, 41)] + rng.choices(range(3), k=rng.randrange(20)) for _ in range(30)]
    prompts += [stem, stem, stem[:16], [51], list(range(52, 52 + 32))]
    alone = [model.get_decoder()(torch.tensor([each])).last_hidden_state[0, -1] for each in prompts]
    torch.testing.assert_close(last_states(model, prompts), torch.stack(alone), atol=1e-4, rtol=1e-4)


def test_a_system_message_that_prompts_share_is_read_once(model):
    prompts, read = [[system] * 80 + [turn] * 8 for turn in range(10, 20) for system in (1, 2)], []
    with model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: read.append(ids[0].numel())):
        last_states(model, prompts)
    assert sum(read) == 2 * 80 + 20 * 8
