"""Training from an evaluation's run: a router for the unchanged model, or a log's problems for a codebook."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from ft_graph.errors import InputError
from ft_graph.evaluation.outcomes import Trial
from ft_graph.evaluation.problems import Problem, choices
from ft_graph.evaluation.replay import Identity
from ft_graph.evaluation.runs import MANIFEST, Manifest, Run
from ft_graph.evaluation.strategies import REFERENCE
from ft_graph.latent.checkpoint import Checkpoint
from ft_graph.models.loading import Name, load_model
from ft_graph.training.destination import Destination
from ft_graph.training.labels import labelled
from ft_graph.training.models import Models
from ft_graph.training.prefills import last_states
from ft_graph.training.routing import fit_with_care
from ft_graph.training.settings import Settings

logger = logging.getLogger("ft_graph")


def run_in(folder: Name, problems: Sequence[Problem], model: Name, options: dict[str, Any]) -> Run:
    """The run that `calibrate` or `eval` left in the folder, with its settings; or else a new one."""
    folder, live = Path(folder).expanduser(), load_model(model, **options)
    earlier = dict(Manifest.load(folder)) if (folder / MANIFEST).exists() else {"source": folder.name}
    identity = Identity.of(live, options=options)
    manifest = Manifest.model_validate(
        earlier | {"model": identity, "fast_model": identity, "problems": problems}
    )
    return Run(folder, manifest, (live, live))


def train_router(
    problems: Sequence[Problem],
    model: Name,
    out: Name,
    *,
    run: Name,
    settings: Settings | None = None,
    overwrite: bool = False,
    **options: Any,
) -> None:
    """Fits GainRouter on the unchanged model's prefill states, to take the place of the gate.

    Args:
        problems: A log's turns, or questions with answers, as from `read_problems`.
        model: The model, which both answers fast and thinks.
        out: The checkpoint's folder.
        run: The folder of their `calibrate` or `eval`. Only the passes that it lacks are generated.
        settings: Its seed, `trainer` and `router` are read.
        overwrite: Your permission to replace a checkpoint in `out` that came from other inputs.
        **options: Where generation runs, as for `load_model`.
    """
    settings, models = settings or Settings(), Models.of(model, None, None, None, options)
    config, source = models.describe_router(), run_in(run, problems, model, options)
    inputs = source.manifest.inputs({"router": settings.router, "seed": settings.seed})
    destination = Destination(
        Path(out).expanduser(), lambda router: inputs, lambda _: False, overwrite=overwrite
    )
    destination.check()

    # A question counts once, or its copies would vouch for one another.
    trials = {each.problem.question: each for each in reversed(source.trials())}
    pairs = labelled(source, [*trials.values()][::-1])
    if sum(pair.label is not None for pair in pairs.values()) < settings.router.least_labels:
        raise InputError(
            f"The router needs {settings.router.least_labels} different turns that can be labelled."
        )
    checkpoint = Checkpoint(config)
    features = checkpoint.features(prefill_states(source, [trials[each] for each in pairs], models, settings))
    torch.manual_seed(settings.seed)
    router = checkpoint.add_router(settings.router.width)
    fast = fit_with_care(router, features, [*pairs.values()], settings.router)
    logger.info(
        "Of %d turns, the router answers %.0f%% fast when it has not seen them.", len(pairs), 100 * fast
    )
    with TemporaryDirectory() as folder:
        checkpoint.save(folder)
        destination.publish(Path(folder))


def prefill_states(run: Run, trials: Sequence[Trial], models: Models, settings: Settings) -> Tensor:
    """[trials, 1, H], at the end of each NoThinking prompt."""
    models.base.close()
    dialect, asks = models.base.dialect.get(), (run.player.turn(each).ask("nothinking") for each in trials)
    prompts = [dialect.vocabulary.encode(dialect.prompt(ask)) for ask in asks]
    return last_states(models.weights(settings.trainer), prompts)[:, None]


def answered_by_thinking(run: Run) -> list[Problem]:
    """What a codebook can learn of a log: its lone questions, with Thinking's short answer as the gold."""
    lone = [each for each in run.trials() if len(each.problem.messages) == 1 and not each.problem.settings]
    problems: dict[str, Problem] = {}
    for outcome in run.evaluate([REFERENCE], lone)[REFERENCE]:
        if answer := outcome.answer:
            turn = outcome.trial.problem
            question = turn.messages[0]["content"]
            problem = replace(turn, question=question, answer=answer, messages=(), task="math")
            is_choice = choices.lists_options(question, answer)
            problems.setdefault(question, replace(problem, task="choice") if is_choice else problem)
    logger.info(
        "%d of the log's %d turns are lone questions with an answer.",
        len(problems),
        len(run.manifest.problems),
    )
    if not problems:
        raise InputError(
            "A codebook learns lone questions with a short answer, and the log has none. Try --router-only."
        )
    return list(problems.values())
