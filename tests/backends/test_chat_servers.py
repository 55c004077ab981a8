"""The graph over chat completions, on real servers that hold the small reasoner."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage, ToolMessage

from ft_graph import ChatFT
from ft_graph.cli import main
from ft_graph.errors import ModelError, PromptTooLongError
from ft_graph.passes import Pass
from tests.backends.conftest import needs_llama
from tests.backends.deployments import ENGINE, WINDOW, flags, needs_vllm, serving
from tests.test_docs import PAGES, commands

QUESTION = "Mia has 12 pens. Mia loses 5. How many pens does Mia have?"
OLLAMA_TEMPLATE = """
{{- range .Messages }}<|im_start|>{{ .Role }}
{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
<think>
{{ if not .Think }}
</think>

{{ end }}"""

needs_ollama = pytest.mark.skipif(
    not os.environ.get("FT_GRAPH_OLLAMA"), reason="set FT_GRAPH_OLLAMA to its path"
)


@pytest.fixture(scope="module")
def gguf(reasoner, tmp_path_factory):
    from tests.backends.gguf_file import write_gguf

    return write_gguf(reasoner, tmp_path_factory.mktemp("gguf"))


@pytest.fixture(scope="module")
def template(reasoner, tmp_path_factory):
    """The small reasoner thinks only once that has been opened for it, so its template must do that here."""
    source, path = Path(reasoner, "chat_template.jinja").read_text(), tmp_path_factory.mktemp("t") / "t.jinja"
    path.write_text(
        source + '{%- if add_generation_prompt and enable_thinking -%}{{ "<think>\\n" }}{%- endif -%}'
    )
    return path


@contextmanager
def ollama(gguf):
    program, home = os.environ["FT_GRAPH_OLLAMA"], gguf.parent
    settings = {"HOME": str(home), "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": str(WINDOW)}
    command = ["sh", "-c", 'OLLAMA_HOST=127.0.0.1:$2 exec "$0" serve', program]
    with serving(command, health="", env=os.environ | settings) as (_, url, _):
        recipe = f'FROM {gguf}\nPARAMETER num_thread 1\nTEMPLATE """{OLLAMA_TEMPLATE}"""\n'
        (home / "Modelfile").write_text(recipe)
        host = {"OLLAMA_HOST": url.removesuffix("/v1")}
        subprocess.run([program, "create", "small"], cwd=home, env=os.environ | settings | host, check=True)
        yield None, url, None


SERVERS = [
    "ft-graph",
    pytest.param("vllm", marks=needs_vllm),
    pytest.param("llama-server", marks=needs_llama),
    pytest.param("ollama", marks=needs_ollama),
]


@pytest.fixture(scope="module", params=SERVERS)
def server(request, reasoner, template, private_cache):
    ours = [sys.executable, "-m", "ft_graph.cli"]
    match request.param:
        case "ft-graph":
            started = serving([*ours, "api", "--model", reasoner, "--option", f"cache_tokens={WINDOW}"])
        case "vllm":
            settings = ENGINE | {
                "served_model_name": "small",
                "chat_template": template,
                "reasoning_parser": "qwen3",
            }
            started = serving([*ours, "serve", "--model", reasoner, "--", *flags(settings)])
        case "llama-server":
            settings = {"model": request.getfixturevalue("gguf"), "ctx_size": WINDOW, "threads": 1}
            settings |= {"chat_template_file": template}
            started = serving([os.environ["FT_GRAPH_LLAMA_SERVER"], *flags(settings)])
        case _:
            started = ollama(request.getfixturevalue("gguf"))
    with started as (_, url, _):
        yield request.param, url


@pytest.fixture
def chat(server):
    return ChatFT("small", backend="chat", base_url=server[1], temperature=0, max_tokens=48)


def reasoning(reply):
    return "".join(each["reasoning"] for each in reply.content_blocks if each["type"] == "reasoning")


def test_the_switch_gives_two_different_branches_that_are_checked(chat):
    reply = chat.invoke(QUESTION, strategy="joint", task="math")
    details = reply.response_metadata["ft_graph"]
    assert (details["verdict"], details["answer"]) == ("agree", "7")
    assert "12" in reasoning(reply)
    assert "think>" not in reply.text + reasoning(reply)
    assert details["tokens"]["thinking"] > details["tokens"]["nothinking"] > 0
    assert reply.usage_metadata["input_tokens"] > 20


def test_a_fast_answer_streams_with_no_reasoning(chat):
    chunks = list(chat.stream(QUESTION, strategy="fast", task="math"))
    assert "7" in "".join(chunk.text for chunk in chunks)
    assert not any(map(reasoning, chunks))


def test_thinking_that_reaches_its_budget_still_answers(chat):
    reply = chat.invoke(QUESTION, strategy="think", thinking_budget=3)
    assert reply.response_metadata["ft_graph"]["thinking_cut_off"]
    assert reply.text


def test_a_call_and_its_result_are_sent_back(chat):
    call = AIMessage("", tool_calls=[{"name": "calculator", "args": {"expression": "12 - 5"}, "id": "c1"}])
    first, later = (
        chat.invoke(messages, strategy="fast", max_tokens=8).usage_metadata["input_tokens"]
        for messages in ([QUESTION], [QUESTION, call, ToolMessage("7 " * 40, tool_call_id="c1")])
    )
    assert later > first + 40


def test_an_answer_is_held_to_a_schema(chat):
    schema = {"type": "object", "properties": {"mood": {"enum": ["glad", "sad"]}}, "required": ["mood"]}
    reply = chat.invoke("Hello!", strategy="fast", response_schema=schema | {"additionalProperties": False})
    assert json.loads(reply.text)["mood"] in ("glad", "sad")


async def test_the_gate_reads_a_first_word_with_its_chances_where_they_are_told(chat, server):
    ask = Pass([{"role": "user", "content": "Hello!"}], "nothinking", chat.policy)
    words = await chat._models[0].gate._judge.first_words(ask, in_english=False)
    assert max(words, key=words.get)
    assert (len(words) > 1) == (server[0] != "ft-graph")


def test_the_readmes_command_answers(server, capsys):
    (command,) = [each for each in commands(PAGES[0]) if "chat" in each]
    here = ["--model", "small", "--base-url", server[1], "--thinking-budget", "40", "--answer-budget", "20"]
    assert main([*command, *here, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["text"]


def test_a_switch_that_does_nothing_is_an_error(server):
    kind = {"on": {"user": "a"}, "off": {"user": "b"}}
    with pytest.raises(ModelError, match="no working switch"):
        ChatFT("small", backend="chat", base_url=server[1], server_kind=kind).invoke("Hello!")


@pytest.mark.parametrize("later", [[], [("assistant", "Yes."), ("user", "What did I say?")]])
def test_the_window_is_in_the_profile_and_a_longer_prompt_is_refused(chat, later):
    assert WINDOW - 200 < chat.profile["max_input_tokens"] < WINDOW
    with pytest.raises(PromptTooLongError):
        chat.invoke([("user", "word " * WINDOW), *later], strategy="fast")
