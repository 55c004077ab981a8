"""Runs the GPU tests, then times the graph on random weights in Qwen3-4B's shape.

python -m benchmarks.gpu          on a CUDA GPU with 80 GB
python -m benchmarks.gpu --tiny   the same code anywhere, on a toy shape; its figures mean nothing
"""

import argparse
import asyncio
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast, Qwen3Config

from benchmarks.overhead import router_cost
from benchmarks.timing import Question, one_by_one, padded_batch, report, through_graph
from ft_graph import load_model
from ft_graph.backends.embedded.weights import choose_device, load_weights
from tests.latent.random_checkpoint import random_checkpoint
from tests.scripted import REASONER
from tests.tiny import SHAPE

QWEN3_4B = {
    "vocab_size": 151936,
    "hidden_size": 2560,
    "intermediate_size": 9728,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "tie_word_embeddings": True,
}


def save_random_model(folder: Path, shape: dict) -> None:
    """Under a tokenizer of numbered words, so that a prompt's length in tokens is its count of words."""
    words = ["?", "<|im_start|>", "<|im_end|>", *(f"w{n}" for n in range(shape["vocab_size"] - 3))]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token=words[1], eos_token=words[2]
    ).save_pretrained(folder)
    shutil.copy(Path(REASONER, "chat_template.jinja"), folder)
    config = Qwen3Config(**shape | {"max_position_embeddings": 40960, "eos_token_id": 2})
    with choose_device("auto"):
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)


def copy_rate(device: torch.device) -> float:
    """Bytes a second through the device's memory, reads and writes together."""
    source, target = torch.zeros(
        2, 2**30 if device.type == "cuda" else 2**26, dtype=torch.uint8, device=device
    )
    target.copy_(source)[0].item()
    start = time.perf_counter()
    for _ in range(20):
        target.copy_(source)
    target[0].item()
    return 40 * len(source) / (time.perf_counter() - start)


def floor(reference, questions: list[Question], context: int, rate: float) -> float:
    """Seconds to read the weights once a step, and each row's cache once a token."""
    config, lengths = reference.config, [n for each in questions for n in (each.thinking, each.nothinking)]
    token_bytes = config.num_hidden_layers * config.num_key_value_heads * config.head_dim * 4
    cached = sum(length * (context + length / 2) for length in lengths)
    return (max(lengths) * reference.num_parameters() * 2 + cached * token_bytes) / rate


def main(folder: Path, tiny: bool) -> None:
    shape, scale, rng = (SHAPE, 16, random.Random(0)) if tiny else (QWEN3_4B, 1, random.Random(0))
    save_random_model(folder, shape)
    name, checkpoint = str(folder), random_checkpoint(folder, "portable", folder / "checkpoint", slots=48)
    model = load_model(name, checkpoint=checkpoint, cuda_graphs=True, cache_tokens=2**17)
    reference = load_weights(name)
    rate = copy_rate(reference.device)

    def question(context, *lengths):
        text = " ".join(f"w{rng.randrange(1000)}" for _ in range(context // scale))
        return Question(text, *(max(length // scale, 10) for length in lengths))

    for context, questions in [
        (512, [question(512, 512, 512)]),
        (8192, [question(8192, 512, 512)]),
        (512, [question(512, rng.randint(50, 500), rng.randint(50, 500)) for _ in range(32)]),
    ]:
        through_graph(model, questions)  # compiles and captures these shapes
        by_hand = one_by_one if len(questions) == 1 else padded_batch
        by_hand(reference, model, [each._replace(thinking=10, nothinking=10) for each in questions])
        others = {
            "floor": floor(reference, questions, context // scale, rate),
            "generate": padded_batch(reference, model, questions, prefill=False),
        }
        if (context, len(questions)) == (512, 1):
            for _ in ("compiling", "timed"):
                others["static"] = padded_batch(
                    reference, model, questions, prefill=False, cache_implementation="static"
                )
        report(
            f"{2 * len(questions)} streams at {context} tokens",
            through_graph(model, questions, prefill=False),
            **others,
        )
    asyncio.run(router_cost(model, 512 // scale))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true")
    tiny = parser.parse_args().tiny
    if not tiny and not torch.cuda.is_available():
        sys.exit("There is no CUDA GPU here. Use --tiny to exercise the benchmark's code.")
    failed = not tiny and subprocess.run([sys.executable, "-m", "pytest", "-m", "gpu"]).returncode
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), tiny)
    sys.exit(failed)
