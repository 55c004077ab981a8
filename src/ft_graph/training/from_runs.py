"""Training from an evaluation's run: a router for the unchanged model, or a log's problems for a codebook."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from ft_graph.errors import InputError
from ft_graph.evaluation.outcomes import Outcome, Trial
from ft_graph.evaluation.problems import Problem, choices
from ft_graph.evaluation.replay import Identity
from ft_graph.evaluation.runs import MANIFEST, Manifest, Run
from ft_graph.evaluation.strategies import REFERENCE, THINK, Strategy
from ft_graph.latent.checkpoint import Checkpoint
from ft_graph.models.loading import Name, load_model
from ft_graph.training.destination import Destination
from ft_graph.training.examples import Example
from ft_graph.training.models import Models
from ft_graph.training.routing import Pair, fit_with_care, read_features
from ft_graph.training.settings import Settings

FAST = Strategy("fast")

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
    trials = list({each.problem.question: each for each in reversed(source.trials())}.values())[::-1]
    pairs = labelled(source, trials)
    if sum(pair.label is not None for pair in pairs.values()) < settings.router.least_labels:
        raise InputError(
            f"The router needs {settings.router.least_labels} different turns that can be labelled."
        )
    models.base.close()

    dialect, latent = models.base.dialect.get(), models.latent(Checkpoint(config), settings.trainer)
    asks = (source.player.turn(trials[place]).ask("nothinking") for place in pairs)
    prompts = [Example(dialect.vocabulary.encode(dialect.prompt(ask)), ()) for ask in asks]
    features = read_features(latent, prompts, settings.trainer.batch_size)
    torch.manual_seed(settings.seed)
    fast = fit_with_care(
        latent.checkpoint.add_router(settings.router.width), features, [*pairs.values()], settings.router
    )
    logger.info(
        "Of %d turns, the router answers %.0f%% fast when it has not seen them.", len(pairs), 100 * fast
    )
    with TemporaryDirectory() as folder:
        latent.checkpoint.save(folder)
        destination.publish(Path(folder))


def labelled(run: Run, trials: Sequence[Trial]) -> dict[int, Pair]:
    """By place. Where a log's turn has no answer to compare, such as small talk, the gate's word stands."""
    slow = REFERENCE if run.is_log else THINK
    thought = {place: each for place, each in enumerate(run.evaluate([slow], trials)[slow]) if each.path}
    compared = [place for place, each in thought.items() if each.correct or not run.is_log]
    fast = run.evaluate([FAST], [trials[place] for place in compared])[FAST]
    pairs = {
        place: Pair(ours.correct, ours.tokens, thought[place].correct, thought[place].tokens)
        for place, ours in zip(compared, fast, strict=True)
        if ours.path
    }

    async def by_the_gate(outcome: Outcome) -> Pair:
        score = await run.player.fast_model.record_score(run.player.turn(outcome.trial).ask("nothinking"))
        answer = max(outcome.tokens - outcome.reasoning_tokens, 1)
        return Pair(not outcome.cut_off and score is not None and score < 0, answer, True, outcome.tokens)

    async def the_rest() -> dict[int, Pair]:
        return {place: await by_the_gate(thought[place]) for place in sorted(thought.keys() - set(compared))}

    return pairs | asyncio.run(the_rest())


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
