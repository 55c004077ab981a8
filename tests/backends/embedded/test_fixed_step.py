"""The fixed-shape step decodes what the eager one does: as written on a CPU, and captured on a GPU."""

import asyncio

import pytest
import torch

from ft_graph import load_model
from ft_graph.backends.embedded import fixed_step
from ft_graph.backends.embedded.network import run_layer
from tests.latent.random_checkpoint import random_checkpoint
from tests.tiny import sample, tiny_model


async def decode_a_mix(name, checkpoint, **options):
    model = load_model(name, checkpoint=checkpoint, **options)
    slots = model.checkpoint.slot_ids
    try:
        return await asyncio.gather(
            sample(model.backend, range(20, 50), 300),
            sample(model.backend, range(60, 63), 21, temperature=0.8, top_p=0.9, seed=1),
            sample(model.backend, [*range(70, 90), *slots], 33, codebook=True),
            sample(model.backend, range(100, 1110), 30),
            sample(model.backend, [9], 5),
        )
    finally:
        model.close()


@pytest.fixture
def parts(tmp_path):
    name = tiny_model(tmp_path / "model")
    return name, random_checkpoint(name, "paper", tmp_path / "checkpoint")


async def test_fixed_shapes_decode_the_same_tokens(parts):
    eager, fixed = [
        await decode_a_mix(*parts, device="cpu", dtype="float32", cuda_graphs=on) for on in (False, True)
    ]
    assert fixed == eager


async def test_a_layer_traces_whole_and_decodes_the_same_tokens(parts, monkeypatch):
    expected = await decode_a_mix(*parts, device="cpu", dtype="float32", max_batch=2)
    monkeypatch.setattr(
        fixed_step, "run_layer", torch.compile(run_layer, backend="aot_eager", fullgraph=True, dynamic=False)
    )
    assert (
        await decode_a_mix(*parts, device="cpu", dtype="float32", max_batch=2, cuda_graphs=True) == expected
    )


@pytest.mark.gpu
async def test_graphed_decoding_equals_eager_decoding(parts):
    """Half precision rounds differently in fused kernels, so each token is checked given the same past."""
    name, checkpoint = parts
    graphed = await decode_a_mix(*parts, device="cuda", dtype="float16", cuda_graphs=True)
    eager = load_model(name, checkpoint=checkpoint, device="cuda", dtype="float16")
    prompts = {0: range(20, 50), 2: [*range(70, 90), *eager.checkpoint.slot_ids], 3: range(100, 1110)}
    for row, prompt in prompts.items():
        tokens = graphed[row]
        again = [
            await sample(eager.backend, [*prompt, *tokens[:n]], 1, codebook=row == 2)
            for n in range(len(tokens))
        ]
        assert sum([token] == other for token, other in zip(tokens, again, strict=True)) >= 0.9 * len(tokens)
