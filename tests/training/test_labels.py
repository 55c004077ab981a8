import json

import pytest

from ft_graph.evaluation.problems import Problem, read_problems
from ft_graph.evaluation.replay import Identity
from ft_graph.evaluation.replay.reference import SAMPLE
from ft_graph.evaluation.runs import Manifest, Run
from ft_graph.passes import Capabilities, Piece
from ft_graph.training.labels import labelled
from tests.scripted import box

EASY, HARD = -1.0, 1.0


class Told:
    """Gives the reply of each pass as it is told to, and notes which it was asked for."""

    name = "told"

    def __init__(self, gate=None, **replies):
        self.gate, self.replies, self.asked = gate, replies, []

    async def capabilities(self):
        return Capabilities(markers=True, logprobs=True)

    async def score(self, ask):
        self.asked.append("gate")
        return self.gate

    async def generate(self, ask, listen):
        name = "fast" if ask.mode == "nothinking" else "reference" if ask.sample == SAMPLE else "think"
        self.asked.append(name)
        listen(Piece("reasoning", "", 0 if name == "fast" else 40))
        listen(Piece("text", "", 5))
        reply = self.replies[name]
        return {"text": reply or box(0), "cut_off": reply is None}


def pair_of(model, folder, problems=None):
    (log := folder / "log.jsonl").write_text(
        json.dumps({"messages": [{"role": "user", "content": "3 + 4?"}]})
    )
    identity = Identity.of(model)
    manifest = Manifest(
        source="log", model=identity, fast_model=identity, problems=problems or read_problems(log)
    )
    run = Run(folder, manifest, (model, model))
    (pair,) = labelled(run, run.trials()).values()
    return pair


@pytest.mark.parametrize(
    ("told", "needs_thinking"),
    [
        ({"reference": box(7), "fast": box(7)}, False),
        ({"reference": box(7), "fast": box(8), "gate": HARD}, True),
        ({"reference": box(7), "fast": box(8), "gate": EASY, "think": box(7)}, True),
        ({"reference": box(7), "fast": box(8), "gate": EASY, "think": box(8)}, False),
        ({"reference": box(7), "fast": box(8), "gate": EASY, "think": box(9)}, False),
        ({"reference": "Hello there.", "gate": EASY}, False),
        ({"reference": "Hello there.", "gate": HARD}, True),
        ({"reference": "Hello there.", "gate": None}, True),
        ({"reference": None}, True),
    ],
)
def test_a_log_overrules_the_gate_only_on_evidence_and_asks_for_no_more(tmp_path, told, needs_thinking):
    pair = pair_of(model := Told(**told), tmp_path)
    assert pair == (not needs_thinking, 5, True, 45)
    assert sorted(model.asked) == sorted(told)


@pytest.mark.parametrize(("fast", "think", "label"), [(7, 8, False), (8, 7, True), (8, 8, None)])
def test_gold_needs_neither_a_reference_nor_the_gate(tmp_path, fast, think, label):
    model = Told(fast=box(fast), think=box(think))
    assert pair_of(model, tmp_path, [Problem("1", "3 + 4?", "7")]).label is label
    assert sorted(model.asked) == ["fast", "think"]
