import os

import pytest

from ft_graph.backends.vllm.checkpoint import ServedCheckpoint
from ft_graph.latent.config import CheckpointConfig
from tests.backends import deployments
from tests.backends.deployments import ON_VLLM, VLLM
from tests.latent.random_checkpoint import random_checkpoint
from tests.tiny import tiny_model

needs_llama = pytest.mark.skipif(
    not os.environ.get("FT_GRAPH_LLAMA_SERVER"),
    reason="set FT_GRAPH_LLAMA_SERVER to the path of llama-server",
)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("tiny"), head_dim=32)


@pytest.fixture(scope="session")
def served(tiny, tmp_path_factory):
    """A checkpoint for the tiny model."""
    return ServedCheckpoint.load(random_checkpoint(tiny, "portable", tmp_path_factory.mktemp("served")))


@pytest.fixture(scope="session")
def checkpoint(reasoner, tmp_path_factory):
    """A portable one for the small reasoner: with random weights, unless the environment names one."""
    folder = tmp_path_factory.mktemp("checkpoint")
    return os.environ.get("FT_GRAPH_TEST_CHECKPOINT") or random_checkpoint(reasoner, "portable", folder)


@pytest.fixture(scope="session")
def base(checkpoint):
    return CheckpointConfig.load(checkpoint).base.name


@pytest.fixture(scope="session")
def private_cache(tmp_path_factory):
    """Keeps merged adapters out of the user's cache, and leaves downloaded models where they are."""
    from huggingface_hub.constants import HF_HOME

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(
    scope="session", params=[*ON_VLLM, "embedded", pytest.param("llama-server", marks=needs_llama)]
)
def deployment(request, base, checkpoint, private_cache, tmp_path_factory):
    """The small reasoner in float32 on each real backend, with the checkpoint where one can be served."""
    if request.param == "embedded":
        started = deployments.embedded(base, checkpoint)
    elif request.param == "llama-server":
        from tests.backends.gguf_file import write_gguf

        started = deployments.llama_server(base, write_gguf(base, tmp_path_factory.mktemp("gguf")))
    else:
        start, arguments = VLLM[request.param]
        started = start(base, checkpoint, **arguments)
    with started as deployment:
        yield deployment
