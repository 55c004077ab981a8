"""Train a codebook and a router on your own problems."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ft_graph._support.defaults import STAGES
from ft_graph.cli.options import add_model_arguments, backend_options
from ft_graph.cli.problem_options import add_problem_arguments, folder_of, problems_of

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel


def add_arguments(parser: ArgumentParser) -> None:
    add_problem_arguments(parser, split="train")
    add_model_arguments(parser)
    group = parser.add_argument_group("training")
    group.add_argument("--out", required=True, metavar="DIR", help="the checkpoint's folder")
    group.add_argument("--overwrite", action="store_true", help="replace a checkpoint of other inputs")
    group.add_argument(
        "--router-only", action="store_true", help="a router for the unchanged model, in minutes"
    )
    group.add_argument(
        "--run",
        dest="run_folder",
        metavar="DIR",
        help="calibrate's folder, for a log or --router-only (runs/FILE)",
    )
    group.add_argument("--thinking-model", metavar="NAME", help="what the router escalates to (--model)")
    group.add_argument(
        "--teacher", metavar="NAME", help="a local model, or LangChain's PROVIDER:MODEL (the thinking model)"
    )
    group.add_argument("--settings", metavar="FILE", help="a TOML file (the paper's recipe for the task)")
    group.add_argument(
        "--stage", action="append", choices=STAGES, help="run only this stage; may be repeated"
    )
    group.add_argument("--work", metavar="DIR", help="intermediate results, which runs can share (OUT/work)")


def run(arguments: Namespace) -> None:
    from ft_graph.errors import InputError
    from ft_graph.training.settings import Settings

    if arguments.router_only and (arguments.thinking_model or arguments.teacher or arguments.stage):
        raise InputError(
            "--router-only has one model and one stage, so no --thinking-model, --teacher or --stage."
        )
    settings = Settings.load(arguments.settings) if arguments.settings else None
    problems, teacher = problems_of(arguments), teacher_of(arguments.teacher)

    # Only now, so that a bad file is refused before torch loads.
    from ft_graph.training.from_runs import answered_by_thinking, run_in, train_router
    from ft_graph.training.pipeline import train

    logging.basicConfig(format="%(message)s")
    logging.getLogger("ft_graph").setLevel(logging.INFO)
    where, folder = backend_options(arguments), arguments.run_folder or folder_of(arguments.problems)
    if arguments.router_only:
        how = {"settings": settings, "overwrite": arguments.overwrite, **where}
        train_router(problems, arguments.model, arguments.out, run=folder, **how)
        return
    if problems[0].messages:
        problems = answered_by_thinking(
            run_in(folder, problems, arguments.thinking_model or arguments.model, where)
        )
    train(
        problems,
        arguments.model,
        arguments.out,
        thinking_model=arguments.thinking_model,
        teacher=teacher,
        settings=settings,
        stages=arguments.stage or STAGES,
        work=arguments.work,
        run_code=arguments.run_code,
        overwrite=arguments.overwrite,
        **where,
    )


def teacher_of(name: str | None) -> str | BaseChatModel | None:
    from ft_graph.errors import InputError, explain

    if not name or ":" not in name or Path(name).expanduser().is_dir():
        return name
    try:
        from langchain.chat_models import init_chat_model

        return init_chat_model(name)
    except Exception as error:  # a missing package or key: each provider has its own
        raise InputError(f"Cannot use the teacher {name!r}: {explain(error)}") from error
