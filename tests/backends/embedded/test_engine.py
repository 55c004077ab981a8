import asyncio
import json
import platform

import psutil
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from ft_graph import create_graph, load_model
from ft_graph.backends import Request
from ft_graph.errors import BackendError, InputError, ModelError
from tests.scripted import SMOL_135M
from tests.tiny import SHAPE, idle, sample, tiny_model, watch


@pytest.fixture
def tiny(tmp_path):
    return tiny_model(tmp_path)


def test_weights_load_on_first_use_and_once(tiny, monkeypatch):
    from ft_graph.backends.embedded import weights

    loads, load = [], weights.load_weights
    monkeypatch.setattr(weights, "load_weights", lambda *args: loads.append(args) or load(*args))
    graphs = [create_graph(tiny), create_graph(f"{tiny}/")]
    assert not loads
    for graph in graphs:
        graph.batch([{"messages": ["Hi"]}] * 3, context={"thinking_budget": 2, "answer_budget": 2})
    assert len(loads) == 1


def test_both_branches_decode_in_one_batch_and_the_prompt_is_read_once(tiny):
    model = load_model(tiny)
    steps = watch(model)
    context = {"thinking_budget": 40, "answer_budget": 40, "task": "math", "seed": 0, "strategy": "joint"}
    reply = create_graph(model).invoke({"messages": ["word " * 300]}, context=context)["messages"][-1]
    assert steps.count([1, 1]) > 20
    read = sum(length for step in steps for length in step if length > 1)
    assert 300 < read < reply.usage_metadata["input_tokens"] + 150  # closings and forced answers are the rest


def test_a_later_turn_reuses_the_earlier_turns_cache(tiny):
    model = load_model(tiny)
    graph, context = create_graph(model), {"thinking_budget": 5, "answer_budget": 5}
    history = graph.invoke({"messages": ["word " * 600]}, context=context)["messages"]
    steps = watch(model)
    graph.invoke({"messages": [*history, "And then?"]}, context=context)
    assert sum(map(sum, steps)) < 120


async def test_a_seed_gives_the_same_sample_in_any_batch(tiny):
    backend = load_model(tiny, dtype="float32").backend
    alone = await sample(backend, [5, 6], 30, temperature=1.0, seed=1)
    together = await asyncio.gather(
        *(sample(backend, [5, 6], 30, temperature=1.0, seed=n) for n in (0, 1, None, None))
    )
    assert together[1] == alone
    assert len(set(map(tuple, together))) == 4


async def test_a_presence_penalty_stops_a_request_repeating_its_own_tokens(tiny):
    backend = load_model(tiny).backend
    plain, penalised = await asyncio.gather(
        *(sample(backend, [5, 6], 300, presence_penalty=penalty) for penalty in (0.0, 100.0))
    )
    assert len(set(plain)) < len(set(penalised)) == 300


async def test_logprobs_are_the_models_own_and_share_the_prefix_cache(tiny):
    model, prompt = load_model(tiny, dtype="float32"), list(range(300, 400))
    await sample(model.backend, prompt[:90], 1)
    steps = watch(model)
    logprobs = await model.backend.logprobs(Request(prompt, 50, temperature=0.3, top_k=2))
    await sample(model.backend, [*prompt, 7], 1)
    assert steps == [[10], [1]]

    logits = AutoModelForCausalLM.from_pretrained(tiny)(torch.tensor([prompt])).logits[0, -1]
    values, tokens = logits.log_softmax(-1).topk(20)
    texts = map(AutoTokenizer.from_pretrained(tiny).decode, tokens.tolist())
    assert logprobs == pytest.approx(dict(zip(texts, values.tolist(), strict=True)), abs=1e-4)


async def test_closing_a_stream_frees_its_place_at_once(tiny):
    model = load_model(tiny)
    deltas = model.backend.generate(Request([5], 2000, min_tokens=2000))
    await anext(deltas)
    await deltas.aclose()
    steps = watch(model)
    await idle(model)
    assert len(steps) <= 1


async def test_characters_and_stop_strings_split_across_tokens_do_not_leak(tiny):
    backend, text = load_model(tiny).backend, "a 🦩 語 and 🦩🦩 b"
    request = Request([5], 99, schema={"const": text}, stop=("🦩🦩",), temperature=1.0, seed=0)
    deltas = [delta async for delta in backend.generate(request)]
    assert "".join(delta.text for delta in deltas) == '"a 🦩 語 and '
    assert deltas[-1].finish == "stop"


async def test_even_random_weights_are_held_to_a_schema(tiny):
    backend = load_model(tiny).backend
    schema = {
        "type": "object",
        "properties": {"n": {"enum": [1, 2]}},
        "required": ["n"],
        "additionalProperties": False,
    }
    text = "".join(
        [delta.text async for delta in backend.generate(Request([5], 50, schema=schema, temperature=1.0))]
    )
    assert json.loads(text) in ({"n": 1}, {"n": 2})
    with pytest.raises(InputError, match="schema cannot be enforced"):
        await sample(backend, [5], 5, schema={"type": "nonsense"})


async def test_work_past_the_cache_waits_its_turn_in_a_bounded_queue(tiny):
    model = load_model(tiny, cache_tokens=256, max_waiting=5)
    steps = watch(model)
    results = await asyncio.gather(
        *(sample(model.backend, [9 + n], 120) for n in range(12)), return_exceptions=True
    )
    refused = [result for result in results if isinstance(result, BackendError)]
    assert 5 <= len(refused) <= 7
    assert "max_waiting" in str(refused[0])
    assert [len(result) for result in results if result not in refused] == [120] * (12 - len(refused))
    assert max(map(len, steps)) == 2


async def test_a_failing_step_fails_its_requests_and_the_engine_goes_on(tiny):
    model = load_model(tiny, max_batch=1, dtype="float32")
    expected = await sample(model.backend, [5, 6], 10)

    def run_out(*_):
        hook.remove()
        raise torch.OutOfMemoryError("out of memory")

    hook = model.backend.engine.get().runner.network.layers[2].register_forward_pre_hook(run_out)
    failed, served = await asyncio.gather(
        *(sample(model.backend, [5, 6], 10) for _ in "ab"), return_exceptions=True
    )
    assert (type(failed), str(failed), served) == (
        BackendError,
        "A decoding step failed: out of memory",
        expected,
    )
    await idle(model)


@pytest.mark.parametrize(
    ("model_type", "changes", "cause"),
    [
        ("mistral", {"sliding_window": 64}, "sliding attention"),
        (
            "qwen2",
            {"use_sliding_window": True, "sliding_window": 64, "max_window_layers": 2},
            "sliding attention",
        ),
        ("qwen3_next", {}, "linear attention"),
        ("gpt_neox", {}, "gpt_neox"),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}, "dynamic"),
    ],
)
def test_an_architecture_that_would_not_be_exact_is_refused_by_name(tiny, model_type, changes, cause):
    AutoConfig.for_model(model_type, **SHAPE | changes).save_pretrained(tiny)
    with pytest.raises(ModelError, match=f"{cause}.*vLLM"):
        create_graph(tiny).invoke({"messages": ["Hi"]})


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the advice is for glibc")
async def test_closing_gives_the_weights_back_to_the_system(tiny):
    held = []
    for name in (tiny, SMOL_135M, SMOL_135M):  # glibc keeps more once it has seen large blocks freed
        model = load_model(name, device="cpu", dtype="float32")
        await sample(model.backend, [5], 1)
        model.close()
        held.append(psutil.Process().memory_info().rss)
    assert max(held) - held[0] < 200e6  # of 540 MB
