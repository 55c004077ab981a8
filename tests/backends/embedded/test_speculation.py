"""Guesses save steps and change no token. They are given rows only while they pay for them."""

import asyncio
import random

import pytest
import torch

from ft_graph import load_model
from ft_graph.backends import Request
from ft_graph.backends.embedded.cache import Span
from ft_graph.backends.embedded.sequence import Sequence
from ft_graph.backends.embedded.speculation import Pace, Speculator
from tests.latent.random_checkpoint import random_checkpoint
from tests.scripted import SMOL_135M
from tests.tiny import sample, tiny_model, watch

EXACT = {"device": "cpu", "dtype": "float32"}
WORDS = {"type": "array", "items": {"enum": ["one two", "one three", "four"]}, "minItems": 9}


@pytest.fixture
def cheap_rows(monkeypatch):
    monkeypatch.setattr(Pace, "price", lambda *_: 0.005)


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    name = tiny_model(tmp_path_factory.mktemp("model"))
    return name, random_checkpoint(name, "paper", tmp_path_factory.mktemp("checkpoint"))


async def outcome(backend, request):
    deltas = [delta async for delta in backend.generate(request)]
    return (
        [token for each in deltas for token in each.ids],
        "".join(each.text for each in deltas),
        deltas[-1].finish,
    )


def hint(model, request, tokens):
    """Puts the right text in the request's turn, and after it others that go wrong here and there."""
    speculator, rng = model.backend.engine.get().runner.speculator, random.Random(0)
    for number in range(3):
        text = [rng.randrange(99) if number and rng.random() < 0.2 else each for each in tokens]
        speculator.join(Sequence(Request([number, *request.prompt, *text], 1, turn=request.turn)))


@pytest.mark.usefixtures("cheap_rows")
@pytest.mark.parametrize("fixed", [False, True], ids=["ragged", "fixed shapes"])
async def test_no_output_changes_whatever_the_request_asks(parts, fixed):
    name, checkpoint = parts
    plain = load_model(name, checkpoint=checkpoint, **EXACT, speculation=False)
    model = load_model(name, checkpoint=checkpoint, **EXACT, cuda_graphs=fixed)
    hot = {"temperature": 0.9, "seed": 1, "turn": "t"}
    _, text, _ = await outcome(plain.backend, Request([11], 40, **hot))
    requests = [
        Request(list(range(100, 220)), 37, turn="t"),  # across a block of keys
        Request([11], 40, **hot, stop=(text[120:126],)),
        Request([12], 40, **hot, top_k=4, presence_penalty=5.0),
        Request([13], 60, **hot, min_tokens=9, schema=WORDS),
        Request([14, 15, *model.checkpoint.slot_ids], 40, **hot, codebook=True),
    ]
    expected = [await outcome(plain.backend, each) for each in requests]
    assert [finish for *_, finish in expected] == ["length", "stop", "length", "stop", "length"]

    steps = watch(model)
    for request, wanted in zip(requests, expected, strict=True):
        hint(model, request, wanted[0])
        steps.clear()
        assert await outcome(model.backend, request) == wanted
        assert len(steps) < 0.7 * len(wanted[0])
    assert await asyncio.gather(*(outcome(model.backend, each) for each in requests)) == expected


@pytest.mark.usefixtures("cheap_rows")
async def test_no_output_changes_when_spans_grow_and_are_preempted(parts):
    plain = load_model(parts[0], **EXACT, speculation=False)
    model = load_model(parts[0], **EXACT, cache_tokens=560)
    requests = [Request([20 + n], 300, min_tokens=300, turn="t") for n in range(2)]
    expected = await asyncio.gather(*(outcome(plain.backend, each) for each in requests))
    for request, (tokens, *_) in zip(requests, expected, strict=True):
        hint(model, request, tokens)
    steps = watch(model)
    assert await asyncio.gather(*(outcome(model.backend, each) for each in requests)) == expected
    assert [1, 1] in steps
    assert steps[-1] == [1]
    assert len(steps) < 200


@pytest.mark.usefixtures("cheap_rows")
async def test_a_real_model_repeats_a_passage_in_far_fewer_steps():
    model = load_model(SMOL_135M, **EXACT, cache_tokens=512)
    passage = "The old lighthouse keeper counted forty-one gulls before the fog came in from the north.\n"
    prompt = model.dialect.get().vocabulary.encode(passage * 2)
    steps = watch(model)
    assert await sample(model.backend, prompt, len(prompt) // 2) == prompt[: len(prompt) // 2]
    assert len(steps) <= 7
    model.close()


def decoding(speculator, prompt, turn=""):
    sequence = Sequence(Request(list(prompt), 999, turn=turn))
    sequence.span = Span(0, 2000, None, sequence.tokens[:-1])
    speculator.join(sequence)
    return sequence


def guesses(speculator, sequences):
    return [path for tree in speculator.plan(sequences, branching=True).values() for path in tree if path]


@pytest.mark.parametrize(("turns", "shared"), [("aa", True), ("ab", False), (["", ""], False)])
async def test_passages_are_guessed_from_within_a_turn_and_never_across_turns(turns, shared):
    speculator = Speculator(100)
    guesses(speculator, [decoding(speculator, range(10, 40), turns[0])])
    assert ((20,) in guesses(speculator, [decoding(speculator, range(15, 20), turns[1])])) == shared


async def test_the_models_earlier_candidates_are_guessed_in_any_turn():
    speculator = Speculator(100)
    assert not guesses(speculator, [decoding(speculator, [1, 2, 7])])
    for _ in range(9):
        speculator.learn([7, 8], 20 * torch.eye(100)[[8, 9]], sequences=1)
    assert guesses(speculator, [decoding(speculator, [3, 4, 7])]) == [(8,), (8, 9)]


async def test_a_token_that_was_never_seen_is_guessed_to_go_on_as_rare_ones_do():
    speculator = Speculator(100)
    speculator.learn(list(range(50, 90)), 20 * torch.eye(100)[[4] * 40], sequences=1)
    assert guesses(speculator, [decoding(speculator, [1, 2, 7])])[0] == (4,)


async def test_guessing_backs_off_as_the_batch_fills():
    speculator, counts = Speculator(100), []
    for rows in (1, 8, 24, 32):
        batch = [decoding(speculator, [*range(10, 40), *range(10, 20)]) for _ in range(rows)]
        counts.append(len(guesses(speculator, batch)) / rows)
    assert counts[0] >= 3
    assert counts[0] > counts[1] > 0
    assert counts[2:] == [0, 0]


async def test_guessing_backs_off_where_a_sequences_guesses_fail_and_returns_when_they_hold():
    speculator, rng = Speculator(100), random.Random(0)
    sequence = decoding(speculator, rng.choices(range(30), k=300))

    def spent(tokens):
        rows = 0
        for token in tokens:
            rows += len(guesses(speculator, [sequence]))
            sequence.tokens.append(token)
        return rows

    spent(rng.choices(range(30), k=100))
    assert spent(rng.choices(range(30), k=200)) * speculator.pace(1).price(1) < 0.03 * 200
    assert not speculator.is_promising([sequence])
    assert spent(sequence.tokens[:60]) > 120
    assert speculator.is_promising([sequence])


@pytest.mark.parametrize("cost", [0.0, 0.03, 0.2])
def test_the_price_of_a_row_is_learnt_through_drift_noise_and_stalls(cost):
    pace, rng = Pace(), random.Random(0)
    for step in range(400):
        rows, stall = rng.randint(1, 8), 20 if step % 50 == 0 else 1
        pace.record(rows, (1 + cost * rows) * (1 + step / 200) * rng.uniform(0.95, 1.05) * stall)
    assert pace.price(4) == pytest.approx(cost / (1 + 4 * cost), abs=0.015)
