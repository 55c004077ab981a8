"""Whether a policy that was calibrated on agreement keeps its promise on true accuracy.

python -m benchmarks.savings.agreement DATA                replays SmolLM3-3B on GSM8K, with no model
python -m benchmarks.savings.agreement DATA --model NAME   measures a model, and resumes if it is run again

The turns stand for all of a team's traffic. Logs are drawn from them, and each is calibrated with the gold
hidden. What it chooses is then graded on all the turns. With --generated COUNT they are the small reasoner's
word problems, and `calibrate`'s own candidates are tried.
"""

import random
from collections import Counter
from dataclasses import replace
from functools import cache
from statistics import fmean, quantiles

from benchmarks.savings import source
from benchmarks.savings.grading import is_right
from benchmarks.savings.logs import logged
from benchmarks.savings.measure import play, recorded
from benchmarks.savings.turns import Turn, read_turns
from benchmarks.word_problems import word_problems
from ft_graph.evaluation.calibration import Goal, calibrate
from ft_graph.evaluation.strategies import THINK, Strategy
from ft_graph.evaluation.sweeps import calibrated_by_default

LOGS, TURNS = 100, 1000
TOLERANCES = (0.03, 0.05, 0.1)
AUTO = Strategy("auto")
CUT = [Strategy.of("think", thinking_budget=each) for each in (60, 70, 80)]  # these lose about a tolerance
SHORT = {"thinking_budget": 256, "answer_budget": 64}


def shifted(run):
    """The default, answering ever more of the turns fast. These need no pass that is not on record."""
    scores = [each.router_score for each in run.evaluate([AUTO], run.trials())[AUTO]]
    shifts = (round(cut, 2) for cut in quantiles(scores, n=10) if cut > 0)
    return [AUTO, *(Strategy.of("auto", router_shift=each) for each in shifts), Strategy("fast")]


def chosen(results, scorable, goal, rng):
    """What `calibrate` makes of a log that is drawn from the trials, with replacement."""
    places = {str(number): place for number, place in enumerate(rng.choices(range(len(scorable)), k=TURNS))}
    log = [
        scorable[place]._replace(problem=replace(scorable[place].problem, id=name, question=name))
        for name, place in places.items()
    ]

    def evaluate(strategies, trials):
        return {
            strategy: [replace(results[strategy][places[each.problem.id]], trial=each) for each in trials]
            for strategy in strategies
        }

    return calibrate(evaluate, log, lambda _: [*results], goal).chosen


def main():
    parser = source.parser(__doc__)
    parser.add_argument("--generated", type=int, metavar="COUNT")
    arguments = parser.parse_args()
    model, settings = source.model(arguments), SHORT if arguments.generated else {}
    turns = [
        Turn(str(number), [("user", each.question)], str(each.answer))
        for number, each in enumerate(word_problems(arguments.generated or 0, "test"))
    ] or read_turns(arguments.data)["word problems"]

    with logged(model, turns, reference=2 if arguments.generated else 1, **settings) as run:
        scorable = run.scorable(run.trials())
        candidates = [*calibrated_by_default(run, scorable), *CUT] if arguments.generated else shifted(run)
        results = run.evaluate([THINK, *candidates], run.trials())
    kept = [place for place, trial in enumerate(run.trials()) if trial in scorable]
    results = {strategy: [outcomes[place] for place in kept] for strategy, outcomes in results.items()}

    @cache
    def truth(strategy):
        async def ask(model, turn):
            return await play(model, turn, strategy.kind, **settings | dict(strategy.changes))

        played = recorded(model, turns, ask)
        right = (is_right(turn, each.reply) for turn, each in zip(turns, played, strict=True))
        return 100 * fmean(right), fmean(each.tokens for each in played)

    print(f"{len(scorable)} of {len(turns)} turns can be scored. {dict(run.unscored)}")
    print("| Tolerance | Chosen most | Mean tokens saved | Worst true loss | Logs that broke the promise |")
    print("|--:|---|--:|--:|--:|")
    (accuracy, tokens), seen = truth(THINK), {THINK}
    for tolerance in TOLERANCES:
        goal, rng = Goal(tolerance=tolerance), random.Random(0)
        choices = [chosen(results, scorable, goal, rng) for _ in range(LOGS)]
        losses = [accuracy - truth(each)[0] for each in choices]
        usual, times = Counter(choices).most_common(1)[0]
        saved = 1 - fmean(truth(each)[1] for each in choices) / tokens
        broken = f"{sum(each > 100 * tolerance for each in losses)} of {LOGS}"
        print(
            f"| {100 * tolerance:g} | `{usual.name}` ({times}) | {saved:.0%} | {max(losses):.1f} | {broken} |"
        )
        seen |= {*choices}
    for strategy in (each for each in results if each in seen or not each.changes):
        agreement = 100 * fmean(each.correct for each in results[strategy])
        print(f"{strategy.name}: agreement {agreement:.1f}, accuracy {truth(strategy)[0]:.1f}")


if __name__ == "__main__":
    main()
