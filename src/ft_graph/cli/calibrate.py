"""Find the cheapest policy that keeps your accuracy, and write it to a file."""

import json
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ft_graph.cli import options, run_options

if TYPE_CHECKING:
    from ft_graph.evaluation.outcomes import Trial
    from ft_graph.evaluation.runs import Run


def add_arguments(parser: ArgumentParser) -> None:
    run_options.add_run_arguments(parser)
    group = parser.add_argument_group("goal")
    either = group.add_mutually_exclusive_group()
    either.add_argument(
        "--tolerance", type=float, metavar="POINTS", help="accuracy that may be lost at worst (3)"
    )
    either.add_argument(
        "--token-budget", type=float, metavar="TOKENS", help="be most accurate within this mean"
    )
    group.add_argument("--confidence", type=float, metavar="PERCENT", help="with which that is shown (95)")
    group.add_argument("--minimize", choices=["tokens", "latency"], default="tokens")


def run(arguments: Namespace) -> None:
    from functools import partial

    from ft_graph._support.files import write_atomically
    from ft_graph.errors import BackendError, InputError
    from ft_graph.evaluation.calibration import Goal, calibrate
    from ft_graph.evaluation.report import page, terminal, usage, wording
    from ft_graph.evaluation.report.advice import Conclusion
    from ft_graph.evaluation.report.summary import Report, as_json, calibration_document, measure_of
    from ft_graph.evaluation.strategies import BASELINES, THINK
    from ft_graph.evaluation.sweeps import calibrated_by_default

    percents = {
        name: value for name in ("tolerance", "confidence") if (value := getattr(arguments, name)) is not None
    }
    if not (0.1 <= percents.get("tolerance", 1) < 100 and 50 <= percents.get("confidence", 50) <= 99.99):
        raise InputError("--tolerance is in points, from 0.1, and --confidence in percent, from 50 to 99.99.")
    rates = {name: value / 100 for name, value in percents.items()}
    goal = Goal(**rates, minimize=arguments.minimize, token_budget=arguments.token_budget)

    named, from_file = run_options.strategies_of(arguments)
    if baselines := [each.name for each in named if each.kind in BASELINES]:
        raise InputError(f"{baselines[0]} is a baseline that only `ft-graph eval` can run.")
    run, out = run_options.run_of(arguments)
    deployed, policy_file = run.deployed_policy(), out / "policy.json"
    search = {
        "goal": goal.model_dump(),
        "list of candidates": sorted(each.name for each in named + from_file),
    }
    if policy_file.exists() and not run.overwrite:
        run.check_may_write(policy_file, search, was=_confirmed_goal(policy_file))
    trials = _unseen_trials(run)
    with terminal.progress_bar(run):
        trials, sweep = run.scorable(trials), partial(calibrated_by_default, run)
        result = calibrate(run.evaluate, trials, lambda first: (named or sweep(first)) + from_file, goal)
    if result.choosing and not result.choosing[THINK]:
        raise BackendError("Always thinking has no reply to any question; `ft-graph eval` shows why.")

    backend = options.backend_options(arguments)
    to_type = usage.of_policy_file(run, policy_file, backend) if result.chosen else None
    report = Report.of(
        run,
        result.choosing,
        Conclusion(wording.conclusion(result, measure_of(run)), result.chosen),
        to_type,
        goal,
    )
    write_atomically(out / "calibration.json", as_json(calibration_document(report, result)))
    write_atomically(out / "calibration.html", page.render(report))
    if result.chosen:
        result.chosen.policy(deployed).save(policy_file)
        # A search that confirmed nothing has earned nothing, so another may follow it.
        run.manifest.inputs(search if result.verdict == "confirmed" else {}).save_beside(policy_file)
    terminal.show(report)
    print(
        f"Wrote {f'{policy_file}, ' if result.chosen else ''}{out / 'calibration.html'} and calibration.json."
    )
    if not result.chosen:
        stale = (
            f" {policy_file} is an earlier calibration's, and may exceed it." if policy_file.exists() else ""
        )
        raise InputError(f"No policy was shown to stay within --token-budget {goal.token_budget:g}.{stale}")


def _unseen_trials(run: Run) -> list[Trial]:
    """A bound on questions that the checkpoint has learnt would promise nothing of others."""
    from ft_graph.errors import InputError

    seen = run.trained_questions()
    if not (trials := [trial for trial in run.trials() if trial.problem.question not in seen]):
        raise InputError("The checkpoint was trained on all of these questions. Calibrate on others.")
    if seen:
        print(f"Left out {len(seen):,} questions that the checkpoint was trained on.")
    return trials


def _confirmed_goal(policy_file: Path) -> dict[str, object]:
    """The goal that a policy met, as the calibration beside it tells."""
    from ft_graph.errors import InputError

    with suppress(OSError, ValueError):
        match json.loads(policy_file.with_name("calibration.json").read_bytes()):
            case {"verdict": verdict, "goal": goal}:
                return {"goal": goal} if verdict == "confirmed" else {}
    raise InputError(
        f"{policy_file} has no calibration beside it. Give another --out, or replace it with --overwrite."
    )
