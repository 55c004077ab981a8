"""Starting and stopping vLLM, on its own model code and without a checkpoint."""

import json
import subprocess
import sys

import psutil
import pytest

from ft_graph import Policy, create_graph, load_model
from ft_graph.backends.vllm import arguments
from ft_graph.errors import BackendError, InputError, ModelError
from tests.backends.deployments import ENGINE, flags, kill, needs_vllm, serving
from tests.latent.random_checkpoint import random_checkpoint
from tests.scripted import SMOL_135M
from tests.tiny import tiny_model

QUESTION = {"messages": [("user", "Hi")]}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("tiny"), head_dim=32)


def test_a_missing_vllm_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(arguments, "find_spec", lambda _: None)
    with pytest.raises(BackendError, match=r"pip install 'ft-graph\[vllm\]'"):
        load_model(SMOL_135M, backend="vllm")


def test_the_entry_point_costs_other_vllm_users_nothing():
    script = """
import json, sys
from importlib.metadata import entry_points
from types import SimpleNamespace as Namespace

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
def test_a_script_with_no_main_guard_runs_once_and_leaves_no_process_behind(tiny, tmp_path):
    (script := tmp_path / "script.py").write_text(f"""
import json, psutil, ft_graph

print("started")
graph = ft_graph.create_graph({tiny!r}, backend="vllm", **{ENGINE})
reply = graph.invoke({QUESTION}, context={{"strategy": "fast", "answer_budget": 5}})["messages"][-1]
children = [each.pid for each in psutil.Process().children(recursive=True)]
print(json.dumps([reply.usage_metadata["output_tokens"], children]))
""")
    started, result = subprocess.check_output([sys.executable, script], text=True, timeout=900).splitlines()
    tokens, children = json.loads(result)
    assert (started, tokens, bool(children)) == ("started", 5, True)
    left = [each for each in psutil.process_iter() if each.pid in children]
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(left, timeout=3)[1])


@needs_vllm
def test_a_plain_vllm_serve_wants_its_key_applies_no_checkpoint_and_can_die(tiny, tmp_path):
    checkpoint = random_checkpoint(tiny, "portable", tmp_path, lora=False)
    settings = ENGINE | {"host": "127.0.0.1", "served_model_name": "alias", "api_key": "right"}
    with serving(
        [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", tiny, *flags(settings)]
    ) as served:
        process, url, _ = served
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
