"""The manual's examples run, with the small reasoner in the place of Qwen, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from ft_graph.cli import build_parser, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RUN_ELSEWHERE = {"servers.md"}  # its examples need vLLM, so tests/backends runs them


def blocks(page, language):
    return re.findall(
        rf"^```(?:{language})\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def commands(page):
    lines = "".join(blocks(page, "sh|bash")).replace("\\\n", "")
    return [shlex.split(each, comments=True) for each in re.findall(r"\bft-graph ([^\n&|>]*)", lines)]


def each_page(wanted):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if wanted(page)], ids=lambda page: page.name
    )


@each_page(lambda page: blocks(page, "python") and page.name not in RUN_ELSEWHERE)
def test_python_examples_run(page, reasoner, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = re.sub(r'"Qwen/.*?"', repr(reasoner), "\n".join(blocks(page, "python")))
    exec(compile(source, page.name, "exec"), {"__name__": "__main__"})


@each_page(commands)
def test_commands_are_accepted_and_questions_answered(page, reasoner):
    for command in commands(page):
        build_parser().parse_args(command)
        if command[0] == "ask" and "--base-url" not in command:  # tests/backends has the servers
            assert (
                main([*command, "--model", reasoner, "--thinking-budget", "16", "--answer-budget", "16"]) == 0
            )


@each_page(lambda page: True)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                path
            )


def test_ci_runs_the_readmes_test_command():
    (command,) = [block.strip() for block in blocks(PAGES[0], "sh") if "pytest" in block]
    assert command in (ROOT / ".ci/run").read_text()
