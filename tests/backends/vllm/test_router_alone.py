import pytest

from ft_graph import Policy
from ft_graph.passes import Pass
from tests.backends import deployments
from tests.latent.random_checkpoint import random_checkpoint


@deployments.needs_vllm
async def test_a_router_alone_scores_a_conversation_as_on_the_embedded_runtime(tiny, tmp_path, private_cache):
    checkpoint = random_checkpoint(tiny, "portable", tmp_path, slots=0, lora=False, task="auto")
    said = [("user", "Hi!"), ("assistant", "Hello."), ("user", "What is 3 + 4?")]
    ask = Pass([{"role": role, "content": text} for role, text in said], "nothinking", Policy())
    with (
        deployments.embedded(tiny, checkpoint) as ours,
        deployments.vllm_in_process(tiny, checkpoint) as theirs,
    ):
        assert await theirs.model.score(ask) == pytest.approx(await ours.model.score(ask), abs=1e-3)
