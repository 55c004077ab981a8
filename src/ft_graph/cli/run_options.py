"""The flags that `eval` and `calibrate` share, and the run that they describe."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ft_graph._support.defaults import DEFAULT_MODEL
from ft_graph.cli import options
from ft_graph.cli.problem_options import add_problem_arguments, folder_of, positive, problems_of

if TYPE_CHECKING:
    from ft_graph.evaluation.runs import Run
    from ft_graph.evaluation.strategies import Strategy


def add_run_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Give an earlier run's folder as FILE to replay it with no model."
    add_problem_arguments(parser)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the run's folder, which is resumed (runs/FILE)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace results of other inputs in DIR")
    parser.add_argument("--strategies", nargs="+", metavar="NAME", help="such as joint drafts think:lanes=2")
    parser.add_argument("--repeats", type=positive, metavar="N", help="times to ask each question (1)")
    parser.add_argument("--concurrency", type=positive, default=64, metavar="N", help="requests at once (64)")
    options.add_checkpoint_argument(parser)
    options.add_model_arguments(parser)
    options.add_policy_arguments(parser, strategy=False)


def run_of(arguments: Namespace) -> tuple[Run, Path]:
    """The run, and the folder for what is made of it."""
    from ft_graph.evaluation.runs import MANIFEST

    source = Path(arguments.problems)
    run = _replay(arguments, source) if (source / MANIFEST).is_file() else _live(arguments, source)
    return run, arguments.out or run.folder


def strategies_of(arguments: Namespace) -> tuple[list[Strategy], list[Strategy]]:
    """Those that `--strategies` names, and the one in the policy file."""
    from ft_graph.evaluation.strategies import Strategy

    own = _policy_parts(arguments)[1]
    from_file = [Strategy.of(own.pop("strategy", "auto"), **own)] if arguments.policy else []
    return [Strategy.parse(text) for text in arguments.strategies or ()], from_file


def _live(arguments: Namespace, source: Path) -> Run:
    from ft_graph.evaluation.problems import read_problems
    from ft_graph.evaluation.replay import Identity
    from ft_graph.evaluation.runs import Manifest, Run
    from ft_graph.models.loading import load_models

    where = options.backend_options(arguments)
    model, fast_model = live = load_models(arguments.model, None, arguments.checkpoint, where)
    problems = problems_of(arguments)
    examples = read_problems(path) if (path := getattr(arguments, "examples", None)) else problems
    manifest = Manifest(
        source=source.name,
        model=Identity.of(model, options=where),
        fast_model=Identity.of(fast_model, arguments.checkpoint, where),
        policy=_policy_parts(arguments)[0],
        repeats=arguments.repeats or 1,
        examples=examples[:10],
        problems=problems,
    )
    folder = arguments.out or folder_of(arguments.problems)
    return Run(
        folder,
        manifest,
        live,
        run_code=arguments.run_code,
        concurrency=arguments.concurrency,
        checkpoint=arguments.checkpoint,
        overwrite=arguments.overwrite,
    )


def _replay(arguments: Namespace, folder: Path) -> Run:
    from ft_graph.errors import InputError
    from ft_graph.evaluation.runs import Manifest, Run

    if arguments.model != DEFAULT_MODEL or arguments.checkpoint or options.backend_options(arguments):
        raise InputError(f"A run replays with no model. To add to it, give its problems and --out {folder}.")
    earlier = Manifest.load(folder)
    changes = {
        "policy": earlier.policy | _policy_parts(arguments)[0],
        "repeats": arguments.repeats or earlier.repeats,
        "problems": earlier.problems[: arguments.limit],
    }
    manifest = Manifest.model_validate(dict(earlier) | changes)
    return Run(folder, manifest, run_code=arguments.run_code, overwrite=arguments.overwrite)


def _policy_parts(arguments: Namespace) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings for every strategy, and those of a policy file that always thinking must not inherit."""
    shared = options.policy_of(arguments).settings
    names = ["strategy", "lanes", "router_shift", "escalation", "confidence"]
    if not arguments.thinking_budget:
        names.append("thinking_budget")
    own = {name: shared.pop(name) for name in names if name in shared}
    return shared, own
