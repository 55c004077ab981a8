"""The peak memory of a fine-tuning step on Qwen3-4B's shape, traced with fake tensors, so with no GPU.

python -m benchmarks.training_memory [--tokens 512 2048 4096]
"""

import argparse
import weakref
from unittest.mock import patch

import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import AutoConfig, AutoModelForCausalLM

from benchmarks.gpu import QWEN3_4B
from ft_graph.latent.checkpoint import Checkpoint
from ft_graph.latent.config import BaseIdentity, CheckpointConfig
from ft_graph.latent.model import LatentModel
from ft_graph.training.finetuning import Finetuning
from ft_graph.training.memory import activation_bytes, spare_memory
from ft_graph.training.settings import Settings

GB = 1e9


class Tracker(TorchDispatchMode):
    """Adds up the storages that are alive. PyTorch's own tracker cannot follow frozen weights."""

    def __init__(self, tensors):
        super().__init__()
        self.alive, self.peak = {}, 0
        self.note(tensors)

    def __torch_dispatch__(self, operation, _, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        self.note(tree_leaves(result))
        return result

    def note(self, values):
        for storage in (each.untyped_storage() for each in values if isinstance(each, torch.Tensor)):
            if id(storage) not in self.alive:
                self.alive[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.alive.pop, id(storage))
                self.peak = max(self.peak, sum(self.alive.values()))


def trace(tokens: int, checkpointing: bool) -> tuple[float, float]:
    """The peak, and the trainer's estimate of the activations, for a batch in which every token is taught."""
    settings, config = Settings(), AutoConfig.for_model("qwen3", **QWEN3_4B)
    layers, rows = config.num_hidden_layers, settings.trainer.batch_size
    sizes = {"layers": layers, "hidden_size": config.hidden_size, "vocab_size": config.vocab_size}
    described = CheckpointConfig(
        base=BaseIdentity(name="shape", model_type="qwen3", sample=(), **sizes),
        task="math",
        layer=layers * 2 // 3,
        first_reserved_id=config.vocab_size,
        **settings.model_dump(include={"variant", "codebook", "lora"}),
    )
    # A fake parameter cannot be moved, and none needs to be.
    with (
        FakeTensorMode(allow_non_fake_inputs=True),
        patch.object(torch.nn.Module, "to", lambda own, *_, **__: own),
    ):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        objective = Finetuning(LatentModel(model, Checkpoint(described))).train()
        spare_memory(objective.latent, rows * tokens, checkpointing)
        weights = [
            each.requires_grad_() for group, _ in objective.rates(settings.finetuning) for each in group
        ]
        optimizer, ids = torch.optim.AdamW(weights), torch.zeros(rows, tokens, dtype=torch.long)
        with Tracker(objective.parameters()) as tracker, torch.autocast("cpu", torch.bfloat16):
            objective.surprises(objective.latent(ids).flatten(0, 1), ids.flatten()).mean().backward()
            optimizer.step()
    return tracker.peak, activation_bytes(objective.latent, rows * tokens)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tokens", type=int, nargs="+", default=[512, 2048, 4096], help="of each example")
    print(
        "| Tokens an example | Estimated activations | Peak, kept | Peak, checkpointed |\n|--:|--:|--:|--:|"
    )
    for tokens in parser.parse_args().tokens:
        (kept, estimate), (checkpointed, _) = trace(tokens, False), trace(tokens, True)
        print(
            f"| {tokens:,} | {' | '.join(f'{each / GB:.1f} GB' for each in (estimate, kept, checkpointed))} |"
        )
