"""LC-FT and its baselines on 200 GSM8K test questions.

python -m benchmarks.savings.lcft DATA --model NAME   trains and measures, and resumes if it is run again

Without --model it replays the committed recording, which holds the baselines on 50 of the questions alone.
"""

import asyncio
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import numpy as np

from benchmarks.routing import Runs, auroc, mix, show
from benchmarks.savings import source
from benchmarks.savings.grading import is_right
from benchmarks.savings.measure import POLICY, difference, play, record, recorded
from benchmarks.savings.turns import HERE, read_turns
from ft_graph import load_model
from ft_graph._support.defaults import STAGES
from ft_graph.cli.options import backend_options
from ft_graph.evaluation.intervals import mean, wilson
from ft_graph.evaluation.problems import read_problems
from ft_graph.evaluation.replay import RecordedModel
from ft_graph.training.hints import ask
from ft_graph.training.pipeline import train
from ft_graph.training.settings import Settings

TRAINING = 180  # of GSM8K's first questions
CODEBOOK = Settings.load(HERE / "lcft.toml")
LORA = CODEBOOK.model_copy(update={"codebook": False})
BASELINES = {"NoThinking": "fast", "Thinking": "think", "the default": "auto"}


def trained(base, settings, arguments):
    """The model under a checkpoint, which the recording knows by its settings."""
    name, live = sha256(f"{TRAINING} {settings.model_dump_json()}".encode()).hexdigest()[:12], None
    if base.live:
        problems = read_problems(arguments.data / "gsm8k_train_2000.jsonl")[:TRAINING]
        stages = STAGES if settings.codebook else STAGES[: STAGES.index("pairs")]
        out, options = arguments.folder / name, backend_options(arguments)
        base.live.close()
        train(problems, base.name, out, settings=settings, stages=stages, work=arguments.folder, **options)
        live = load_model(base.name, checkpoint=out, **options)
    can = replace(base.identity.can, codebook="math")
    return RecordedModel(
        base.recording, base.identity.model_copy(update={"codebook": name, "can": can}), live
    )


async def scored(model, turn):
    """The router's score, infinite for an outlier, and the fast answer that goes on from its prefill."""
    score = await model.score(ask(turn.messages[-1][1], "codebook", POLICY))
    return np.inf if score is None else score, await play(model, turn, "fast")


def main():
    parser = source.parser(__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/lcft"), help="for the checkpoints")
    arguments = parser.parse_args()
    base, kinds = source.model(arguments), read_turns(arguments.data)
    turns = [each for each in kinds["word problems"] + kinds["more word problems"] if len(each.messages) == 1]

    def results(model, how, *more):
        if model.live:
            asyncio.run(record(model, [(how, turn, *more) for turn in turns], arguments.concurrency))
        return recorded(model, turns, how, *more)

    def runs(played):
        graded = [(is_right(turn, each.reply), each.tokens) for turn, each in zip(turns, played, strict=True)]
        return Runs(*np.array(graded, dtype=float).T)

    rows = {name: runs(results(base, play, strategy)) for name, strategy in BASELINES.items()}
    scores, answers = zip(*results(trained(base, CODEBOOK, arguments), scored), strict=True)
    rows["LoRA alone"] = runs(results(trained(base, LORA, arguments), play, "fast"))
    rows["the codebook"], scores = runs(answers), np.array(scores)
    for slow in ("Thinking", "the default"):
        rows[f"with its router, escalating to {slow}"] = mix(rows["the codebook"], rows[slow], scores >= 0)

    think = rows["Thinking"]
    print(f"| {len(turns)} questions | Accuracy, % | Against Thinking, points | Tokens | Times fewer |")
    print("|---|--:|--:|--:|--:|")
    for name, (right, tokens) in rows.items():
        against = "" if name == "Thinking" else difference(right, think.right)
        print(
            f"| {name} | {show(wilson(right.sum(), len(right)))} | {against} | {show(mean(tokens), 1, 0)} "
            f"| {think.tokens.sum() / tokens.sum():.2f} |"
        )
    print("The codebook less LoRA alone:", difference(rows["the codebook"].right, rows["LoRA alone"].right))
    print(f"The router escalates {(scores >= 0).sum()}, of which {np.isinf(scores).sum()} are outliers.")
    print("Its AUROC is", show(auroc(rows["the codebook"], think, scores), 1, 2))


if __name__ == "__main__":
    main()
