"""Find the cheapest policy that keeps your accuracy, and write it to a file."""

from argparse import ArgumentParser, Namespace

from ft_graph.cli import run_options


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

    from ft_graph.errors import BackendError, InputError
    from ft_graph.evaluation import page, terminal, wording
    from ft_graph.evaluation.calibration import Goal, calibrate
    from ft_graph.evaluation.report import Report, as_json, calibration_document
    from ft_graph.evaluation.strategies import BASELINES, THINK
    from ft_graph.evaluation.sweeps import calibrated_by_default
    from ft_graph.files import write_atomically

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
    deployed = run.deployed_policy()
    with terminal.progress_bar(run):
        sweep = partial(calibrated_by_default, run)
        result = calibrate(
            run.evaluate, run.trials(), lambda trials: (named or sweep(trials)) + from_file, goal
        )
    if result.choosing and not result.choosing[THINK]:
        raise BackendError("Always thinking has no reply to any question; `ft-graph eval` shows why.")

    report = Report.of(run, result.choosing, wording.conclusion(result))
    write_atomically(out / "calibration.json", as_json(calibration_document(report, result)))
    write_atomically(out / "calibration.html", page.render(report))
    result.chosen.policy(deployed).save(out / "policy.json")
    terminal.show(report)
    print(f"Wrote {out / 'policy.json'}, calibration.html and calibration.json.")
