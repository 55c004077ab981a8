"""A run: a folder that holds problems, settings and a recording, and can be replayed with no model."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from math import inf
from pathlib import Path
from statistics import median
from typing import Any, Self

from pydantic import BaseModel, Field

from ft_graph._support.files import read_versioned, write_atomically
from ft_graph._support.hub import fetch
from ft_graph.errors import InputError
from ft_graph.evaluation.clock import run_virtually
from ft_graph.evaluation.grading import Grader
from ft_graph.evaluation.inputs import Inputs, file_of
from ft_graph.evaluation.outcomes import Outcome, Results, Trial
from ft_graph.evaluation.problems import Problem
from ft_graph.evaluation.recording import Recording
from ft_graph.evaluation.replay import Identity, RecordedModel
from ft_graph.evaluation.replay.playing import LACKING, Gap, Player
from ft_graph.evaluation.strategies import REFERENCE, Strategy
from ft_graph.latent.config import CONFIG_FILE
from ft_graph.passes import Model
from ft_graph.policy import Policy

VERSION = 2
MANIFEST, RECORDING = "run.json", "recording.jsonl"
MOST_REPEATS = 1000

logger = logging.getLogger("ft_graph")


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
        return read_versioned(folder / MANIFEST, cls, VERSION)

    def inputs(self, more: Mapping[str, object] | None = None) -> Inputs:
        """What its results come from. A checkpoint, problems and repeats can be added to a run."""
        policy = Policy(**self.policy).replace(seed=self.policy.get("seed") or 0)
        settings: dict[str, object] = {"model": self.model.weights or self.model.name}
        if self.fast_model.codebook:
            settings["checkpoint"] = self.fast_model.codebook
        if self.fast_model.weights != self.model.weights:
            settings["fast model"] = self.fast_model.weights
        settings["policy (its budgets, sampling or seed)"] = policy.model_dump(
            exclude={"task"}, exclude_defaults=True
        )
        problems = [
            (each.question, (each.answer, self.policy.get("task", each.task))) for each in self.problems
        ]
        return Inputs.of({**settings, **(more or {})}, problems, self.repeats)


class Run:
    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        live: tuple[Model, Model] | None = None,
        *,
        run_code: bool = False,
        concurrency: int = 64,
        checkpoint: str | None = None,
        overwrite: bool = False,
    ) -> None:
        """`live` is the thinking model and the fast one. Without them, nothing is added to the recording.

        `checkpoint` is where the fast one's is, and `overwrite` the user's permission to replace results
        that came from other inputs.
        """
        self.folder, self.manifest, self.live, self.concurrency = folder, manifest, live, concurrency
        self.policy, self.recording = Policy(**manifest.policy), Recording(folder / RECORDING)
        # A run whose every request failed, as at a mistyped address, left nothing to lose.
        failed = bool(live and self.recording.failures and not self.recording.takes)
        self.checkpoint, self.overwrite = checkpoint, overwrite or failed
        if live:
            self._check_manifest()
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
        self.unscored = Counter[str]()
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

    @cached_property
    def is_log(self) -> bool:
        """Whether replies are scored by their agreement with Thinking, for want of gold."""
        return any(problem.messages for problem in self.manifest.problems)

    def scorable(self, trials: Sequence[Trial]) -> list[Trial]:
        """Of a log, those whose reference has an answer to compare. The others are counted in `unscored`."""
        if not self.is_log:
            return list(trials)
        outcomes = self.evaluate([REFERENCE], trials)[REFERENCE]
        self.unscored = Counter(
            "failed" if not each.path else "ran out of budget" if each.cut_off else "has no answer to compare"
            for each in outcomes
            if not each.correct
        )
        if not (kept := [each.trial for each in outcomes if each.correct]):
            cause = next((why for each in outcomes if (why := each.error or each.not_recorded)), None)
            raise InputError(
                f"No turn of the log can be scored: {cause or 'Thinking came to no answer in any'}"
            )
        return kept

    def evaluate(self, strategies: Sequence[Strategy], trials: Sequence[Trial]) -> Results:
        """Each strategy's outcome in each trial. With live models, what is lacking is recorded first."""
        if self.is_log and any(each.kind == "few-shot" for each in strategies):
            raise InputError("few-shot needs worked answers to show, and a log has none.")
        done = self.track(len(trials))
        if self.live:
            rows = asyncio.run(self._record(strategies, trials, done))
            self._check_manifest()  # another run may have ended here since this one began
            self.manifest.save(self.folder)  # only now, so that a mistyped model claims no folder
            if self.training:
                self.training.save_beside(self.folder / CONFIG_FILE)
        else:
            rows = run_virtually(self._replay(strategies, trials, done))
        return {strategy: [row[place] for row in rows] for place, strategy in enumerate(strategies)}

    def check_may_write(
        self, result: Path, more: Mapping[str, object] | None = None, was: Mapping[str, object] | None = None
    ) -> None:
        """Refuses to replace a result of other inputs. `more` is what it depends on besides the manifest.

        One with no inputs beside it is taken to come from its folder's manifest and `was`.
        """
        if result.exists() and not self.overwrite:
            earlier = Inputs.beside(result)
            if not earlier and (result.parent / MANIFEST).exists():
                earlier = Manifest.load(result.parent).inputs(was)
            self.manifest.inputs(more).check_extends(earlier, result)

    @cached_property
    def training(self) -> Inputs | None:
        """What the checkpoint was trained on. The run keeps a copy, since a replay has no checkpoint."""
        folder = fetch(self.checkpoint, [file_of(Path(CONFIG_FILE)).name]) if self.checkpoint else self.folder
        found = Inputs.beside(folder / CONFIG_FILE)
        return found if found and found.checkpoint == self.manifest.fast_model.codebook else None

    def trained_questions(self) -> set[str]:
        """Those that the checkpoint has seen, and on which it does better than it will in use."""
        if self.manifest.fast_model.codebook and not self.training:
            logger.warning(
                "The checkpoint does not say what it was trained on, so make sure that these are other "
                "questions. Running its `ft-graph train` command again adds the record."
            )
        questions = (problem.question for problem in self.manifest.problems)
        return self.training.among(questions) if self.training else set()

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

    def _check_manifest(self) -> None:
        if (path := self.folder / MANIFEST).exists() and not self.overwrite:
            self.manifest.inputs().check_extends(Manifest.load(self.folder).inputs(), path)

    async def _play(self, strategies: Sequence[Strategy], trial: Trial) -> tuple[list[Outcome], list[Gap]]:
        played = [await self.player.play(strategy, trial) for strategy in strategies]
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
        return thinking or inf, gap.ask.answer_budget or inf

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
