"""Turns other projects' recorded outputs into a run that `ft-graph eval` and `calibrate` can replay.

python -m benchmarks.import_recorded qwen3-8b_gsm8k.jsonl.gz --out runs/qwen3-8b

Rows are {id, model, question, answer} with either `thinking` and `nothinking`, or many Thinking `samples`;
each of those is {answer, tokens}. The sources kept no text, so a response is its answer in a box, and one
that was cut off has no answer.
"""

import argparse
import gzip
import json
from pathlib import Path

from ft_graph.evaluation.problems import Problem
from ft_graph.evaluation.replay import Identity
from ft_graph.evaluation.runs import Manifest, Run
from ft_graph.passes import Pass
from ft_graph.policy import Policy

LANES = 2


def import_rows(rows: list[dict], out: Path, source: str) -> Run:
    """Many samples become repeats of two lanes each, so that none is used twice."""
    model = Identity(name=rows[0]["model"])
    problems = [Problem(row["id"], row["question"], row["answer"]) for row in rows]
    repeats = min(len(row.get("samples", ())) for row in rows) // LANES or 1
    run = Run(out, Manifest(source=source, model=model, fast_model=model, repeats=repeats, problems=problems))
    if run.recording.takes:
        raise SystemExit(f"{out} already holds a recording.")

    takes = []
    for place, trial in enumerate(run.trials()):
        row, policy = rows[place // repeats], Policy(task="math", seed=trial.seed)
        if "samples" in row:
            lanes = row["samples"][LANES * trial.repeat :][:LANES]
            outputs = [("thinking", lane, output) for lane, output in enumerate(lanes)]
        else:
            outputs = [(mode, 0, row[mode]) for mode in ("thinking", "nothinking")]
        for mode, sample, output in outputs:
            ask = Pass([{"role": "user", "content": row["question"]}], mode, policy, sample)
            takes.append(run.player.model.take(ask, **contents(mode, output)))
    run.recording.add(*takes)
    run.manifest.save(out)
    return run


def contents(mode: str, output: dict) -> dict:
    if not output or output.get("tokens") is None:
        raise SystemExit("A row lacks an output or its token count, so it cannot be replayed.")
    cut_off = output.get("truncated", False)
    answered = not cut_off and output["answer"] not in (None, "ERR")
    return {
        "text": f"\\boxed{{{output['answer']}}}" if answered else "",
        "finish_reason": "length" if cut_off else "stop",
        "cut_off": cut_off and mode == "thinking",
        "reasoning_tokens" if mode == "thinking" else "text_tokens": output["tokens"],
    }


def import_files(paths: list[Path], out: Path) -> Run:
    rows = [json.loads(line) for path in paths for line in gzip.decompress(path.read_bytes()).splitlines()]
    return import_rows(rows, out, " and ".join(path.name.partition(".")[0] for path in paths))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--out", type=Path, required=True)
    import_files(**vars(parser.parse_args()))
