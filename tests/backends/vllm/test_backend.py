"""Starting and stopping vLLM, on its own model code and without a checkpoint."""

import json
import subprocess
import sys

import psutil
import pytest

from ft_graph import Policy, create_graph, load_model
from ft_graph.backends import Request
from ft_graph.errors import BackendError, InputError, ModelError
from tests.backends import pages
from tests.backends.deployments import (
    ENGINE,
    embedded,
    flags,
    kill,
    needs_vllm,
    serving,
    slow,
    vllm_in_process,
)
from tests.latent.random_checkpoint import random_checkpoint
from tests.tiny import sample, tiny_model

QUESTION = {"messages": [("user", "Hi")]}


def test_the_entry_point_costs_other_vllm_users_nothing():
    script = """
import json, sys
from importlib.metadata import entry_points
from types import SimpleNamespace as Namespace
from pydantic import ValidationError  # vLLM has imported it by then

sys.modules["vllm"] = Namespace(ModelRegistry=Namespace(register_model=lambda *names: None))
plugin, before = entry_points(group="vllm.general_plugins")["ft_graph"], set(sys.modules)
plugin.load()()
print(json.dumps([name.partition(".")[0] for name in sys.modules.keys() - before]))
"""
    imported = set(json.loads(subprocess.check_output([sys.executable, "-c", script])))
    assert imported - sys.stdlib_module_names == {"ft_graph"}


@needs_vllm
def test_unknown_engine_arguments_are_refused_by_name(tiny):
    with pytest.raises(InputError, match="tensor_parallel"):
        create_graph(tiny, backend="vllm", tensor_parallel=2).invoke(QUESTION)


@needs_vllm
def test_the_same_weights_and_settings_share_an_engine(tiny):
    first, same, other = (load_model(tiny, backend="vllm", seed=seed).backend.engine for seed in (1, 1, 2))
    assert first is same is not other


@needs_vllm
def test_a_script_with_no_main_guard_runs_once_and_leaves_no_process_behind(tmp_path):
    tiny = tiny_model(tmp_path, head_dim=32, max_position_embeddings=160)  # it babbles until that is full
    example = pages.adapt(pages.IN_PROCESS, tiny).replace(
        'backend="vllm"', 'backend="vllm", dtype="float32", enforce_eager=True'
    )
    report = "import psutil; print([each.pid for each in psutil.Process().children(recursive=True)])"
    (script := tmp_path / "script.py").write_text(f"print('started')\n{example}{report}")
    lines = subprocess.check_output([sys.executable, script], text=True, timeout=900).splitlines()
    assert lines.count("started") == 1
    assert not any("INFO" in line for line in lines)
    children = json.loads(lines[-1])
    assert children
    left = [each for each in psutil.process_iter() if each.pid in children]
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(left, timeout=3)[1])


@needs_vllm
def test_a_plain_vllm_serve_wants_its_key_applies_no_checkpoint_and_can_die(tiny, tmp_path):
    checkpoint = random_checkpoint(tiny, "portable", tmp_path, lora=False)
    settings = ENGINE | {"host": "127.0.0.1", "served_model_name": "alias", "api_key": "right"}
    with serving(
        [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", tiny, *flags(settings)]
    ) as server:
        process, url, _ = server
        with pytest.raises(BackendError, match="refused the API key"):
            create_graph(tiny, base_url=url, api_key="wrong").invoke(QUESTION)
        with pytest.raises(ModelError, match="does not apply the checkpoint"):
            create_graph(tiny, checkpoint=checkpoint, base_url=url, api_key="right").invoke(QUESTION)

        graph = create_graph(tiny, base_url=url, api_key="right", policy=Policy(strategy="fast"))
        chunks = graph.stream(QUESTION, stream_mode="messages")
        next(chunks)
        kill(process)
        with pytest.raises(BackendError, match="cut short"):
            list(chunks)


@slow
@needs_vllm
async def test_a_qwen3_with_spare_rows_is_served_and_a_dead_engine_is_replaced(tmp_path):
    name = tiny_model(tmp_path / "model", head_dim=32, vocab_size=49152 + 64, tie_word_embeddings=False)
    checkpoint, others = (
        random_checkpoint(name, "portable", tmp_path / "checkpoint"),
        psutil.Process().children(),
    )
    with (
        embedded(name, checkpoint) as reference,
        vllm_in_process(name, checkpoint, tensor_parallel_size=2) as ours,
    ):
        prompt = [*range(100, 200), *ours.model.checkpoint.slot_ids]
        expected = await sample(reference.backend, prompt, 20, codebook=True)
        assert await ours.backend.score(prompt) == pytest.approx(
            await reference.backend.score(prompt), abs=1e-3
        )

        deltas = ours.backend.generate(Request(prompt, 900, min_tokens=900))
        await anext(deltas)
        for core in psutil.Process().children():
            if core not in others and "EngineCore" in " ".join(core.cmdline()):
                core.kill()
        with pytest.raises(BackendError, match="vLLM failed"):
            async for delta in deltas:
                assert delta.finish is None
        assert await sample(ours.backend, prompt, 20, codebook=True) == expected
