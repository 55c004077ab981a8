"""Word problems of one to six steps, evenly mixed: what the small reasoner is taught and tested on.

python -m benchmarks.word_problems 500 --split test > problems.jsonl
"""

import argparse
import json
import random
import zlib
from dataclasses import dataclass

NAMES = ["Ada", "Ben", "Eva", "Ian", "Kim", "Leo", "Mia", "Max", "Sam", "Tom", "Amy", "Dan"]
THINGS = ["apples", "books", "coins", "cards", "eggs", "pens", "shells", "stamps", "toys", "beads"]
GAINS = ["buys {}", "finds {}", "gets {} more", "wins {}"]
LOSSES = ["loses {}", "sells {}", "gives away {}", "drops {}"]
SPLITS = ["test", "train", "train", "train", "train"]


@dataclass(frozen=True)
class WordProblem:
    question: str
    steps: list[str]
    expression: str
    answer: int


def draw(rng: random.Random, steps: int) -> WordProblem:
    name, things, total = rng.choice(NAMES), rng.choice(THINGS), rng.randint(2, 20)
    opening, expression, events, working = f"{name} has {total} {things}.", str(total), [], []
    for _ in range(steps):
        amount, roll = rng.randint(1, 9), rng.random()
        if roll < 0.1 and total <= 20:
            event, operation, after = "doubles them", "* 2", total * 2
            expression = f"({expression})" if events else expression
        elif roll < 0.55 and amount < total:
            event, operation, after = rng.choice(LOSSES).format(amount), f"- {amount}", total - amount
        else:
            event, operation, after = rng.choice(GAINS).format(amount), f"+ {amount}", total + amount
        events.append(event)
        working.append(f"{event}: {total} {operation} = {after}")
        expression, total = f"{expression} {operation}", after
    question = f"{opening} {name} {', then '.join(events)}. How many {things} does {name} have now?"
    return WordProblem(question, working, expression, total)


def word_problems(count: int, split: str = "test", seed: int = 0) -> list[WordProblem]:
    """Distinct problems. A question's hash fixes its split, so no seed leaks a test question."""
    rng = random.Random(f"{split} {seed}")
    found: dict[str, WordProblem] = {}
    while len(found) < count:
        problem = draw(rng, steps=len(found) % 6 + 1)
        if SPLITS[zlib.crc32(problem.question.encode()) % len(SPLITS)] == split:
            found[problem.question] = problem
    return list(found.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--seed", type=int, default=0)
    for problem in word_problems(**vars(parser.parse_args())):
        row = {
            "question": problem.question,
            "answer": str(problem.answer),
            "kind": f"{len(problem.steps)}-step",
        }
        print(json.dumps(row))
