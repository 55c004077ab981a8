"""What one strategy made of one question."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ft_graph.evaluation.problems import Problem
from ft_graph.evaluation.strategies import Strategy
from ft_graph.events import Branch
from ft_graph.passes import Draft


class Trial(NamedTuple):
    """One asking of a problem. Strategies share a trial's samples, and no two trials share any."""

    problem: Problem
    repeat: int = 0
    seed: int = 0


class FirstStage(NamedTuple):
    """Thinking and the response that checks it: a cell of JointThinking's Table 7."""

    thinking_correct: bool
    other_correct: bool
    verdict: str
    answers: tuple[str | None, ...] = ()


@dataclass(slots=True)
class Outcome:
    trial: Trial
    correct: bool = False
    """For a log: whether it agrees with the reference."""
    incomparable: bool = False
    answer: str | None = None
    tokens: int = 0
    """Every token that was sampled, on discarded drafts and aborted lanes too."""
    reasoning_tokens: int = 0
    steps: int = 0
    """Latency: the tokens that had to be decoded one after another."""
    path: str | None = None
    """None if there was no reply."""
    cut_off: bool = False
    router_score: float | None = None
    first_stage: FirstStage | None = None
    error: str | None = None
    """A request failed. There may still be a reply, if it was only the check that failed."""
    not_recorded: str | None = None
    """What the replay lacked. Nothing is then known of the reply."""
    drafts: Mapping[Branch, Draft] = field(default_factory=dict)
    """Kept only where the first stage disagreed, for the report to show."""


Results = Mapping[Strategy, Sequence[Outcome]]
"""Every strategy has the same trials, in the same order."""
