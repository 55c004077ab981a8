"""The report's tables and sentences as plain text, for the terminal and the page alike."""

from collections import Counter
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

from ft_graph.evaluation.calibration import Calibration, measured
from ft_graph.evaluation.intervals import Estimate
from ft_graph.evaluation.metrics import Consistency
from ft_graph.evaluation.report.summary import Line, Report
from ft_graph.evaluation.strategies import THINK

MOST_KINDS = 30
UNITS = {"tokens": "tokens", "steps": "steps of latency"}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    marked: str | None = None
    """The first cell of the row to use."""


def percent(rate: float | None) -> str:
    return "–" if rate is None else f"{100 * rate:.1f}%"


def points(difference: float | None) -> str:
    return "–" if difference is None else f"{round(100 * difference, 1) + 0:+.1f}"


def accuracy(estimate: Estimate) -> str:
    return f"{percent(estimate.value)} ({100 * estimate.low:.1f}, {100 * estimate.high:.1f})"


def difference(estimate: Estimate | None) -> str:
    return "{} ({}, {})".format(*map(points, estimate)) if estimate else ""


def summary(report: Report) -> Table:
    baseline = next((line.performance for line in report.lines if line.strategy == THINK), None)
    repeats, pace = report.run.manifest.repeats, report.seconds_per_step

    def cells(line: Line) -> dict[str, str]:
        if not (figures := line.performance):
            return {report.measure: "not recorded"}
        share = f" ({figures.tokens / baseline.tokens:.2f}x)" if baseline and baseline.tokens else ""
        return {
            report.measure: accuracy(figures.accuracy),
            "against think": difference(figures.difference),
            "tokens": f"{figures.tokens:,.0f}{share}",
            "latency": f"{figures.steps:,.0f}",
            **({"spread": f"{100 * figures.spread:.1f}"} if repeats > 1 else {}),
            **({"incomparable": f"{line.incomparable:,}"} if report.run.is_log else {}),
            **({"failed": f"{line.failed.total():,}"} if line.failed else {}),
        }

    rows = [{"strategy": line.strategy.name, **cells(line)} for line in report.lines]
    header = list(dict.fromkeys(name for row in rows for name in row))
    caption = (
        "Intervals are 95%. Tokens are all that were sampled for a question. Latency is in decoding steps"
    )
    caption += f", of {1000 * pace:,.1f} ms each under this run's load." if pace else "."
    caption += " Spread is the standard deviation over repeats, in points." if repeats > 1 else ""
    title = f"{report.questions:,} questions" + (f", {repeats} times each" if repeats > 1 else "")
    title = f"The candidates, on {title}" if report.goal else title
    chosen = report.conclusion.chosen
    filled = [[row.get(name, "") for name in header] for row in rows]
    return Table(title, header, filled, caption, chosen.name if chosen else None)


_VERDICTS = {
    "agree": "agreeing",
    "disagree": "sent to second thinking",
    "incomparable": "incomparable",
    "unchecked": "unchecked",
}
_CHECK: dict[str, Callable[[Consistency], str]] = {
    "both correct": lambda each: f"{each.both_correct:,}",
    "only Thinking correct": lambda each: f"{each.only_thinking_correct:,}",
    "only the check correct": lambda each: f"{each.only_other_correct:,}",
    "both incorrect": lambda each: f"{each.both_incorrect:,}",
    "both incorrect and equal": lambda each: f"{each.both_incorrect_and_equal:,}",
    "trigger rate (eq. 6)": lambda each: percent(each.trigger_rate),
    "wrong when agreeing (eq. 7)": lambda each: percent(each.error_rate),
    "the same by question (eq. 9)": lambda each: percent(each.averaged_error_rate),
    "with ideal second thinking": lambda each: percent(each.ideal_accuracy),
    "gap to ideal, in points": lambda each: points(each.gap_to_ideal),
}


def check(report: Report) -> Table:
    columns = {}
    for line in report.lines:
        if line.consistency:
            verdicts = Counter(each.first_stage.verdict for each in line.outcomes if each.first_stage)
            pairs = verdicts.total()
            columns[line.strategy.name] = [
                f"{pairs:,}",
                *(f"{verdicts[each]:,} ({percent(verdicts[each] / pairs)})" for each in _VERDICTS),
                *(cell(line.consistency) for cell in _CHECK.values()),
            ]
    names = ["pairs", *_VERDICTS.values(), *_CHECK] if columns else []
    caption = (
        "A pair is incomparable if a side has no answer to compare, and unchecked if the check failed; "
        "Thinking's answer then stands. The equations are those of JointThinking "
        "(Thinking with Nothinking Calibration, arXiv 2508.03363)."
    )
    rows = [list(row) for row in zip(names, *columns.values(), strict=True)]
    return Table("The consistency check", ["", *columns], rows, caption)


def kinds(report: Report) -> Table:
    scored = {line.strategy.name: line.performance.by_kind for line in report.lines if line.performance}
    names = list(next(iter(scored.values()), {}))
    rows = [[name, *map(percent, each.values())] for name, each in scored.items()]
    return Table(
        f"{report.measure.capitalize()} by kind",
        ["strategy", *names],
        rows if 1 < len(names) <= MOST_KINDS else [],
    )


def of_a_log(report: Report) -> list[str]:
    said = [
        "The log has no gold, so a reply counts where it says the same as a separate Thinking pass. "
        "One that cannot be compared with that does not count."
    ]
    if floor := next((line.performance for line in report.lines if line.strategy == THINK), None):
        said.append(
            f"Thinking itself agrees with it on {percent(floor.accuracy.value)}: the others are held to that."
        )
    return said + [
        f"{count:,} turns are not scored, because their reference {why}. Nothing is promised of them."
        for why, count in report.run.unscored.most_common()
    ]


def cautions(report: Report) -> list[str]:
    """What failed, what was not recorded, and what was cut off."""
    said = of_a_log(report) if report.run.is_log else []
    for line in report.lines:
        name, total = line.strategy.name, len(line.outcomes)
        for counts, what in (line.failed, "had a request fail"), (line.not_recorded, "cannot be replayed"):
            if counts:
                said.append(f"{name}: {counts.total():,} of {total:,} {what}: {counts.most_common(1)[0][0]}")
        if line.strategy == THINK and line.performance and line.performance.cut_off:
            said.append(f"{name}: {percent(line.performance.cut_off)} of the replies reached a token budget")
    if any(line.failed for line in report.lines):
        said.append("A question left without a reply counts as wrong. Run the command again to retry it.")
    return said


def conclusion(result: Calibration, measure: str = "accuracy") -> list[str]:
    instead = " Always thinking is kept." if result.chosen else " No policy was written."
    said = [_verdict(result, measure) + ("" if result.verdict == "confirmed" else instead)]
    if result.candidate and result.difference and (cost := result.cost):
        goal, baseline = result.goal, result.goal.costs(result.checking[THINK])
        said.append(
            f"On the {len(baseline):,} questions kept for the check, {result.candidate.name} scores "
            f"{points(result.difference.value)} points against always thinking (at least "
            f"{points(result.difference.low)} at {100 * goal.confidence:g}% confidence), for "
            f"{cost.value:,.0f} {UNITS[goal.cost]} (at most {cost.high:,.1f}) against {fmean(baseline):,.0f}."
        )
    if result.left_out:
        said.append(
            f"{result.left_out:,} trials were left out, because always thinking has no reply in them."
        )
    return said


def _verdict(result: Calibration, measure: str) -> str:
    goal, name = result.goal, result.candidate and result.candidate.name
    limit = f"{100 * goal.tolerance:g} points of always thinking's {measure}"
    limit = f"a mean of {goal.token_budget:,g} tokens a question" if goal.token_budget else limit
    match result.verdict:
        case "confirmed":
            return f"Chose {name}, which stays within {limit}."
        case "too little data":
            least = (3 * goal.least_to_check - 1) // 2  # with the third that is for choosing
            return (
                f"Too little data: to show that a policy stays within {limit} takes replies to at least "
                f"{least:,} questions."
            )
        case "no candidate" if goal.token_budget:
            costs = {each.name: fmean(goal.costs(its)) for each, its in measured(result.choosing).items()}
            name = min(costs, key=costs.__getitem__)
            return f"No candidate stays within {limit}: the cheapest, {name}, takes {costs[name]:,.1f}."
        case "no candidate":
            return f"No candidate that takes fewer {UNITS[goal.cost]} stays within {limit}."
        case "not recorded":
            return f"{name} looked best, but it was not recorded on all the other questions."
    if not goal.token_budget and result.difference and result.difference.low >= -goal.tolerance:
        return f"{name} looked best, but on the other questions it saved no {UNITS[goal.cost]}."
    return f"{name} looked best, but these questions cannot show that it stays within {limit}."
