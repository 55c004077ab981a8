"""`train`: from problems with answers to a checkpoint that the graph can serve."""

import logging
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from statistics import mode
from typing import Any

from langchain_core.language_models import BaseChatModel

from ft_graph.errors import InputError
from ft_graph.evaluation.grading import Grader
from ft_graph.evaluation.problems import Problem
from ft_graph.latent.checkpoint import Checkpoint
from ft_graph.loading import Name
from ft_graph.passes import Model
from ft_graph.training import STAGES, Stage
from ft_graph.training.models import Models
from ft_graph.training.settings import Settings
from ft_graph.training.stages import Run
from ft_graph.training.workspace import Workspace

logger = logging.getLogger("ft_graph")


def train(
    problems: Sequence[Problem],
    model: Name,
    out: Name,
    *,
    thinking_model: Name | Model | None = None,
    teacher: Name | Model | BaseChatModel | None = None,
    settings: Settings | None = None,
    stages: Collection[Stage] = STAGES,
    work: Name | None = None,
    run_code: bool = False,
    **options: Any,
) -> None:
    """Trains a codebook, its LoRA and a router, doing only the work that has not been done before.

    Args:
        problems: Questions with answers, as from `read_problems`.
        model: The fast model, which the checkpoint is trained on.
        out: The checkpoint's folder.
        thinking_model: What the router escalates to. By default, `model`.
        teacher: What writes the hints. By default, the thinking model.
        settings: By default, the paper's recipe for the problems' task.
        stages: The stages to run. Those before them must have been run.
        work: The folder of intermediate results, which runs can share. By default, `out`/work.
        run_code: Your permission to run model-written code, which grading code needs.
        **options: Where generation runs, as for `load_model`.
    """
    if not stages or not set(stages) <= set(STAGES):
        raise InputError(f"The stages are {', '.join(STAGES)}.")
    if len({problem.task == "code" for problem in problems}) != 1:
        raise InputError("Give at least one problem, and train on code and on other questions separately.")
    task, grader = mode(problem.task for problem in problems), Grader(run_code=run_code)
    grader.require(problems)
    settings = settings or Settings.recipe(task)
    taught, held_out = split(problems, settings.router.held_out)

    models = Models.of(model, settings.hints.student, thinking_model, teacher, options)
    workspace = Workspace(Path(work or Path(out, "work")).expanduser(), stages)
    last = max(map(STAGES.index, stages))

    def reaches(stage: Stage) -> bool:
        return STAGES.index(stage) <= last

    def publish(checkpoint: Path) -> None:
        if workspace.processes.is_main_process:
            Checkpoint.load(checkpoint).save(Path(out).expanduser())
            logger.info("The checkpoint is in %s.", out)

    with workspace.locked():
        run = Run(task, settings, models, grader, workspace)
        run.check_lengths(taught)
        hints = run.hints(taught)
        if not reaches("alignment"):
            return
        aligned = run.alignment(taught, hints)
        if not reaches("finetuning"):
            return
        tuned = run.finetuning(aligned, taught, hints)
        if not reaches("pairs"):
            publish(tuned)
            return
        pairs = run.pairs(tuned, held_out)
        if reaches("router"):
            publish(run.router(tuned, held_out, pairs))


def split(problems: Sequence[Problem], share: float) -> tuple[list[Problem], list[Problem]]:
    """The codebook's problems and the router's. A question's text decides its side, and it counts once."""
    distinct = {problem.question: problem for problem in problems}
    sides: tuple[list[Problem], list[Problem]] = [], []
    for question in sorted(distinct):
        sides[zlib.crc32(f"held out: {question}".encode()) < share * 2**32].append(distinct[question])
    if not sides[0]:
        raise InputError("Every problem was held out for the router. Give more, or lower router.held_out.")
    return sides
