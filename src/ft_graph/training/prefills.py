"""The state in which an unchanged model ends each prompt. What prompts begin with alike is read once."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

from ft_graph.backends.embedded.cache import common_length
from ft_graph.training.examples import Batch, Example
from ft_graph.training.progress import track

CHUNK = 2048  # tokens at a time, since the mask grows with their product with the context


@torch.no_grad()
def last_states(model: Any, prompts: Sequence[Sequence[int]]) -> Tensor:
    """[prompts, H]. In sorted order, a prompt finds its system message, tools and earlier turns cached."""
    cache, cached, states = DynamicCache(), list[int](), dict[int, Tensor]()
    for place in track(sorted(range(len(prompts)), key=lambda place: list(prompts[place])), "Features"):
        prompt = list(prompts[place])
        shared = common_length(cached, prompt[:-1])
        cache.crop(shared - cache.get_seq_length())
        ids = Batch.of([Example(prompt[shared:], ())], [0], model.device).ids
        for chunk in ids.split(CHUNK, dim=1):
            # The cache goes by place, since releases of transformers name it differently.
            read = model.get_decoder()(chunk, None, None, cache, use_cache=True).last_hidden_state
        states[place], cached = read[0, (len(prompt) - shared - 1) % CHUNK].to("cpu", copy=True), prompt
    return torch.stack([states[place] for place in range(len(prompts))])
