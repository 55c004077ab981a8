"""Questions with known answers, from a file as its owner has it, for evaluation and for training."""

import ast
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike, fspath
from typing import Literal

from ft_graph.answers import extract_answer
from ft_graph.errors import InputError
from ft_graph.evaluation import choices
from ft_graph.evaluation.columns import Columns, could_be_header, items, prose, text
from ft_graph.evaluation.tables import Row, read_rows

MOST_WORDS = 12  # in an answer. With more it is a worked solution, which no response would ever equal.

_SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)")
_WORD = re.compile(r"(?<!\S)[^\W\d]{2,}")


@dataclass(frozen=True, slots=True)
class Problem:
    id: str
    question: str
    """As the model is asked it: with its options, or the function to write."""
    answer: str
    """As it was typed; a letter for `choice`, and empty for `code`."""
    task: Literal["math", "choice", "code"] = "math"
    """`math` stands for any question with a short answer."""
    solution: str | None = None
    """A worked response. For `code` it is a Markdown code block."""
    tests: str | None = None
    """Python that raises unless the response's code is right."""
    preamble: str = ""
    """Python that the question gives, and that runs before the response's code."""
    kind: str | None = None
    """Its subject or category."""


def read_problems(
    source: str | PathLike[str],
    *,
    columns: Mapping[str, str] | None = None,
    subset: str | None = None,
    split: str | None = None,
    limit: int | None = None,
) -> list[Problem]:
    """Reads a JSONL, JSON, CSV or Parquet file, or a hub data set's `subset` and `split`.

    `columns` names those that are not found by their usual names, as in `{"question": "Frage"}`.
    """
    given = columns or {}
    with _blaming(f"Cannot read {fspath(source)}"):
        rows = read_rows(fspath(source), partial(could_be_header, given=given), subset=subset, split=split)
        if not rows:
            raise InputError("it holds no problems")
        found = Columns(rows, given)
        read = []
        for number, row in enumerate(rows, start=1):
            with _blaming(row.place):
                read.append(_problem(row, found, number))

        notation = choices.notation_of([(problem.answer, options) for problem, options in read if options])
        problems = []
        for row, (problem, options) in zip(rows[:limit], read, strict=False):
            with _blaming(row.place):
                problems.append(_with_options(problem, options, notation) if options else problem)
        return problems


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def _problem(row: Row, columns: Columns, number: int) -> tuple[Problem, list[str]]:
    """The problem and its options, whose letters have to wait for the rest of the file."""
    get = partial(columns.get, row)
    if isinstance(get("question"), dict | list):
        raise InputError("the question is not text")
    if isinstance(get("answer"), dict):
        raise InputError("the answer is not text")
    if not (question := prose(get("question"))):
        raise InputError("the question is empty")
    question = "\n\n".join([*map(prose, items(get("context"))), question])
    answer = prose(", ".join(items(cell)) if isinstance(cell := get("answer"), list) else cell)
    solution = text(next(iter(cell), None) if isinstance(cell := get("solution"), list) else cell)
    kind = unicodedata.normalize("NFKC", text(get("kind"))).casefold().rstrip(".")
    problem = Problem(text(get("id")) or str(number), question, answer, kind=kind or None)

    if tests := items(get("tests")):
        return _as_code(problem, row, tests, solution or text(row.cells.get("code"))), []
    if "answer" not in columns.names:
        answer, solution = prose(solution), ""
    if not (options := choices.read_options(row, columns)):
        answer, working = _parted(answer)
        solution = solution or working
    _check(answer, row)
    task: Literal["choice", "math"] = "choice" if choices.lists_options(question, answer) else "math"
    return replace(problem, answer=answer, task=task, solution=solution or None), options


def _parted(answer: str) -> tuple[str, str]:
    """The final answer and the working, which data sets often keep in one cell."""
    working, mark, last = answer.rpartition("####")
    if mark and "\n" not in last:  # GSM8K, whose working has calculator notes such as <<16-3=13>>
        return last.strip(), re.sub(r"<<[^<>]*>>", "", working).strip()
    if "\\boxed" in answer or len(_WORD.findall(answer)) > MOST_WORDS:
        return extract_answer(answer) or "", answer
    return answer, ""


def _check(answer: str, row: Row) -> None:
    if not answer:
        raise InputError(
            "it has no final answer, such as a number, a few words or a \\boxed{} in its working"
        )
    if _SPREADSHEET_ERROR.fullmatch(answer):
        raise InputError(f"the answer is the spreadsheet error {answer}")
    if row.decimal_commas and re.fullmatch(r"-?[\d.]+,\d+", answer):
        raise InputError(f"the comma in {answer} is ambiguous; write a decimal as 1.5 and a list as 1, 5")


def _with_options(problem: Problem, options: list[str], notation: choices.Notation) -> Problem:
    question = choices.with_options(problem.question, options)
    return replace(
        problem, question=question, answer=choices.letter_of(problem.answer, options, notation), task="choice"
    )


def _as_code(problem: Problem, row: Row, tests: list[str], solution: str) -> Problem:
    question, preamble, cells = problem.question, "", row.cells
    entry_point = text(cells.get("entrypoint"))
    if entry_point and f"def {entry_point}(" in question and _parse(question):  # HumanEval
        preamble, question = question + "\n", f"Complete this Python function.\n\n{_fenced(question)}"
        body = cells.get("canonicalsolution")
        solution = preamble + body.rstrip() if isinstance(body, str) else solution
    elif "testlist" in cells:  # MBPP, where only the tests tell the function's name
        question += f"\n\nYour code should pass these tests:\n\n{_fenced(*tests)}"

    program = "\n".join([*items(cells.get("testimports")), *items(cells.get("testsetupcode")), *tests])
    return replace(
        problem,
        question=question,
        task="code",
        solution=(solution if "```" in solution else _fenced(solution)) if solution else None,
        tests=_runnable(program, entry_point),
        preamble=preamble,
    )


def _runnable(tests: str, entry_point: str) -> str:
    """The tests, with calls to those that are only defined. Left uncalled, they would pass any program."""
    if not (module := _parse(tests)):
        raise InputError("the tests are not valid Python")
    defined = [each.name for each in module.body if isinstance(each, ast.FunctionDef)]
    calls = [f"{name}()" for name in defined if name.startswith("test")]
    calls += [f"check({entry_point})"] if entry_point and "check" in defined else []
    statements = (each.value if isinstance(each, ast.Expr) else each for each in module.body)
    if not calls and not any(
        isinstance(each, ast.Assert | ast.Call | ast.For | ast.With) for each in statements
    ):
        raise InputError("the tests run nothing; write them as assert statements or test_ functions")
    return "\n".join([tests, *calls])


def _parse(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # such as for an invalid escape sequence
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError):
        return None


def _fenced(*lines: str) -> str:
    return "\n".join(["```python", *lines, "```"])
