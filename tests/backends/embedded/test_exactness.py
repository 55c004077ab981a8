"""In float32 the runtime's greedy tokens are `model.generate`'s, however the batch changes around them."""

import asyncio
import random

import pytest
import torch
from transformers import AutoModelForCausalLM

from ft_graph import load_model
from ft_graph.backends.embedded.shared_prefixes import SharedLayout
from ft_graph.latent.identity import HOOKABLE
from tests.scripted import SMOL_135M
from tests.tiny import sample, tiny_model


def generate(model, prompt, count):
    ids = torch.tensor([prompt])
    settings = {"do_sample": False, "min_new_tokens": count, "max_new_tokens": count}
    return model.generate(ids, attention_mask=torch.ones_like(ids), **settings)[0, len(prompt) :].tolist()


def jobs(shapes, shared=40):
    """Prompts that begin alike, so that prefixes are reused, each with a count of tokens to decode."""
    rng = random.Random(0)
    start = rng.choices(range(20, 4000), k=shared)
    return [((start + rng.choices(range(20, 4000), k=length))[:length], count) for length, count in shapes]


async def in_a_changing_batch(backend, work):
    """Each job joins when the one before it has started, beside a sampled one that is aborted."""

    async def join(place, prompt, count):
        await sample(backend, [5 + place], 1 + 2 * place)
        return await sample(backend, prompt, count)

    bystander = asyncio.create_task(sample(backend, [7, 8, 9], 400, temperature=1.0))
    joined = [asyncio.create_task(join(place, *job)) for place, job in enumerate(work)]
    await asyncio.wait(joined, return_when=asyncio.FIRST_COMPLETED)
    bystander.cancel()
    return await asyncio.gather(*joined)


@pytest.mark.parametrize("architecture", [*HOOKABLE, "SmolLM2"])
async def test_greedy_tokens_equal_generate_alone_and_in_a_changing_batch(architecture, tmp_path):
    if architecture == "SmolLM2":
        name, work = SMOL_135M, jobs([(30, 16), (60, 6), (3, 12), (45, 10)])
    else:
        name = tiny_model(tmp_path, architecture, sliding_window=None)
        work = jobs([(30, 40), (700, 9), (1, 25), (90, 30), (90, 5)])
    reference = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    expected = [generate(reference, *job) for job in work]

    backend = load_model(name, device="cpu", dtype="float32", cache_tokens=4096).backend
    assert await in_a_changing_batch(backend, work) == expected
    backend.engine.get().scheduler.cache.clear()
    assert [await sample(backend, *job) for job in work] == expected
    backend.close()


async def test_tokens_survive_spans_that_grow_move_and_are_preempted(tmp_path):
    name, work = tiny_model(tmp_path), jobs([(20, 420), (50, 380), (60, 300), (10, 30), (200, 280)])
    reference = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    backend = load_model(name, device="cpu", dtype="float32", cache_tokens=950).backend
    results = await asyncio.gather(*(sample(backend, *job) for job in work))
    assert results == [generate(reference, *job) for job in work]


async def test_rows_that_read_one_copy_of_a_long_prefix_decode_as_they_would_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("ft_graph.backends.embedded.shared_prefixes.WORTH_SHARING", 512)
    name, work = tiny_model(tmp_path), jobs([(620, 30), (640, 40), (600, 20), (610, 9), (30, 25)], shared=600)
    reference = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    backend = load_model(name, device="cpu", dtype="float32").backend
    layouts = set()
    backend.engine.get().runner.network.layers[0].register_forward_pre_hook(
        lambda _, inputs: layouts.add(type(inputs[2]))
    )
    assert await in_a_changing_batch(backend, work) == [generate(reference, *job) for job in work]
    assert SharedLayout in layouts
