"""Times the graph on the embedded runtime beside llama.cpp, on the same prompts and the same cores.

python -m benchmarks.peers LLAMA_CPP GGUFS [--model NAME] [--tokens 256]

LLAMA_CPP is its source, built with:
    cmake -B build -DGGML_NATIVE=ON && cmake --build build -t llama-server llama-quantize
GGUFS is a folder for the model's GGUF files. Those that it lacks are made first.
"""

import argparse
import asyncio
import sys
import time
from collections import Counter
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from benchmarks.llama_cpp import LlamaCpp
from benchmarks.timing import Unending
from ft_graph import Policy, create_graph, load_model
from ft_graph.models.live import LiveModel

ALONE, STREAMS, PREFILL = 4, 16, 512
SHORT = 32  # tokens, for work whose pace does not depend on the text
NGRAMS = ["--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", "3", "--spec-ngram-simple-size-m", "4"]
OURS = {"bfloat16": {}, "int8": {"quantization": "int8"}}
THEIRS = {"BF16": ["BF16"], "Q8_0": ["Q8_0"], "Q4_0": ["Q4_0"], "Q8_0 with n-grams": ["Q8_0", *NGRAMS]}
ROUNDS = {"bfloat16": ["BF16"], "int8": ["Q8_0", "Q8_0 with n-grams", "Q4_0"]}  # what is loaded together
TARGETS = [
    ("1 stream", "bfloat16", ["BF16"]),
    ("1 stream", "int8", ["Q8_0"]),
    ("16 streams", "int8", ["BF16", "Q8_0"]),
    ("prefill", "int8", ["BF16", "Q8_0"]),
]

ASKED, REQUESTS = ContextVar("asked"), {}  # the request that the graph made of each text, for llama.cpp


class EnoughError(Exception):
    """Ends a turn when its thinking does, so that it is one request, as it is for llama.cpp."""


class ThinkingOnly(Unending):
    async def generate(self, request):
        REQUESTS[ASKED.get()] = request
        async with aclosing(super().generate(request)) as deltas:
            async for delta in deltas:
                if delta.finish:
                    raise EnoughError
                yield delta


@asynccontextmanager
async def through_astream(name: str, **options):
    """Yields a function that thinks about texts together."""
    model = load_model(name, device="cpu", dtype="bfloat16", **options)
    backend = ThinkingOnly(model.backend)
    graph = create_graph(
        LiveModel(model.name, model.dialect, backend), policy=Policy(strategy="think", seed=0)
    )

    async def stream(text, tokens):
        ASKED.set(text)
        messages = [("system", "You are a helpful assistant."), ("user", text)]
        with suppress(EnoughError):
            async for _ in graph.astream(
                {"messages": messages}, context={"thinking_budget": tokens}, stream_mode="messages"
            ):
                pass

    try:
        yield lambda texts, tokens: asyncio.gather(*(stream(text, tokens) for text in texts))
    finally:
        model.close()


def send(complete, texts, tokens):
    return complete([replace(REQUESTS[text], max_tokens=tokens) for text in texts])


async def timed(run, work, tokens: int) -> float:
    start = time.perf_counter()
    await run(work, tokens)
    return time.perf_counter() - start


async def measure(runs: dict, work: dict, tokens: int) -> dict[str, dict[str, float]]:
    """Tokens a second. The runtimes take turns at each piece of work, since a machine's speed drifts."""
    alone, table = Counter(), {label: {} for label in runs}
    lengths = {label: tokens if label in OURS or THEIRS[label][1:] else 2 * SHORT for label in runs}
    for text in work["alone"]:
        for label, run in runs.items():
            await run([text], 1)  # decoding is timed with the prompts cached
            alone[label] += await timed(run, [text], lengths[label])
    for label, run in runs.items():
        table[label]["1 stream"] = ALONE * lengths[label] / alone[label]
        if not THEIRS.get(label, [])[1:]:
            await run(work["together"], 1)
            table[label]["16 streams"] = STREAMS * SHORT / await timed(run, work["together"], SHORT)
            table[label]["prefill"] = PREFILL / await timed(run, work["long"], 1)
        print(label, table[label], file=sys.stderr)
    return table


async def main(checkout: Path, ggufs: Path, name: str, prompts: Path, tokens: int) -> None:
    llama, texts = LlamaCpp(checkout, ggufs, name), prompts.read_text().splitlines()[:STREAMS]
    if len(texts) < STREAMS:
        sys.exit(f"{prompts} has {len(texts)} lines, and {STREAMS} are needed.")
    for kind, *_ in THEIRS.values():
        llama.gguf(kind)
    vocabulary = load_model(name).dialect.get().vocabulary
    long = vocabulary.decode(vocabulary.encode(" ".join(["Answer all.", *texts * 9]))[:PREFILL])
    work, table = {"alone": texts[:ALONE], "long": [long], "together": texts}, {}

    for ours, theirs in ROUNDS.items():
        async with AsyncExitStack() as stack:
            runs = {ours: await stack.enter_async_context(through_astream(name, **OURS[ours]))}
            context = max(PREFILL, tokens) + 256
            for label in theirs:
                kind, *flags = THEIRS[label]
                server = llama.serve(kind, torch.get_num_threads(), 1 if flags else STREAMS, context, *flags)
                runs[label] = partial(send, await stack.enter_async_context(server))
            table |= await measure(runs, work, tokens)
    report(table)


def report(table: dict[str, dict[str, float]]) -> None:
    columns = ["1 stream", "16 streams", "prefill"]
    print(f"| Tokens a second | {' | '.join(columns)} |\n|---|--:|--:|--:|")
    for label, speeds in table.items():
        cells = [f"{speeds[each]:.1f}" if each in speeds else "" for each in columns]
        print(f"| {'ft_graph' if label in OURS else 'llama.cpp'} {label} | {' | '.join(cells)} |")
    print()
    for column, ours, theirs in TARGETS:
        best = max(theirs, key=lambda label: table[label][column])
        print(f"{column}, {ours}: {table[ours][column] / table[best][column]:.2f}x llama.cpp at {best}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path, metavar="LLAMA_CPP")
    parser.add_argument("ggufs", type=Path, metavar="GGUFS")
    parser.add_argument("--model", dest="name", default="HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--prompts", type=Path, default=Path(__file__).with_suffix(".txt"), help="one a line")
    parser.add_argument(
        "--tokens", type=int, default=256, help="of each single stream; this sets the run's size"
    )
    asyncio.run(main(**vars(parser.parse_args())))
