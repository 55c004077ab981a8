"""Plays one trial of one strategy over a recording."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from langchain_core.messages import HumanMessage, convert_to_messages

from ft_graph.answers import Checker
from ft_graph.errors import BackendError, PromptTooLongError
from ft_graph.evaluation.clock import steps_since
from ft_graph.evaluation.grading import Grader
from ft_graph.evaluation.outcomes import FirstStage, Outcome, Trial
from ft_graph.evaluation.problems import Problem
from ft_graph.evaluation.replay import NotRecordedError, RecordedModel
from ft_graph.evaluation.replay.reference import Reference
from ft_graph.evaluation.replay.walk import silent_turn, walk
from ft_graph.evaluation.strategies import REFERENCE, THINK, VOTES, Strategy
from ft_graph.events import Branch
from ft_graph.nodes.branch import ran_out
from ft_graph.nodes.respond import PATHS
from ft_graph.nodes.turn import Setup, Turn
from ft_graph.passes import Capabilities, Draft, Listener, Pass
from ft_graph.policy import Policy

LACKING = (NotRecordedError, BackendError, PromptTooLongError)
_BRANCHES: tuple[Branch, ...] = (*PATHS, "nothinking")


class Gap(NamedTuple):
    """A pass or a router's score that the recording could not give."""

    model: RecordedModel
    ask: Pass
    error: Exception
    is_score: bool = False


@dataclass(slots=True)
class _StandIn:
    """The model that the graph sees. It notes every gap, also one that a node gets over."""

    model: RecordedModel
    rewrite: Callable[[Pass], Pass]
    gaps: list[Gap]
    name: str
    can: Capabilities

    async def capabilities(self) -> Capabilities:
        return self.can

    async def generate(self, ask: Pass, listen: Listener) -> Draft:
        ask = self.rewrite(ask)
        try:
            return await self.model.generate(ask, listen)
        except LACKING as error:
            self.gaps.append(Gap(self.model, ask, error))
            raise

    async def score(self, ask: Pass) -> float | None:
        try:
            return await self.model.score(ask)
        except LACKING as error:
            self.gaps.append(Gap(self.model, ask, error, is_score=True))
            raise


@dataclass
class Player:
    model: RecordedModel
    fast_model: RecordedModel
    policy: Policy
    examples: Sequence[Problem]
    grade: Grader
    _policies: dict[tuple[str, str, int], Policy] = field(default_factory=dict)

    async def play(self, strategy: Strategy, trial: Trial) -> tuple[Outcome, list[Gap]]:
        """It must run on the virtual clock."""
        start, gaps = asyncio.get_running_loop().time(), list[Gap]()
        if strategy == REFERENCE:
            states = []
        elif strategy.kind == "vote":
            states = await asyncio.gather(*(self._walk(strategy, trial, gaps, n) for n in range(VOTES)))
        else:
            states = [await self._walk(strategy, trial, gaps)]

        outcome = Outcome(trial, steps=steps_since(start))
        for result in (state[name] for state in states for name in _BRANCHES if state.get(name)):
            outcome.tokens += result["tokens"]
            outcome.reasoning_tokens += result["reasoning_tokens"]
        with suppress(*LACKING):
            if strategy == REFERENCE:
                await self._refer(outcome, gaps)
            else:
                await self._grade(outcome, strategy, states, gaps)
        for gap in gaps:
            if isinstance(gap.error, NotRecordedError):
                outcome.not_recorded = str(gap.error)
            else:
                outcome.error = str(gap.error)
        return outcome, gaps

    def turn(
        self, trial: Trial, strategy: Strategy = THINK, gaps: list[Gap] | None = None, voter: int = 0
    ) -> Turn:
        rewrite = partial(strategy.rewrite, examples=self.examples, voter=voter)

        def stand_in(model: RecordedModel, can: Capabilities) -> _StandIn:
            return _StandIn(model, rewrite, [] if gaps is None else gaps, model.name, can)

        model = fast = stand_in(self.model, replace(self.model.identity.can, codebook=None))
        if strategy.kind != "nothinking":
            fast = stand_in(self.fast_model, self.fast_model.identity.can)
        problem = trial.problem
        history = (
            convert_to_messages(problem.messages) if problem.messages else [HumanMessage(problem.question)]
        )
        return silent_turn(
            Setup(model, fast, self._policy(strategy, trial).replace(**problem.settings)), history
        )

    async def _walk(
        self, strategy: Strategy, trial: Trial, gaps: list[Gap], voter: int = 0
    ) -> dict[str, Any]:
        """The graph's last state. If it came to a reply, `adopted` names the branch."""
        state: dict[str, Any] = {}
        with suppress(*LACKING):
            await walk(self.turn(trial, strategy, gaps, voter), state)
            state["adopted"] = next(name for name in PATHS if state[name])
        return state

    async def _refer(self, outcome: Outcome, gaps: list[Gap]) -> None:
        reference = await Reference.of(self.turn(outcome.trial, gaps=gaps))
        outcome.answer = reference.answer
        outcome.correct = outcome.answer is not None
        outcome.tokens, outcome.reasoning_tokens = reference.spent
        outcome.path, outcome.cut_off = "thinking", ran_out(reference.draft)

    async def _grade(
        self, outcome: Outcome, strategy: Strategy, states: Sequence[dict[str, Any]], gaps: list[Gap]
    ) -> None:
        trial = outcome.trial
        self._judge_first_stage(outcome, states[0])
        if all("adopted" in state for state in states):
            draft = majority(
                [state[state["adopted"]]["draft"] for state in states], self._policy(strategy, trial)
            )
            if trial.problem.messages:
                reference = await Reference.of(self.turn(trial, gaps=gaps))
                verdict, outcome.answer = await reference.verdict(draft)
                outcome.correct, outcome.incomparable = verdict == "agree", verdict == "incomparable"
            else:
                outcome.correct, outcome.answer, _ = self.grade(trial.problem, draft["text"])
            outcome.path, outcome.cut_off = PATHS[states[0]["adopted"]], ran_out(draft)

    def _judge_first_stage(self, outcome: Outcome, state: dict[str, Any]) -> None:
        outcome.router_score = state["plan"]["router_score"] if "plan" in state else None
        is_joint = (
            state.get("thinking") and state["plan"]["route"] == "joint" and not outcome.trial.problem.messages
        )
        if not (is_joint and (check := state["check"]) and check["verdict"] != "unchecked"):
            return
        drafts = {name: state[name]["draft"] for name in _BRANCHES if state[name]}
        thinking, other = (
            self.grade(outcome.trial.problem, drafts[name]["text"]) for name in ("thinking", "nothinking")
        )
        outcome.first_stage = FirstStage(
            thinking.correct, other.correct, check["verdict"], tuple(check["answers"])
        )
        if check["verdict"] == "disagree":
            outcome.drafts = drafts

    def _policy(self, strategy: Strategy, trial: Trial) -> Policy:
        if (key := (strategy.name, trial.problem.task, trial.seed)) not in self._policies:
            settings = {"task": trial.problem.task} | self.policy.settings | {"seed": trial.seed}
            self._policies[key] = strategy.policy(Policy.model_validate(settings))
        return self._policies[key]


def majority(drafts: list[Draft], policy: Policy) -> Draft:
    """The first of the responses that most others agree with. One without an answer has no vote."""
    if len(drafts) == 1:
        return drafts[0]
    checker = Checker(policy.task)
    return max(
        drafts, key=lambda draft: sum(checker.compare(draft, other).verdict == "agree" for other in drafts)
    )
