"""The flags that say which problems to read, for the subcommands that take some."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ft_graph.evaluation.problems import Problem


def add_problem_arguments(parser: ArgumentParser, *, split: str | None = None) -> None:
    group = parser.add_argument_group("problems")
    group.add_argument(
        "problems", metavar="FILE", help="questions with answers or a log, in a file or a hub data set"
    )
    group.add_argument("--limit", type=positive, metavar="N", help="take only the first N")
    group.add_argument(
        "--column",
        type=_column,
        action="append",
        default=[],
        metavar="PART=NAME",
        help="as in question=Frage or ignore=hint,reviewer",
    )
    group.add_argument("--subset", metavar="NAME", help="a data set's configuration, or a workbook's sheet")
    group.add_argument(
        "--split", default=split, metavar="NAME", help=f"a data set's split ({split or 'test'})"
    )
    group.add_argument("--run-code", action="store_true", help="allow running model-written code to grade it")


def problems_of(arguments: Namespace) -> list[Problem]:
    from ft_graph.evaluation.problems import read_problems

    columns: dict[str, str] = {}
    for part, name in arguments.column:
        columns[part] = f"{columns[part]},{name}" if part in columns else name
    where = {"subset": arguments.subset, "split": arguments.split}
    return read_problems(arguments.problems, columns=columns, limit=arguments.limit, **where)


def folder_of(problems: str) -> Path:
    """Where a file's run is kept, unless the user says."""
    return Path("runs", Path(problems).name.partition(".")[0])


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def _column(text: str) -> tuple[str, str]:
    part, equals, name = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"expected PART=NAME, not {text!r}")
    return part, name
