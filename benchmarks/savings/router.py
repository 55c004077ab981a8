"""A router that was trained on a log, against the default's gate, on the default's test turns.

python -m benchmarks.savings.router DATA                replays the committed recording, with no model
python -m benchmarks.savings.router DATA --model NAME   trains and measures, and resumes if it is run again

The log has no gold. One router learns from other turns alone. Five more also learn from four fifths of the
graded test turns, and each is tried on the fifth that it lacks.
"""

import asyncio
from statistics import fmean
from typing import NamedTuple
from unittest.mock import patch

import torch

from benchmarks.savings import source
from benchmarks.savings.grading import is_right
from benchmarks.savings.logs import logged
from benchmarks.savings.measure import difference, play, record, recorded
from benchmarks.savings.turns import KINDS, read_turns
from ft_graph.cli.options import backend_options
from ft_graph.evaluation.recording import Score
from ft_graph.evaluation.strategies import Strategy
from ft_graph.latent.checkpoint import Checkpoint
from ft_graph.latent.config import NO_SCORE
from ft_graph.training import labels
from ft_graph.training.from_runs import prefill_states
from ft_graph.training.models import Models
from ft_graph.training.routing import fit_with_care
from ft_graph.training.settings import Settings

ALONE, CROSSED = "other turns", "other turns and folds"
FOLDS = 5


class Verdict(NamedTuple):
    """A router that has read its one turn."""

    margin: float

    async def score(self, ask):
        return self.margin


def key(model, lessons, turn):
    return f"{model.identity.weights} {lessons} {turn.id}"


def label(run, trials):
    """`think`'s recorded passes stand as the references, so a second sample takes another seed."""
    with patch.object(labels, "THINK", Strategy("think", (("seed", 1),))):
        return labels.labelled(run, trials)


def record_scores(model, others, tests, arguments):
    """What `train_router` does, with each turn labelled and read once for all six routers."""
    turns, settings = others + tests, Settings()
    models = Models.of(model.name, None, None, None, backend_options(arguments))
    with logged(model, turns, reference=0) as run:
        trials = dict(zip((turn.id for turn in turns), run.trials(), strict=True))
        pairs = label(run, [trials[turn.id] for turn in others + [each for each in tests if each.gold]])
        states = dict(zip(trials, prefill_states(run, [*trials.values()], models, settings), strict=True))
    pairs = {
        name: pairs[trial.problem.question]
        for name, trial in trials.items()
        if trial.problem.question in pairs
    }
    config = models.describe_router()

    def scores(lessons, seen, unseen):
        torch.manual_seed(settings.seed)
        checkpoint, seen = Checkpoint(config), [turn.id for turn in seen if turn.id in pairs]
        features = checkpoint.features(torch.stack([states[each] for each in seen]))
        router = checkpoint.add_router(settings.router.width)
        fit_with_care(router, features, [pairs[each] for each in seen], settings.router)
        for turn in unseen:
            score = checkpoint.score(states[turn.id][None]).item()
            yield Score(key=key(model, lessons, turn), score=None if score == NO_SCORE else score)

    found = list(scores(ALONE, others, tests))
    for fold in (tests[start::FOLDS] for start in range(FOLDS)):
        found += scores(CROSSED, others + [each for each in tests if each not in fold], fold)
    model.recording.add(*found)


def spent(played):
    """Mean tokens, and how many turns were answered fast."""
    fast = sum(each.details["reason"] == "easy" for each in played)
    return f"{fmean(each.tokens for each in played):,.0f} ({fast})"


def main():
    arguments = source.parser(__doc__).parse_args()
    model, kinds = source.model(arguments), read_turns(arguments.data)
    others = kinds["more word problems"] + kinds["more chat and tools"]
    tests, scores = [turn for kind in KINDS for turn in kinds[kind]], model.recording.scores
    if model.live and key(model, CROSSED, tests[-1]) not in scores:
        record_scores(model, others, tests, arguments)

    async def routed(player, turn, lessons):
        """The gate judges what the router leaves to it."""
        margin = scores[key(model, lessons, turn)].score if lessons else None
        return await play(player, turn, "auto", None if margin is None else Verdict(margin))

    print(f"| Router | {' | '.join(KINDS)} | all | Right | Against the gate, points |\n|---|{'--:|' * 7}")
    right = {}
    for lessons in (None, ALONE, CROSSED):
        if model.live:
            asyncio.run(record(model, [(routed, turn, lessons) for turn in tests], arguments.concurrency))
        played = dict(zip((turn.id for turn in tests), recorded(model, tests, routed, lessons), strict=True))
        right[lessons] = [is_right(turn, played[turn.id].reply) for turn in tests if turn.gold]
        cells = [spent([played[turn.id] for turn in kinds[kind]]) for kind in KINDS]
        cells += [spent([*played.values()]), str(sum(right[lessons]))]
        against = difference(right[lessons], right[None]) if lessons else ""
        print(f"| {lessons or 'the gate'} | {' | '.join(cells)} | {against} |")


if __name__ == "__main__":
    main()
