"""The peak memory of a fine-tuning step on Qwen3-4B's shape.

python -m benchmarks.training_memory           traces it with fake tensors, so with no GPU
python -m benchmarks.training_memory --gpu 24  runs it on a CUDA GPU, of which that many GiB are left to it
"""

import argparse
import gc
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

GB, ROWS = 1e9, Settings().trainer.batch_size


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


def fine_tuning(tokens: int, checkpointing: bool | None) -> Finetuning:
    settings, config = Settings(), AutoConfig.for_model("qwen3", **QWEN3_4B)
    layers = config.num_hidden_layers
    sizes = {"layers": layers, "hidden_size": config.hidden_size, "vocab_size": config.vocab_size}
    described = CheckpointConfig(
        base=BaseIdentity(name="shape", model_type="qwen3", sample=(), **sizes),
        task="math",
        layer=layers * 2 // 3,
        first_reserved_id=config.vocab_size,
        **settings.model_dump(include={"variant", "codebook", "lora"}),
    )
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    objective = Finetuning(LatentModel(model, Checkpoint(described))).train()
    spare_memory(objective.latent, ROWS * tokens, checkpointing)
    return objective


def step(objective: Finetuning, tokens: int) -> None:
    """On a batch in which every token is taught."""
    rates, device = objective.rates(Settings().finetuning), objective.latent.model.device
    optimizer = torch.optim.AdamW([each.requires_grad_() for group, _ in rates for each in group])
    ids = torch.zeros(ROWS, tokens, dtype=torch.long, device=device)
    with torch.autocast(device.type, torch.bfloat16):
        loss = objective.surprises(objective.latent(ids).flatten(0, 1), ids.flatten()).mean()
    loss.backward()
    optimizer.step()


def trace(tokens: int, checkpointing: bool) -> tuple[float, float]:
    """The peak, and the trainer's estimate of the activations."""
    # A fake parameter cannot be moved, and none needs to be.
    with (
        FakeTensorMode(allow_non_fake_inputs=True),
        patch.object(torch.nn.Module, "to", lambda own, *_, **__: own),
    ):
        objective = fine_tuning(tokens, checkpointing)
        with Tracker(objective.parameters()) as tracker:
            step(objective, tokens)
    return tracker.peak, activation_bytes(objective.latent, ROWS * tokens)


def traced(lengths: list[int]) -> None:
    print("| Tokens an example | Estimated activations | Peak, kept | Peak, checkpointed |")
    print("|--:|--:|--:|--:|")
    for tokens in lengths:
        (kept, estimate), (checkpointed, _) = trace(tokens, False), trace(tokens, True)
        cells = (f"{each / GB:.1f} GB" for each in (estimate, kept, checkpointed))
        print(f"| {tokens:,} | {' | '.join(cells)} |")


def measured(lengths: list[int], room: int) -> None:
    """With the default settings. A ballast takes the rest of the card, so a step that needs more fails."""
    ballast = torch.empty(max(torch.cuda.mem_get_info()[1] - room, 0), dtype=torch.uint8, device="cuda")
    print("| Tokens an example | Activations | Peak |\n|--:|---|--:|")
    for tokens in lengths:
        torch.cuda.reset_peak_memory_stats()
        with ballast.device:
            objective = fine_tuning(tokens, None)
        step(objective, tokens)
        choice = "checkpointed" if objective.latent.model.is_gradient_checkpointing else "kept"
        print(f"| {tokens:,} | {choice} | {(torch.cuda.max_memory_allocated() - len(ballast)) / GB:.1f} GB |")
        del objective
        gc.collect()  # a hooked model is a cycle


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tokens", type=int, nargs="+", default=[512, 2048, 4096], help="of each example")
    parser.add_argument("--gpu", type=int, metavar="GIB")
    arguments = parser.parse_args()
    if arguments.gpu:
        measured(arguments.tokens, arguments.gpu * 2**30)
    else:
        traced(arguments.tokens)
