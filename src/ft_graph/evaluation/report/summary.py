"""The report as data, from which the terminal's tables, the JSON and the page are all made."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic_core import to_json

from ft_graph.evaluation.calibration import Calibration, Goal
from ft_graph.evaluation.intervals import Estimate
from ft_graph.evaluation.metrics import Consistency, Performance, consistency, performance
from ft_graph.evaluation.outcomes import Outcome, Results
from ft_graph.evaluation.report.advice import Conclusion
from ft_graph.evaluation.report.usage import Usage
from ft_graph.evaluation.runs import Run
from ft_graph.evaluation.strategies import THINK, Strategy

VERSION = 2


@dataclass(frozen=True)
class Line:
    """One strategy's figures."""

    strategy: Strategy
    outcomes: Sequence[Outcome]
    performance: Performance | None
    consistency: Consistency | None
    failed: Counter[str]
    """How many trials had a request fail, by its error."""
    not_recorded: Counter[str]

    @property
    def incomparable(self) -> int:
        return sum(each.incomparable for each in self.outcomes)


def measure_of(run: Run) -> str:
    """A log has no gold, so what is measured on one is never called accuracy."""
    return "agreement" if run.is_log else "accuracy"


def lines_of(results: Results) -> list[Line]:
    return [
        Line(
            strategy,
            outcomes,
            performance(outcomes, None if strategy == THINK else results.get(THINK)),
            consistency(outcomes) if strategy.kind.startswith("joint") else None,
            Counter(outcome.error for outcome in outcomes if outcome.error),
            Counter(outcome.not_recorded for outcome in outcomes if outcome.not_recorded),
        )
        for strategy, outcomes in results.items()
        if outcomes
    ]


@dataclass(frozen=True)
class Report:
    run: Run
    lines: list[Line]
    seconds_per_step: float | None
    conclusion: Conclusion
    usage: Usage | None
    goal: Goal | None
    """Of a calibration, whose candidates the lines then are."""

    @classmethod
    def of(
        cls, run: Run, results: Results, conclusion: Conclusion, usage: Usage | None, goal: Goal | None = None
    ) -> Self:
        return cls(run, lines_of(results), run.seconds_per_step, conclusion, usage, goal)

    @property
    def measure(self) -> str:
        return measure_of(self.run)

    @property
    def questions(self) -> int:
        return len({outcome.trial.problem.question for line in self.lines[:1] for outcome in line.outcomes})

    def document(self, *, outcomes: bool = True) -> dict[str, Any]:
        manifest = self.run.manifest
        return {
            "version": VERSION,
            "source": manifest.source,
            "model": manifest.model.name,
            "fast_model": manifest.fast_model.name,
            "policy": manifest.policy,
            "questions": self.questions,
            **({"unscored": self.run.unscored} if self.run.is_log else {}),
            "repeats": manifest.repeats,
            "seconds_per_step": self.seconds_per_step,
            "strategies": {
                line.strategy.name: {
                    "performance": plain(line.performance, accuracy=self.measure),
                    **({"incomparable": line.incomparable} if self.run.is_log else {}),
                    "consistency": plain(line.consistency),
                    "failed": line.failed,
                    "not_recorded": line.not_recorded,
                    **({"outcomes": [_outcome(each) for each in line.outcomes]} if outcomes else {}),
                }
                for line in self.lines
            },
        }


def evaluation_document(report: Report) -> dict[str, Any]:
    sentences, chosen = report.conclusion
    return {"conclusion": sentences[0], "chosen": chosen and chosen.name} | report.document()


def calibration_document(candidates: Report, result: Calibration) -> dict[str, Any]:
    return {
        "version": VERSION,
        "goal": result.goal,
        "verdict": result.verdict,
        "chosen": result.chosen and result.chosen.name,
        "candidate": result.candidate and result.candidate.name,
        "difference": result.difference and result.difference._asdict(),
        "cost": result.cost and result.cost._asdict(),
        "left_out": result.left_out,
        "chosen_on": candidates.document(outcomes=False),
        "checked_on": replace(candidates, lines=lines_of(result.checking)).document(outcomes=False),
    }


def as_json(document: dict[str, Any]) -> str:
    return to_json(document, indent=1).decode() + "\n"


def plain(figures: Performance | Consistency | None, **renamed: str) -> dict[str, Any] | None:
    """With an interval's parts named, where JSON would make it a bare list."""
    if not figures:
        return None
    return {
        renamed.get(name, name): each._asdict() if isinstance(each, Estimate) else each
        for name, each in vars(figures).items()
    }


def _outcome(outcome: Outcome) -> dict[str, Any]:
    problem = outcome.trial.problem
    known = ("correct", "answer", "tokens", "reasoning_tokens", "steps", "path", "cut_off")
    renamed = {"correct": "agrees"} if problem.messages else {}
    return {
        "id": problem.id,
        "kind": problem.kind,
        "repeat": outcome.trial.repeat,
        "expected": problem.answer,
        **{
            renamed.get(name, name): None if outcome.not_recorded else getattr(outcome, name)
            for name in known
        },
        "verdict": outcome.first_stage and outcome.first_stage.verdict,
        "router_score": outcome.router_score,
        "error": outcome.error,
        "not_recorded": outcome.not_recorded,
    }
