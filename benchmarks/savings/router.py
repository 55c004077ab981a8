"""A router that was trained on a log, against the default's gate, on the default's test turns.

python -m benchmarks.savings.router DATA                replays the committed recording, with no model
python -m benchmarks.savings.router DATA --model NAME   trains and measures, and resumes if it is run again

The graded turns are made a log with no gold. Five routers each learn from four fifths of it, and are tried on
the fifth that they lack.
"""

from itertools import accumulate, pairwise, starmap
from statistics import fmean
from typing import NamedTuple
from unittest.mock import patch

import torch

from benchmarks.savings import source
from benchmarks.savings.grading import is_right
from benchmarks.savings.logs import logged
from benchmarks.savings.measure import difference, measured, play
from benchmarks.savings.turns import KINDS, read_turns
from ft_graph.cli.options import backend_options
from ft_graph.evaluation.recording import Score
from ft_graph.evaluation.strategies import Strategy
from ft_graph.latent.checkpoint import Checkpoint
from ft_graph.latent.config import read_score
from ft_graph.training import labels
from ft_graph.training.from_runs import prefill_states
from ft_graph.training.models import Models
from ft_graph.training.routing import fit_with_care
from ft_graph.training.settings import Settings

GRADED, FOLDS = KINDS[1:], 5


class Verdict(NamedTuple):
    """A router that has read its one turn."""

    margin: float

    async def score(self, ask):
        return self.margin


def key(model, turn):
    return f"{model.identity.weights} router {turn.id}"


def label(run, trials):
    """`think`'s recorded passes stand as the references, so a second sample takes another seed."""
    with patch.object(labels, "THINK", Strategy("think", (("seed", 1),))):
        return labels.labelled(run, trials)


def record_scores(model, turns, arguments):
    """What `train_router` does, with each turn labelled and read once for all the routers."""
    models, settings = Models.of(model.name, None, None, None, backend_options(arguments)), Settings()
    with logged(model, turns, reference=0) as run:
        trials = run.trials()
        by_question = label(run, trials)
        states = prefill_states(run, trials, models, settings)
    pairs, config = [by_question[each.problem.question] for each in trials], models.describe_router()

    def scores(fold):
        torch.manual_seed(settings.seed)
        checkpoint, seen = Checkpoint(config), [row for row in range(len(turns)) if row % FOLDS != fold]
        features, router = checkpoint.features(states[seen]), checkpoint.add_router(settings.router.width)
        fit_with_care(router, features, [pairs[row] for row in seen], settings.router)
        for turn, score in zip(turns[fold::FOLDS], checkpoint.score(states[fold::FOLDS]), strict=True):
            yield Score(key=key(model, turn), score=read_score(score.item()))

    model.recording.add(*(score for fold in range(FOLDS) for score in scores(fold)))


def cell(played, right):
    """Right replies / mean tokens / turns that were answered fast."""
    fast = sum(each.details["reason"] == "easy" for each in played)
    return f"{sum(right)} / {fmean(each.tokens for each in played):,.0f} / {fast}"


def main():
    arguments = source.parser(__doc__).parse_args()
    model, kinds = source.model(arguments), read_turns(arguments.data)
    turns, scores = [turn for kind in GRADED for turn in kinds[kind]], model.recording.scores
    if model.live and key(model, turns[0]) not in scores:
        record_scores(model, turns, arguments)

    async def gated(player, turn):
        return await play(player, turn, "auto")

    async def routed(player, turn):
        """The gate judges what the router leaves to it."""
        margin = scores[key(model, turn)].score
        return await play(player, turn, "auto", None if margin is None else Verdict(margin))

    print(f"| Routed by | {' | '.join(GRADED)} | all | Against the gate, points |\n|---|{'--:|' * 5}")
    right, ends = {}, accumulate((len(kinds[kind]) for kind in GRADED), initial=0)
    columns = [*starmap(slice, pairwise(ends)), slice(None)]
    for name, how in {"the gate": gated, "the router": routed}.items():
        played = measured(model, turns, how, concurrency=arguments.concurrency)
        right[how] = [is_right(turn, each.reply) for turn, each in zip(turns, played, strict=True)]
        cells = [cell(played[some], right[how][some]) for some in columns]
        against = difference(right[routed], right[gated]) if how is routed else ""
        print(f"| {name} | {' | '.join(cells)} | {against} |")
    print(f"The router leaves {sum(scores[key(model, turn)].score is None for turn in turns)} to the gate.")


if __name__ == "__main__":
    main()
