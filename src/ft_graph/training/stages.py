"""The five stages. Each names what its result depends on, and makes it only if the workspace lacks it."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from pydantic import TypeAdapter, ValidationError
from safetensors.torch import load_file, save

from ft_graph._support.files import write_atomically
from ft_graph._support.hub import ModelFiles
from ft_graph.errors import InputError, explain
from ft_graph.evaluation.grading import Grader
from ft_graph.evaluation.problems import Problem
from ft_graph.evaluation.replay import Identity, RecordedModel
from ft_graph.latent.checkpoint import Checkpoint
from ft_graph.latent.config import CONFIG_FILE, CheckpointConfig, CodebookTask
from ft_graph.latent.model import LatentModel
from ft_graph.passes import Mode
from ft_graph.policy import Policy
from ft_graph.training.alignment import Alignment, fit_to_model, hint_targets
from ft_graph.training.finetuning import Finetuning
from ft_graph.training.hints import Hint, HintWriter, ask
from ft_graph.training.lessons import Lessons
from ft_graph.training.models import Models, recorded
from ft_graph.training.progress import for_each
from ft_graph.training.routing import Pair, fit_router, read_features
from ft_graph.training.settings import Settings
from ft_graph.training.trainer import Trainer
from ft_graph.training.workspace import Workspace

logger = logging.getLogger("ft_graph")

Hints = dict[str, Hint]  # by question
HINTS, PAIRS = TypeAdapter(Hints), TypeAdapter(list[Pair])


class Run:
    def __init__(
        self, task: CodebookTask, settings: Settings, models: Models, grade: Grader, workspace: Workspace
    ) -> None:
        self.settings, self.models, self.grade, self.workspace = settings, models, grade, workspace
        budgets = settings.generation.model_dump(exclude={"concurrency"})
        self.policy = Policy(task=task, seed=settings.seed, **budgets)
        self.config = models.describe(task, settings)  # so that what cannot be trained is refused at once
        self.lessons = Lessons(models.base.dialect.get(), self.policy, self.config.slot_ids)
        self.for_each = partial(for_each, concurrency=settings.generation.concurrency)
        deciding = settings.trainer.model_dump(include={"batch_size", "accumulation", "precision"})
        self.training_inputs = Identity.of(models.base), deciding, settings.seed

    def check_lengths(self, problems: Sequence[Problem]) -> None:
        """Refuses a problem that cannot be learnt within the context window, before any work is done."""
        window = ModelFiles.find(self.models.base.name).read("config.json")["max_position_embeddings"]
        for problem in problems:
            example = self.lessons.solved(problem, None, write_hint=False) or self.lessons.slotted(problem)
            if (length := example.length) > window:
                raise InputError(
                    f"Problem {problem.id}: The prompt and any solution take {length:,} tokens, and the "
                    f"model's context window is {window:,}."
                )

    def hints(self, problems: Sequence[Problem]) -> Hints:
        settings, teacher, student = self.settings.hints, self.models.teacher, self.models.student
        if not (problems := [each for each in problems if self._learns_from_hint(each)]):
            return {}

        def make(path: Path) -> None:
            recording = self.workspace.recording
            with recorded(teacher, recording) as teaching, recorded(student, recording) as learning:
                writer = HintWriter(teaching, learning, self.grade, self.policy, settings)
                written = zip(problems, self.for_each(problems, writer.write, "Hints"), strict=True)
            write_atomically(
                path, HINTS.dump_json({each.question: hint for each, hint in written if hint}, indent=1)
            )

        policy = self.policy.model_dump(include={"task", "seed", "answer_budget"})
        inputs = (
            problems,
            Identity.of(teacher),
            Identity.of(student),
            policy,
            settings.attempts,
            settings.budget,
        )
        hints = read(HINTS, self.workspace.result("hints", "hints.json", inputs, make))
        logger.info("%d of %d problems have a verified hint.", len(hints), len(problems))
        return hints

    def alignment(self, problems: Sequence[Problem], hints: Hints) -> Path:
        settings, config = self.settings.alignment, self.config.model_copy(update={"lora": None})
        hinted = [each for each in problems if each.question in hints and self.settings.aligns]
        with_hints = [self.lessons.hinted(each, hints[each.question]) for each in hinted]
        with_slots = [self.lessons.slotted(each) for each in hinted]
        first_prompt = self.lessons.slotted(problems[0]).prefix
        if self.settings.aligns and not hints:
            logger.warning("No hint was verified, so the codebook is not aligned. Try a stronger teacher.")

        def make(path: Path) -> None:
            torch.manual_seed(self.settings.seed)
            latent = self.models.latent(Checkpoint(config), self.settings.trainer)
            if codebook := latent.checkpoint.codebook:
                fit_to_model(codebook, latent, first_prompt)
            if codebook and hinted:

                def read_hints(path: Path) -> None:
                    targets = hint_targets(latent, with_hints, self.settings.trainer.batch_size)
                    write_atomically(path, save({"targets": targets}))

                inputs = self.training_inputs, config.layer, with_hints
                targets = load_file(
                    self.workspace.result("alignment", "targets.safetensors", inputs, read_hints)
                )
                rates = [(list(codebook.parameters()), settings.rate)]
                objective = Alignment(latent, targets["targets"])
                self._trainer("Alignment", path).fit(objective, rates, with_slots, settings.epochs)
            self._save(latent, path)

        inputs = self.training_inputs, config, settings, first_prompt, with_hints, with_slots
        return self.workspace.result("alignment", CONFIG_FILE, inputs, make, parallel=True).parent

    def finetuning(self, aligned: Path, problems: Sequence[Problem], hints: Hints) -> Path:
        settings = self.settings.finetuning
        solved = partial(self.lessons.solved, write_hint=settings.write_hints)
        examples = [example for each in problems if (example := solved(each, hints.get(each.question)))]
        if not examples:
            raise InputError(
                "No problem has a solution or a verified hint. Add solutions, or a better teacher."
            )
        logger.info("%d of %d problems have a solution to learn.", len(examples), len(problems))

        def make(path: Path) -> None:
            checkpoint = Checkpoint.load(aligned)
            checkpoint.config = self.config
            torch.manual_seed(self.settings.seed)
            objective = Finetuning(self.models.latent(checkpoint, self.settings.trainer))
            self._trainer("Fine-tuning", path).fit(
                objective, objective.rates(settings), examples, settings.epochs
            )
            self._save(objective.latent, path)

        inputs = self.training_inputs, CheckpointConfig.load(aligned), self.config, settings, examples
        return self.workspace.result("finetuning", CONFIG_FILE, inputs, make, parallel=True).parent

    def pairs(self, tuned: Path, problems: Sequence[Problem]) -> list[Pair]:
        async def attempt(model: RecordedModel, mode: Mode, problem: Problem) -> tuple[bool, int]:
            take = await model.record(ask(problem.question, mode, self.policy))
            return (await asyncio.to_thread(self.grade, problem, take.text)).correct, take.tokens

        def make(path: Path) -> None:
            with recorded(self.models.fast(tuned), self.workspace.recording, tuned) as model:
                fast = self.for_each(problems, partial(attempt, model, "codebook"), "Fast runs")
            with recorded(self.models.thinker, self.workspace.recording) as model:
                slow = self.for_each(problems, partial(attempt, model, "thinking"), "Slow runs")
            pairs = [Pair(*ours, *theirs) for ours, theirs in zip(fast, slow, strict=True)]
            write_atomically(path, PAIRS.dump_json(pairs))

        inputs = CheckpointConfig.load(tuned), problems, Identity.of(self.models.thinker), self.policy
        pairs = read(PAIRS, self.workspace.result("pairs", "pairs.json", inputs, make))
        fast, slow = sum(pair.fast_right for pair in pairs), sum(pair.slow_right for pair in pairs)
        logger.info(
            "Of %d held-out problems, the fast path solves %d and Thinking %d.", len(pairs), fast, slow
        )
        return pairs

    def router(self, tuned: Path, problems: Sequence[Problem], pairs: Sequence[Pair]) -> Path:
        settings, labels = self.settings.router, sum(pair.label is not None for pair in pairs)
        if labels < settings.least_labels:
            logger.warning(
                "The router needs %d held-out problems that either path solves, and there are %d. "
                "The checkpoint has no router, so it always escalates. Train on more problems.",
                settings.least_labels,
                labels,
            )
            return tuned

        def make(path: Path) -> None:
            latent = self.models.latent(Checkpoint.load(tuned), self.settings.trainer)
            prompts = [self.lessons.slotted(each) for each in problems]
            features = read_features(latent, prompts, self.settings.trainer.batch_size)
            torch.manual_seed(self.settings.seed)
            fit_router(latent.checkpoint.add_router(settings.width), features, pairs, settings)
            self._save(latent, path)

        inputs = self.training_inputs, CheckpointConfig.load(tuned), problems, pairs, settings
        return self.workspace.result("router", CONFIG_FILE, inputs, make).parent

    def _learns_from_hint(self, problem: Problem) -> bool:
        return self.settings.aligns or self.settings.finetuning.write_hints or not problem.solution

    def _trainer(self, name: str, path: Path) -> Trainer:
        state = path.with_name(f"unfinished-on-{self.workspace.processes.num_processes}.safetensors")
        return Trainer(name, self.settings.trainer, self.settings.seed, state)

    def _save(self, latent: LatentModel, path: Path) -> None:
        if self.workspace.processes.is_main_process:
            latent.trained().save(path.parent)
            for state in path.parent.glob("unfinished-*"):
                state.unlink()


def read[T](adapter: TypeAdapter[T], path: Path) -> T:
    try:
        return adapter.validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"{path} is damaged. Delete it to have it made again: {explain(error)}") from error
