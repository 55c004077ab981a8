import io
import json
import subprocess
import sys

import pytest

from ft_graph import create_graph
from ft_graph.cli import main, options
from tests.scripted import box, scripted

QUESTION = "Mia has 5 pens. Mia buys 3. How many pens does Mia have now?"


@pytest.fixture
def script(monkeypatch):
    def use(*answers, **settings):
        model = scripted(*answers, **settings)
        monkeypatch.setattr(options, "graph_of", lambda arguments: create_graph(model))
        return model

    return use


def test_json_holds_the_answer_and_its_cost(reasoner, capsys):
    assert main(["ask", QUESTION, "--model", reasoner, "--task", "math", "--seed", "0", "--json"]) == 0
    reply = json.loads(capsys.readouterr().out)
    assert (reply["answer"], "5 + 3" in reply["reasoning"][0]) == ("8", True)
    assert reply["usage"]["output_tokens"] == sum(reply["tokens"].values())


def test_piped_output_is_plain_and_tells_the_whole_turn(script, capsys):
    script(box(4), box(5), f"[bold]\x1b[2J{box(6)}")
    assert main(["ask", QUESTION]) == 0
    output = capsys.readouterr().out
    parts = [
        "Route: joint",
        "Thinking:",
        "NoThinking:",
        "Verdict: disagree (4 and 5)",
        "Second thinking:",
        "Answer:\n[bold]",
        "Tokens:",
    ]
    places = [output.index(part) for part in parts]
    assert places == sorted(places)
    assert "\x1b" not in output


def test_a_terminal_shows_the_branches_side_by_side(script, capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    script(box(4), f"[/red]{box(4)}")
    assert main(["ask", QUESTION]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert any(" Thinking " in line and " NoThinking " in line for line in lines)
    assert any("[/red]" in line for line in lines)


def test_chat_keeps_the_conversation_until_it_is_cleared(script, monkeypatch):
    model = script("Fine.", "Good.")
    monkeypatch.setattr(sys, "stdin", io.StringIO("One\n\nTwo\n/clear\nThree\n"))
    assert main(["chat", "--system", "Be kind."]) == 0
    second, third = (
        next(each for each in model.backend.prompts if word in each) for word in ("Two", "Three")
    )
    assert [word in second for word in ("Be kind.", "One", "Fine.", "Good.")] == [True, True, True, False]
    assert [word in third for word in ("Be kind.", "One")] == [True, False]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", "./no/such/folder"], "--model"),
        (["--model", "tests"], "--model"),
        (["--lanes", "0"], "lanes"),
        (["--option", "colour=red"], "colour"),
        (["--policy", "missing.json"], "missing.json"),
    ],
)
def test_a_failure_is_one_line_that_names_its_cause(arguments, cause, capsys):
    assert main(["ask", "Hi", *arguments]) == 1
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n"), cause in output.err) == ("", 1, True)


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from ft_graph import *; create_graph()", {"torch", "transformers", "sympy"}),
        (
            "from ft_graph.cli import main\ntry: main(['--help'])\nexcept SystemExit: pass",
            {"pydantic", "langgraph", "rich"},
        ),
    ],
)
def test_nothing_heavy_is_imported_before_it_is_needed(code, unwanted):
    script = f"{code}\nimport sys; print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not unwanted & set(output.split())
