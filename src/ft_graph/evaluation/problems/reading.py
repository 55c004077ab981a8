"""Makes a problem of each row of a table."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike, fspath
from typing import Any, Literal

from ft_graph.errors import InputError
from ft_graph.evaluation.problems import choices, golds, logs
from ft_graph.evaluation.problems.cells import Row, column_name, is_empty, items, prose, text
from ft_graph.evaluation.problems.choices import Options
from ft_graph.evaluation.problems.columns import Columns, could_be_header, usual_names
from ft_graph.evaluation.problems.layouts import plain_rows
from ft_graph.evaluation.problems.problem import Problem
from ft_graph.evaluation.problems.programs import BESIDE_TESTS, as_code
from ft_graph.evaluation.problems.tables import read_table
from ft_graph.evaluation.problems.unused import require_all_used


def read_problems(
    source: str | PathLike[str],
    *,
    columns: Mapping[str, str] | None = None,
    subset: str | None = None,
    split: str | None = None,
    limit: int | None = None,
) -> list[Problem]:
    """Reads a JSONL, JSON, CSV, Excel or Parquet file, or a hub data set's `subset` and `split`.

    `columns` names those that are not found by their usual names, as in `{"question": "Frage"}`,
    and those to leave out, as in `{"ignore": "hint,reviewer"}`. A workbook's `subset` is a sheet.
    Rows of `messages` with no answers are a log, whose problems have their conversation and no answer.
    """
    given = columns or {}
    with _blaming(f"Cannot read {fspath(source)}"):
        table = read_table(fspath(source), partial(could_be_header, given=given), subset=subset, split=split)
        if not (rows := plain_rows(table)):
            raise InputError("it holds no problems")
        if logs.is_log(rows, given):
            turns = []
            for number, row in enumerate(rows[:limit], start=1):
                with _blaming(row.place):
                    turns.append(logs.as_turn(row, number))
            return turns
        found = Columns(rows, given)
        read = []
        for number, row in enumerate(rows, start=1):
            with _blaming(row.place):
                read.append(_problem(row, found, number))

        notation = choices.notation_of([(problem.answer, options) for problem, options in read], found)
        problems = []
        for row, (problem, options) in zip(rows, read, strict=True):
            with _blaming(row.place):
                problems.append(_with_options(problem, options, notation) if options.texts else problem)

        tasks = {problem.task for problem in problems}
        used = {*found.wrong, *(BESIDE_TESTS if "code" in tasks else ())}
        require_all_used(found, [(problem.question, problem.answer) for problem in problems], used)
        if tasks == {"math"}:
            golds.require_answers(found, [problem.answer for problem in problems])
        return problems[:limit]


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def _problem(row: Row, columns: Columns, number: int) -> tuple[Problem, Options]:
    """The problem and its options, whose letters have to wait for the rest of the file."""
    get = partial(columns.get, row)
    solution = text(next(iter(cell), None) if isinstance(cell := get("solution"), list) else cell)
    kind = unicodedata.normalize("NFKC", text(get("kind"))).casefold().rstrip(".")
    problem = Problem(text(get("id")) or str(number), _question(row, columns), "", kind=kind or None)
    answers = golds.read_answers(row, columns)
    if tests := items(get("tests")):
        problem = replace(problem, answer=next(iter(answers), ""))
        return as_code(problem, row, tests, solution or text(row.cells.get("code"))), Options([])

    options = choices.read_options(row, columns)
    answer, *accepted = options.right or answers or [""]
    if not (answer or columns.names["answer"] or columns.names["accepted"]):
        answer, solution = prose(solution), ""
        is_short = answer and not golds.parted(answer)[1]
        if is_short and not (columns.name("solution").endswith("solution") or "solution" in columns.given):
            raise columns.lacking("answer", "column of answers")  # an explanation is no answer
    if not options.texts:
        answer, working = golds.parted(answer)
        answer, solution = golds.as_meant(answer, problem.question, row.separator), solution or working
    if not answer:
        raise InputError(
            "it has no final answer, such as a number, a few words or a \\boxed{} in its working"
        )
    _require_question(problem.question, answer)
    task: Literal["choice", "math"] = "choice" if choices.lists_options(problem.question, answer) else "math"
    problem = replace(problem, answer=answer, task=task, solution=solution or None, accepted=tuple(accepted))
    return problem, options


def _require_question(question: str, answer: str) -> None:
    left, right = column_name(question[:100]), column_name(answer[:100])
    if left in usual_names("question") - {"q"} and right in usual_names("answer", "solution"):
        raise InputError("it is a second header, with other names than the first")
    if right.isdigit() and re.fullmatch(r"(grand|sub)?totals?|sum|average|mean|count", left):
        raise InputError(f"{question!r} seems to sum up the other rows; remove it")


def _question(row: Row, columns: Columns) -> str:
    """With its context before it."""
    cells = columns.each(row, "question")
    if any(isinstance(cell, dict | list) for cell in cells):
        raise InputError("the question is not text")
    if all(map(is_empty, cells)):
        raise InputError("the question is empty")
    context = [each for cell in columns.each(row, "context") for each in _paragraphs(cell)]
    return "\n\n".join(filter(None, map(prose, [*context, *cells])))


def _paragraphs(cell: Any) -> list[str]:
    """A spelled list of numbers is the data that the question is about, so it keeps its brackets."""
    return [cell] if isinstance(cell, str) and re.match(r"\s*\[\s*[-\d[]", cell) else items(cell)


def _with_options(problem: Problem, options: Options, notation: choices.Notation) -> Problem:
    question = choices.with_options(problem.question, options.texts)
    answer, *accepted = (
        choices.letter_of(each, options, notation) for each in (problem.answer, *problem.accepted)
    )
    return replace(problem, question=question, answer=answer, task="choice", accepted=tuple(accepted))
