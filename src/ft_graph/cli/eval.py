"""Compare strategies on your own questions: accuracy, tokens and latency."""

from argparse import ArgumentParser, Namespace

from ft_graph.cli import options, run_options


def add_arguments(parser: ArgumentParser) -> None:
    run_options.add_run_arguments(parser)
    parser.add_argument(
        "--examples", metavar="FILE", help="problems for few-shot to show (the first of FILE)"
    )


def run(arguments: Namespace) -> None:
    from ft_graph._support.files import write_atomically
    from ft_graph.errors import BackendError
    from ft_graph.evaluation.report import page, terminal, usage
    from ft_graph.evaluation.report.advice import advise
    from ft_graph.evaluation.report.summary import Report, as_json, evaluation_document, measure_of
    from ft_graph.evaluation.strategies import THINK
    from ft_graph.evaluation.sweeps import evaluated_by_default

    named, from_file = run_options.strategies_of(arguments)
    run, out = run_options.run_of(arguments)
    run.check_may_write(out / "report.json")
    trials = run.trials()
    if seen := run.trained_questions():
        print(f"The checkpoint was trained on {len(seen):,} of these questions, which flatters its figures.")
    with terminal.progress_bar(run):
        trials = run.scorable(trials)
        strategies = named or ([THINK] if from_file else evaluated_by_default(run, trials))
        results = run.evaluate(list(dict.fromkeys(strategies + from_file)), trials)

    conclusion, backend = advise(results, seen, measure=measure_of(run)), options.backend_options(arguments)
    to_type = usage.of_strategy(run, conclusion.chosen, backend) if conclusion.chosen else None
    report = Report.of(run, results, conclusion, to_type)
    write_atomically(out / "report.json", as_json(evaluation_document(report)))
    write_atomically(out / "report.html", page.render(report))
    run.manifest.inputs().save_beside(out / "report.json")
    terminal.show(report)
    print(f"Wrote {out / 'report.html'} and report.json.")
    if all(outcome.error and not outcome.path for line in report.lines for outcome in line.outcomes):
        raise BackendError("Every request failed.")
