"""The report as one HTML page that needs no other file and runs no script."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from ft_graph.evaluation.report import plot, wording
from ft_graph.evaluation.report.summary import Report

MOST_DISAGREEMENTS = 100
LONGEST_TEXT = 6000


def render(report: Report) -> str:
    pages = Environment(
        loader=PackageLoader("ft_graph.evaluation.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["abridged"] = abridged
    checked = next((line for line in report.lines if line.consistency), None)
    disagreements = [outcome for outcome in checked.outcomes if outcome.drafts] if checked else []
    return pages.get_template("page.html.jinja").render(
        measure=report.measure,
        manifest=report.run.manifest,
        conclusion=report.conclusion.sentences,
        usage=report.usage,
        cautions=wording.cautions(report),
        tables=[wording.summary(report), wording.check(report), wording.kinds(report)],
        plots=[laid for frame in plot.FRAMES if (laid := plot.lay_out(report, frame))],
        checked=checked,
        disagreements=disagreements,
        most=MOST_DISAGREEMENTS,
    )


def abridged(text: str) -> str:
    if (left_out := len(text) - LONGEST_TEXT) <= 0:
        return text
    half = LONGEST_TEXT // 2
    return f"{text[:half]}\n\n[{left_out:,} more characters are in the recording]\n\n{text[-half:]}"
