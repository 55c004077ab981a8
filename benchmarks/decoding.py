"""Times the graph beside the same branches written by hand with `model.generate`.

python -m benchmarks.decoding [--model NAME] [--prompt-tokens 2000]
"""

import argparse
import random

from benchmarks.timing import Question, one_by_one, padded_batch, report, through_graph
from benchmarks.word_problems import word_problems
from ft_graph import load_model
from ft_graph.backends.embedded.weights import load_weights


def main(name: str, prompt_tokens: int | None, cases: list[str]) -> None:
    model, rng = load_model(name), random.Random(0)
    texts = [problem.question for problem in word_problems(16)]
    if prompt_tokens:  # each its own, so that no question shares another's prefix
        vocabulary = model.dialect.get().vocabulary
        fillers = (" ".join(each.question for each in word_problems(99, seed=seed)) for seed in range(16))
        texts = [vocabulary.decode(vocabulary.encode(filler)[:prompt_tokens]) for filler in fillers]
    work = {
        "one": ("1 question, branches of 200 tokens", [Question(texts[5], 200, 200)], one_by_one),
        "many": (
            "16 questions, branches of 64 tokens",
            [Question(text, 64, 64) for text in texts],
            one_by_one,
        ),
        "mixed": (
            "16 questions, branches of 50 to 500 tokens",
            [Question(text, rng.randint(50, 500), rng.randint(50, 500)) for text in texts],
            padded_batch,
        ),
    }

    # Each side runs with the other's threads gone: two pools on the same cores slow both.
    warm_up, prefill = [Question("Hello", 16, 16)], not prompt_tokens
    through_graph(model, warm_up)
    ours = {case: through_graph(model, work[case][1], prefill=prefill) for case in cases}
    model.close()
    reference = load_weights(name)
    one_by_one(reference, model, warm_up)
    for case in cases:
        title, questions, by_hand = work[case]
        report(title, ours[case], **{by_hand.__name__: by_hand(reference, model, questions, prefill=prefill)})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", dest="name", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--prompt-tokens", type=int, help="use prompts this long, and time decoding alone")
    parser.add_argument(
        "--cases", nargs="+", choices=["one", "many", "mixed"], default=["one", "many", "mixed"]
    )
    main(**vars(parser.parse_args()))
