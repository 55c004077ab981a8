"""Trains LC-FT and its baselines on the small reasoner, and compares them on unseen word problems.

python -m benchmarks.codebook
"""

import argparse
import asyncio
import logging
from pathlib import Path

import numpy as np

from benchmarks.routing import Runs, report_router, show
from benchmarks.small_reasoner import FIXTURE
from benchmarks.word_problems import WordProblem, word_problems
from benchmarks.word_teacher import WordTeacher
from ft_graph import Policy
from ft_graph.evaluation.grading import Grader
from ft_graph.evaluation.intervals import paired
from ft_graph.evaluation.problems import Problem, read_problems
from ft_graph.evaluation.recording import Recording
from ft_graph.evaluation.replay import RecordedModel
from ft_graph.loading import load_model
from ft_graph.training import STAGES
from ft_graph.training.hints import ask
from ft_graph.training.pipeline import train
from ft_graph.training.progress import for_each
from ft_graph.training.settings import Settings

HERE = Path(__file__).parent
SETTINGS = Settings.load(HERE / "codebook.toml")
POLICY = Policy(task="math", seed=0, **SETTINGS.generation.model_dump(exclude={"concurrency"}))
VARIANTS = {
    "portable": {},
    "paper": {"variant": "paper"},
    "lora": {"codebook": False},
}
TRAINING, VALIDATION, TEST = 1500, 240, 500


def concise(problem: WordProblem) -> str:
    """The working as one chain, such as 12+3=15-4=\\boxed{11}."""
    sums = [step.partition(": ")[2].split() for step in problem.steps]
    chain = sums[0][0] + "".join("".join(each[1:]) for each in sums)
    return f"{chain.rpartition('=')[0]}=\\boxed{{{problem.answer}}}"


def problems_of(count: int, split: str, seed: int, solved: bool = False) -> list[Problem]:
    return [
        Problem(
            str(number),
            each.question,
            str(each.answer),
            solution=concise(each) if solved else None,
            kind=f"{len(each.steps)}-step",
        )
        for number, each in enumerate(word_problems(count, split, seed), start=1)
    ]


class Bench:
    """Runs the small reasoner through a recording, so that a second run generates nothing."""

    def __init__(self, checkpoints: Path, recording: Path) -> None:
        self.folder, self.recording, self.grade = checkpoints, Recording(recording), Grader()

    def model(self, variant: str | None) -> RecordedModel:
        checkpoint = self.folder / variant if variant else None
        return RecordedModel.around(load_model(FIXTURE, checkpoint=checkpoint), self.recording, checkpoint)

    def answers(self, problems: list[Problem], mode: str, variant: str | None = None) -> Runs:
        model = self.model(variant)

        async def answer(problem: Problem) -> tuple[bool, int]:
            if variant and model.live.checkpoint.router_width:  # the answer then reuses its prefill
                await model.record_score(ask(problem.question, mode, POLICY))
            take = await model.record(ask(problem.question, mode, POLICY))
            return (await asyncio.to_thread(self.grade, problem, take.text)).correct, take.tokens

        return Runs(*np.array(for_each(problems, answer, variant or mode, 64), dtype=float).T)

    def scores(self, problems: list[Problem], variant: str) -> np.ndarray:
        """Infinite for an outlier, which escalates at any threshold."""
        model = self.model(variant)
        scores = for_each(
            problems, lambda each: model.record_score(ask(each.question, "codebook", POLICY)), "scores", 64
        )
        return np.array([np.inf if score is None else score for score in scores])

    def routed(self, problems: list[Problem], variant: str) -> tuple[Runs, Runs, np.ndarray]:
        fast, slow = self.answers(problems, "codebook", variant), self.answers(problems, "thinking")
        return fast, slow, self.scores(problems, variant)


def main(
    folder: Path, solutions: str, variants: list[str], foreign: list[str], plot: Path | None, validate: bool
) -> None:
    pool = problems_of(TRAINING + VALIDATION, "train", seed=1, solved=solutions == "concise")
    bench = Bench(folder / solutions, folder / "test.jsonl")
    validation = pool[TRAINING:]
    test = validation if validate else problems_of(TEST, "test", seed=0)
    for name in variants:
        settings = SETTINGS.model_copy(update=VARIANTS[name])
        options = {"teacher": WordTeacher(), "settings": settings, "work": folder / "work"}
        train(
            pool[:TRAINING],
            FIXTURE,
            bench.folder / name,
            stages=STAGES if name == "portable" else STAGES[:3],
            **options,
        )

    results = {mode: bench.answers(test, mode) for mode in ("nothinking", "thinking")}
    results |= {name: bench.answers(test, "codebook", name) for name in variants}
    kinds = np.array([problem.kind for problem in test])
    for name, runs in results.items():
        print(
            f"{name}: {runs}; by steps",
            *(f"{runs.right[kinds == kind].mean():.0%}" for kind in np.unique(kinds)),
        )
    for name, other in (
        ("portable", "lora"),
        ("paper", "lora"),
        ("portable", "paper"),
        ("portable", "nothinking"),
    ):
        if {name, other} <= set(results):
            print(f"{name} less {other}: {show(paired(results[name].right, results[other].right))} points")

    report_router(bench.routed(test, "portable"), bench.routed(validation, "portable"), plot)

    chat = [Problem("", line, "") for line in (HERE / "chat.txt").read_text().splitlines()]
    for name, questions in {
        "chat": chat,
        **{path: read_problems(path, limit=300) for path in foreign},
    }.items():
        scores = bench.scores(questions, "portable")
        print(
            f"{name}: of {len(scores)}, {(scores >= 0).sum()} escalate, {np.isinf(scores).sum()} as outliers"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/codebook"))
    parser.add_argument(
        "--solutions", choices=["none", "concise"], default="none", help="in the training file"
    )
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument(
        "--foreign", nargs="*", default=[], metavar="FILE", help="problems that should escalate"
    )
    parser.add_argument("--plot", type=Path, metavar="PNG")
    parser.add_argument(
        "--validate", action="store_true", help="leave the test problems alone, to try settings"
    )
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ft_graph").setLevel(logging.INFO)
    main(**vars(parser.parse_args()))
