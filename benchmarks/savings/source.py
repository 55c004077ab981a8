"""Where the passes come from: the committed recording, or a live model and a recording of its own."""

import argparse
import logging
import lzma
import tempfile
from pathlib import Path

from benchmarks.savings.turns import HERE
from ft_graph import load_model
from ft_graph.cli.options import add_model_arguments, backend_options
from ft_graph.evaluation.recording import Recording
from ft_graph.evaluation.replay import Identity, RecordedModel
from ft_graph.models import Capabilities

COMMITTED = HERE / "smollm3-3b.jsonl.xz"
SMOL = Identity.named(
    "HuggingFaceTB/SmolLM3-3B",
    Capabilities(prefix=True, markers=True, logprobs=True, schema=True),
    {"quantization": "int8"},
)


def parser(description):
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ft_graph").setLevel(logging.INFO)
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the public sets, as JSONL files")
    parser.add_argument(
        "--recording", type=Path, default=Path("runs/savings.jsonl"), help="where --model's passes are kept"
    )
    parser.add_argument("--concurrency", type=int, default=48)
    add_model_arguments(parser)
    parser.set_defaults(model=None)
    return parser


def model(arguments):
    if not arguments.model:
        return committed()
    live = load_model(arguments.model, **(options := backend_options(arguments)))
    return RecordedModel(Recording(arguments.recording), Identity.of(live, options=options), live)


def committed():
    with tempfile.TemporaryDirectory() as folder:
        (unpacked := Path(folder, "recording.jsonl")).write_bytes(lzma.decompress(COMMITTED.read_bytes()))
        return RecordedModel(Recording(unpacked), SMOL)
