"""Times the same branches, with the same token counts, through the graph and through `model.generate`."""

import asyncio
import time
from dataclasses import replace
from typing import NamedTuple

import torch

from ft_graph import Policy, create_graph
from ft_graph.model import LiveModel
from ft_graph.passes import Pass

ANSWER = 8  # of Thinking's tokens, how many come after its reasoning
SAMPLING = {"thinking": {"temperature": 0.6, "top_p": 0.95}, "nothinking": {"temperature": 0.7, "top_p": 0.8}}


class Question(NamedTuple):
    text: str
    thinking: int
    nothinking: int


class Unending:
    """A backend whose every request runs to its budget."""

    def __init__(self, backend):
        self.backend, self.context_window = backend, backend.context_window

    def generate(reference, prompts, mode, length, *, prefill=True, steps=None, **options) -> float:
    """With `steps`, only so many are run and their time is scaled up. Later ones would be slower."""

    def padded(rows):
        tensors = [torch.tensor(row) for row in rows]
        return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_side="left").to(
            reference.device
        )

    inputs = {"input_ids": padded(prompts), "attention_mask": padded([1] * len(each) for each in prompts)}
    run, clock = min(length, steps or length), Clock()
    lengths = {"min_new_tokens": run, "max_new_tokens": run}
    reference.generate(
        **inputs, **lengths, **SAMPLING[mode], do_sample=True, pad_token_id=0, streamer=clock, **options
    )
    start, first, *_, last = clock.times
    return (first - start) * prefill + (last - first) * (length - 1) / (run - 1)


def report(case, ours, **others):
    ratios = "".join(f"  {name} {seconds:.2f} s ({seconds / ours:.2f}x)" for name, seconds in others.items())
    print(f"{case:44} graph {ours:.2f} s{ratios}", flush=True)
