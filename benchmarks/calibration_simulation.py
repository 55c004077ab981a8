"""How often calibration breaks its promise, and how often it finds a saving, where the truth is known.

python -m benchmarks.calibration_simulation
"""

import argparse
import random
from dataclasses import dataclass

from ft_graph.evaluation.calibration import Goal, calibrate
from ft_graph.evaluation.outcomes import Outcome, Trial
from ft_graph.evaluation.problems import Problem
from ft_graph.evaluation.strategies import THINK, Strategy

ACCURACY = 0.8  # of always thinking
GOAL = Goal()
PLANTED = 500


@dataclass(frozen=True)
class World:
    name: str
    losses: dict[int, float]
    """The true accuracy that each candidate loses, by its tokens. Always thinking takes 1,000."""
    disagreement: float = 0.1
    """How often just one of a candidate and always thinking is right. At 0.32 they are independent."""
    questions: int = 1000
    repeats: int = 1


JUST_OUTSIDE = dict.fromkeys(range(100, 1000, 100), GOAL.tolerance + 0.001)
DECOYS = {100: 0.1, 200: 0.06, 350: 0.04, PLANTED: 0.0, 1500: -0.02}
WORLDS = [
    World("nine just outside", JUST_OUTSIDE),
    World("nine just outside", JUST_OUTSIDE, questions=300),
    World("nine just outside", JUST_OUTSIDE, questions=300, repeats=4),
    World("nine just outside", JUST_OUTSIDE, disagreement=0.032, questions=300),
    World("nine just outside", JUST_OUTSIDE, disagreement=0.32),
    World("planted among decoys", DECOYS),
    World("planted among decoys", DECOYS, questions=300),
    World("planted among decoys", DECOYS, questions=3000),
    World("planted among decoys", DECOYS, disagreement=0.32),
    World("planted among decoys", DECOYS, disagreement=0.32, repeats=4),
]


def chosen_tokens(world: World, rng: random.Random, goal: Goal = GOAL) -> int | None:
    """One calibration on fresh questions. None if it keeps always thinking."""
    tokens_of = {Strategy.of("think", thinking_budget=tokens): tokens for tokens in world.losses}
    problems = [Problem("", f"question {rng.random()}", "") for _ in range(world.questions)]
    trials = [Trial(problem, repeat) for problem in problems for repeat in range(world.repeats)]

    def outcome(strategy: Strategy, trial: Trial, baseline: bool) -> Outcome:
        if strategy == THINK:
            return Outcome(trial, baseline, tokens=1000, path="thinking")
        loss = world.losses[tokens_of[strategy]]
        lost, won = (world.disagreement + loss) / 2, (world.disagreement - loss) / 2
        flipped = rng.random() < (lost / ACCURACY if baseline else won / (1 - ACCURACY))
        return Outcome(trial, baseline != flipped, tokens=tokens_of[strategy], path="thinking")

    def evaluate(strategies, part):
        baselines = [(trial, rng.random() < ACCURACY) for trial in part]
        return {strategy: [outcome(strategy, *each) for each in baselines] for strategy in strategies}

    return tokens_of.get(calibrate(evaluate, trials, lambda _: list(tokens_of), goal).chosen)


def simulate(world: World, runs: int, goal: Goal = GOAL) -> tuple[int, int]:
    """How many runs choose a policy outside the tolerance, and how many the planted one."""
    rng = random.Random(repr(world))
    chosen = [tokens for _ in range(runs) if (tokens := chosen_tokens(world, rng, goal))]
    broken = sum(world.losses[tokens] > goal.tolerance for tokens in chosen)
    return broken, sum(tokens == PLANTED and not world.losses[tokens] for tokens in chosen)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    print("| candidates | questions | repeats | disagreement | promise broken | planted policy found |")
    print("|---|--:|--:|--:|--:|--:|")
    for world in WORLDS:
        broken, found = simulate(world, runs)
        cells = (
            world.name,
            f"{world.questions:,}",
            world.repeats,
            f"{world.disagreement:.0%}",
            f"{broken} of {runs}",
        )
        print(
            "",
            *cells,
            f"{found} of {runs}" if world.losses is DECOYS else "",
            sep=" | ",
            end=" |\n",
            flush=True,
        )
