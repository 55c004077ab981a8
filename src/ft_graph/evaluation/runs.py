"""A run: a folder that holds problems, settings and a recording, and can be replayed with no model."""

import asyncio
import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path
from statistics import median
from typing import Any, Self

from langchain_core.messages import HumanMessage
from pydantic import BaseModel, Field

from ft_graph.errors import InputError, explain
from ft_graph.evaluation.clock import run_virtually
from ft_graph.evaluation.grading import Grader
from ft_graph.evaluation.outcomes import Outcome, Results, Trial
from ft_graph.evaluation.playing import LACKING, Gap, Player
from ft_graph.evaluation.problems import Problem
from ft_graph.evaluation.recording import Recording
from ft_graph.evaluation.replay import Identity, RecordedModel
from ft_graph.evaluation.strategies import Strategy
from ft_graph.files import write_atomically
from ft_graph.passes import Model
from ft_graph.policy import Policy

VERSION = 1
MANIFEST, RECORDING = "run.json", "recording.jsonl"
MOST_REPEATS = 1000


class Manifest(BaseModel, frozen=True):
    """What a replay needs besides the recording."""

    version: int = VERSION
    source: str
    model: Identity
    fast_model: Identity
    policy: dict[str, Any] = Field(default_factory=dict)
    """The settings that every strategy shares."""
    repeats: int = Field(default=1, ge=1, le=MOST_REPEATS)
    examples: list[Problem] = Field(default_factory=list)
    """Few-shot shows the first of these, but never a question in its own prompt."""
    problems: list[Problem] = Field(min_length=1)

    def save(self, folder: Path) -> None:
        write_atomically(folder / MANIFEST, self.model_dump_json())

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            match document := json.loads((folder / MANIFEST).read_bytes()):
                case {"version": int(version)} if version > VERSION:
                    raise ValueError(f"its format is version {version}; upgrade ft-graph to read it")
            return cls.model_validate(document)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {folder / MANIFEST}: {explain(error)}") from error


class Run:
    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        live: tuple[Model, Model] | None = None,
        *,
        run_code: bool = False,
        concurrency: int = 64,
    ) -> None:
        """`live` is the thinking model and the fast one. Without them, nothing is added to the recording."""
        self.folder, self.manifest, self.live, self.concurrency = folder, manifest, live, concurrency
        self.policy, self.recording = Policy(**manifest.policy), Recording(folder / RECORDING)
        grader = Grader(run_code=run_code)
        grader.require(manifest.problems)
        thinker, fast = live or (None, None)
        self.player = Player(
            RecordedModel(self.recording, manifest.model, thinker),
            RecordedModel(self.recording, manifest.fast_model, fast),
            self.policy,
            manifest.examples,
            grader,
        )
        self.track: Callable[[int], Callable[[], object]] = lambda total: lambda: None
        """Told how many trials are about to run, it returns what to call after each."""

    def trials(self) -> list[Trial]:
        """Each has its own seed, also where the file asks the same question twice."""
        trials, seen = [], Counter[str]()
        for problem in self.manifest.problems:
            first = (self.policy.seed or 0) + seen[problem.question] * MOST_REPEATS
            trials += [Trial(problem, repeat, first + repeat) for repeat in range(self.manifest.repeats)]
            seen[problem.question] += 1
        return trials

    def evaluate(self, strategies: Sequence[Strategy], trials: Sequence[Trial]) -> Results:
        """Each strategy's outcome in each trial. With live models, what is lacking is recorded first."""
        done = self.track(len(trials))
        if self.live:
            rows = asyncio.run(self._record(strategies, trials, done))
            self.manifest.save(self.folder)  # only now, so that a mistyped model spoils no earlier run
        else:
            rows = run_virtually(self._replay(strategies, trials, done))
        return {strategy: [row[place] for row in rows] for place, strategy in enumerate(strategies)}

    def deployed_policy(self) -> Policy:
        """The shared settings as a policy file needs them: with the task that was measured, and no seed."""
        settings = {name: value for name, value in self.manifest.policy.items() if name != "seed"}
        tasks = sorted({settings.get("task", problem.task) for problem in self.manifest.problems})
        if len(tasks) > 1:
            raise InputError(
                f"A policy has one task, but these problems mix {' and '.join(tasks)}: give --task."
            )
        return Policy(**settings | {"task": tasks[0]})

    @property
    def seconds_per_step(self) -> float | None:
        """The thinking model's median pace while it was recorded, under the load of that run."""
        takes = (take for takes in self.recording.takes.values() for take in takes)
        paces = [
            t.seconds / t.tokens
            for t in takes
            if t.seconds and t.tokens and t.model == self.manifest.model.name
        ]
        return median(paces) if paces else None

    async def _play(self, strategies: Sequence[Strategy], trial: Trial) -> tuple[list[Outcome], list[Gap]]:
        question = HumanMessage(trial.problem.question)
        played = [await self.player.play(strategy, trial, question) for strategy in strategies]
        return [outcome for outcome, _ in played], [gap for _, gaps in played for gap in gaps]

    async def _replay(
        self, strategies: Sequence[Strategy], trials: Sequence[Trial], done: Callable[[], object]
    ) -> list[list[Outcome]]:
        rows = []
        for trial in trials:
            rows.append((await self._play(strategies, trial))[0])
            done()
        return rows

    async def _record(
        self, strategies: Sequence[Strategy], trials: Sequence[Trial], done: Callable[[], object]
    ) -> list[list[Outcome]]:
        """Replays each trial, generates what it lacked, and replays it again, until it lacks nothing new.

        So every figure comes from the recording, and a later replay gives the very same ones.
        """
        rows: list[list[Outcome]] = [[] for _ in trials]
        waiting, requests = enumerate(trials), asyncio.Semaphore(self.concurrency)

        async def fill(gap: Gap) -> None:
            async with requests:
                with suppress(*LACKING):  # it is in the recording now, and the replay reports it
                    await (gap.model.record_score if gap.is_score else gap.model.record)(gap.ask)

        def replay(trial: Trial) -> tuple[list[Outcome], list[Gap]]:
            return run_virtually(self._play(strategies, trial))

        async def work() -> None:
            for place, trial in waiting:
                tried: set[object] = set()
                while True:
                    rows[place], gaps = await asyncio.to_thread(replay, trial)
                    if not (wanted := _worth_trying(gaps, tried)):
                        break
                    await _together(map(fill, wanted))
                done()

        await _together(work() for _ in range(self.concurrency))
        return rows


def _worth_trying(gaps: list[Gap], tried: set[object]) -> list[Gap]:
    """Each gap once. Of a pass's budgets the largest goes first, since it may serve the others."""

    def budgets(gap: Gap) -> tuple[float, float]:
        thinking = gap.ask.policy.thinking_budget if gap.ask.mode == "thinking" else None
        return thinking or inf, gap.ask.policy.answer_budget or inf

    wanted: dict[object, Gap] = {}
    for gap in sorted(gaps, key=budgets, reverse=True):
        if (key := (gap.model.key(gap.ask), gap.is_score)) not in wanted and (key, budgets(gap)) not in tried:
            wanted[key] = gap
            tried.add((key, budgets(gap)))
    return list(wanted.values())


async def _together(coroutines: Iterable[Any]) -> None:
    """The first error cancels the rest, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            for coroutine in coroutines:
                group.create_task(coroutine)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
