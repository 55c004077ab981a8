"""What can be evaluated: the graph's own strategies, and the papers' baselines as changes to its passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, get_args

from ft_graph import policy as policies
from ft_graph.dialects.rewrites import with_user
from ft_graph.errors import InputError
from ft_graph.evaluation.problems import Problem
from ft_graph.passes import Message, Pass
from ft_graph.policy import Policy

OURS: tuple[str, ...] = get_args(policies.Strategy)
BASELINES = {  # and the strategy that each runs under
    "nothinking": "fast",
    "few-shot": "think",
    "vote": "think",
    "joint-thinking": "joint",
    "joint-before": "joint",
}
SHOTS = VOTES = 3  # JointThinking, section 4.1


@dataclass(frozen=True)
class Strategy:
    """A row of the report, such as `joint`, `vote` or `think:lanes=2,thinking_budget=4096`."""

    kind: str
    changes: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def of(cls, kind: str, **changes: Any) -> Self:
        if kind not in (*OURS, *BASELINES):
            raise InputError(f"There is no strategy {kind!r}. Choose from {', '.join((*OURS, *BASELINES))}.")
        if fixed := changes.keys() & {"strategy", "seed"}:
            raise InputError(f"One strategy cannot have its own {fixed.pop()}.")
        checked = Policy(**changes)
        return cls(kind, tuple((name, getattr(checked, name)) for name in sorted(changes)))

    @classmethod
    def parse(cls, text: str) -> Self:
        kind, _, settings = text.partition(":")
        changes = (setting.partition("=") for setting in settings.split(",") if setting)
        return cls.of(kind, **{name.replace("-", "_"): value for name, _, value in changes})

    @cached_property
    def name(self) -> str:
        settings = ",".join(f"{name}={value}" for name, value in self.changes)
        return f"{self.kind}:{settings}" if settings else self.kind

    def policy(self, base: Policy) -> Policy:
        return base.replace(strategy=BASELINES.get(self.kind, self.kind), **dict(self.changes))

    def rewrite(self, ask: Pass, examples: Sequence[Problem], voter: int) -> Pass:
        """The pass that this strategy runs where the graph asks for `ask`."""
        match self.kind:
            case "vote":
                return replace(ask, sample=ask.sample + voter * ask.policy.lanes)
            case "joint-thinking" if ask.mode == "nothinking" and not ask.longest:  # Table 4
                return replace(ask, mode="thinking", sample=ask.policy.lanes)
            case "joint-before" if ask.opening:  # Table 5: the candidates before the think marker
                return replace(ask, messages=with_user(ask.messages, ask.opening), opening="")
            case "few-shot":  # Table 6
                shots = [_shot(each) for each in examples if each.question != _question(ask)][:SHOTS]
                return _asking(ask, "\n\n".join([*shots, f"Problem: {_question(ask)}"]))
        return ask


THINK = Strategy("think")
REFERENCE = Strategy("reference")
"""For a log: the pass that the others are compared with. It is correct where it has an answer."""


def _question(ask: Pass) -> str:
    return ask.messages[-1]["content"]


def _asking(ask: Pass, question: str) -> Pass:
    return replace(ask, messages=[Message(role="user", content=question)])


def _shot(example: Problem) -> str:
    worked = example.solution or ""
    if example.answer and "\\boxed" not in worked:
        worked += f"\n\\boxed{{{example.answer}}}"
    return f"Problem: {example.question}\nAnswer: {worked.strip()}"
