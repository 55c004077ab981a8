"""`train`: from problems with answers to a checkpoint that the graph can serve."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from pathlib import Path
from statistics import mode
from typing import Any, cast

from langchain_core.language_models import BaseChatModel

from ft_graph._support.defaults import STAGES, Stage
from ft_graph.errors import InputError
from ft_graph.evaluation.grading import Grader
from ft_graph.evaluation.problems import Problem
from ft_graph.latent.config import CheckpointConfig, CodebookTask
from ft_graph.models.loading import Name
from ft_graph.passes import Model
from ft_graph.training.destination import Destination, inputs_of
from ft_graph.training.models import Models
from ft_graph.training.settings import Settings
from ft_graph.training.splitting import split
from ft_graph.training.stages import Run
from ft_graph.training.workspace import Workspace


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
    overwrite: bool = False,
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
        overwrite: Your permission to replace a checkpoint in `out` that came from other inputs.
        **options: Where generation runs, as for `load_model`.
    """
    if not stages or not set(stages) <= set(STAGES):
        raise InputError(f"The stages are {', '.join(STAGES)}.")
    if len({problem.task == "code" for problem in problems}) != 1:
        raise InputError("Give at least one problem, and train on code and on other questions separately.")
    if any(problem.messages for problem in problems):
        raise InputError(
            "A log has no answers. Pass it through `answered_by_thinking`, or use `train_router`."
        )
    task, grader = cast(CodebookTask, mode(problem.task for problem in problems)), Grader(run_code=run_code)
    grader.require(problems)
    settings = settings or Settings.recipe(task)
    taught, held_out = split(problems, settings.router.held_out)

    models = Models.of(model, settings.hints.student, thinking_model, teacher, options)
    workspace = Workspace(Path(work or Path(out, "work")).expanduser(), stages)
    last = max(stages, key=STAGES.index)

    def is_ours(held: CheckpointConfig) -> bool:
        """Whether the work that is already done leads from these inputs to that checkpoint."""
        idle = copy(run)
        idle.workspace = Workspace(workspace.folder, stages=())
        with suppress(InputError):
            made = _run_to("router" if held.router_width else "finetuning", idle, taught, held_out)
            return bool(made and CheckpointConfig.load(made) == held)
        return False

    inputs = partial(inputs_of, problems, models, settings)
    destination = Destination(Path(out).expanduser(), inputs, is_ours, overwrite=overwrite)
    with workspace.locked():
        run = Run(task, settings, models, grader, workspace)
        run.check_lengths(taught)
        if last in ("finetuning", "router"):
            destination.check()
        if (checkpoint := _run_to(last, run, taught, held_out)) and workspace.processes.is_main_process:
            destination.publish(checkpoint)


def _run_to(last: Stage, run: Run, taught: Sequence[Problem], held_out: Sequence[Problem]) -> Path | None:
    """The checkpoint, if the last stage is one that ends in a checkpoint."""
    hints = run.hints(taught)
    if last == "hints":
        return None
    aligned = run.alignment(taught, hints)
    if last == "alignment":
        return None
    tuned = run.finetuning(aligned, taught, hints)
    if last == "finetuning":
        return tuned
    pairs = run.pairs(tuned, held_out)
    return run.router(tuned, held_out, pairs) if last == "router" else None
