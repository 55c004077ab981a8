"""LC-FT and its baselines on 200 GSM8K test questions.

python -m benchmarks.savings.lcft DATA                replays the rows that the committed recording holds
python -m benchmarks.savings.lcft DATA --model NAME   trains and measures, and resumes if it is run again
"""

from contextlib import closing
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import numpy as np

from benchmarks.routing import Runs, auroc, mix, show
from benchmarks.savings import source
from benchmarks.savings.grading import is_right
from benchmarks.savings.measure import POLICY, difference, measured, on_record, play, replayed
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

TRAINING = 100  # of GSM8K's first questions
CODEBOOK = Settings.load(HERE / "lcft.toml")
LORA = CODEBOOK.model_copy(update={"codebook": False})
BASELINES = {"NoThinking": "fast", "Thinking": "think", "the default": "auto"}


def trained(base, settings, out, arguments):
    problems = read_problems(arguments.data / "gsm8k_train_2000.jsonl")[:TRAINING]
    stages, options = (
        STAGES if settings.codebook else STAGES[: STAGES.index("pairs")],
        backend_options(arguments),
    )
    base.live.close()
    train(problems, base.name, out, settings=settings, stages=stages, work=arguments.folder, **options)
    return load_model(base.name, checkpoint=out, **options)


def fast_results(base, settings, arguments, turns, how, *more):
    """Under a checkpoint, which the recording knows by its settings. It is trained only if need be."""
    name = sha256(f"{TRAINING} {settings.model_dump_json()}".encode()).hexdigest()[:12]
    can = replace(base.identity.can, codebook="math")
    identity = base.identity.model_copy(update={"codebook": name, "can": can})
    if all(results := replayed(RecordedModel(base.recording, identity), turns, how, *more)):
        return results
    if not base.live:
        return []
    with closing(trained(base, settings, arguments.folder / name, arguments)) as live:
        model = RecordedModel(base.recording, identity, live)
        return measured(model, turns, how, *more, concurrency=arguments.concurrency)


async def scored(model, turn):
    """The router's score, infinite for an outlier, and the fast answer that goes on from its prefill."""
    score = await model.score(ask(turn.messages[-1][1], "codebook", POLICY))
    return np.inf if score is None else score, await play(model, turn, "fast")


def report(rows):
    think = rows["Thinking"]
    print(f"| {len(think.right)} questions | Accuracy, % | Against Thinking, points | Tokens | Times fewer |")
    print("|---|--:|--:|--:|--:|")
    for name, (right, tokens) in rows.items():
        against = "" if name == "Thinking" else difference(right, think.right)
        print(
            f"| {name} | {show(wilson(right.sum(), len(right)))} | {against} | {show(mean(tokens), 1, 0)} "
            f"| {think.tokens.sum() / tokens.sum():.2f} |"
        )


def main():
    parser = source.parser(__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/lcft"), help="for the checkpoints")
    arguments = parser.parse_args()
    base, kinds = source.model(arguments), read_turns(arguments.data)
    turns = [each for each in kinds["word problems"] + kinds["more word problems"] if len(each.messages) == 1]
    if not base.live:
        turns = turns[: on_record(replayed(base, turns, play, each) for each in BASELINES.values())]

    def runs(played):
        graded = [(is_right(turn, each.reply), each.tokens) for turn, each in zip(turns, played, strict=True)]
        return Runs(*np.array(graded, dtype=float).T)

    rows = {
        name: runs(measured(base, turns, play, strategy, concurrency=arguments.concurrency))
        for name, strategy in BASELINES.items()
    }
    routed = fast_results(base, CODEBOOK, arguments, turns, scored)
    if alone := fast_results(base, LORA, arguments, turns, play, "fast"):
        rows["LoRA alone"] = runs(alone)
    if routed:
        scores, answers = zip(*routed, strict=True)
        rows["the codebook"], scores = runs(answers), np.array(scores)
        for slow in ("Thinking", "the default"):
            rows[f"with its router, escalating to {slow}"] = mix(
                rows["the codebook"], rows[slow], scores >= 0
            )
        print(f"The router escalates {(scores >= 0).sum()}, of which {np.isinf(scores).sum()} are outliers.")
        print("Its AUROC is", show(auroc(rows["the codebook"], rows["Thinking"], scores), 1, 2))
    if routed and alone:
        print(
            "The codebook less LoRA alone:", difference(rows["the codebook"].right, rows["LoRA alone"].right)
        )
    report(rows)


if __name__ == "__main__":
    main()
