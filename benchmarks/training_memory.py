"""The peak memory of a fine-tuning step on Qwen3-4B's shape, traced with fake tensors, so with no GPU.

python -m benchmarks.training_memory [--tokens 512 2048 4096]
"""

import argparse

import torch
from torch._subclasses import FakeTensorMode
from torch.distributed._tools.mem_tracker import MemTracker
from transformers import AutoConfig, AutoModelForCausalLM

from benchmarks.gpu import QWEN3_4B
from ft_graph.latent.checkpoint import Checkpoint
from ft_graph.latent.config import BaseIdentity, CheckpointConfig
from ft_graph.latent.model import LatentModel
from ft_graph.training.finetuning import Finetuning
from ft_graph.training.memory import activation_bytes, spare_memory
from ft_graph.training.settings import Settings

GB = 1e9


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
    with FakeTensorMode(allow_non_fake_inputs=True):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        objective = Finetuning(LatentModel(model, Checkpoint(described))).train()
        spare_memory(objective.latent, rows * tokens, checkpointing)
        weights = [
            each.requires_grad_() for group, _ in objective.rates(settings.finetuning) for each in group
        ]
        optimizer, ids = torch.optim.AdamW(weights), torch.zeros(rows, tokens, dtype=torch.long)
        (tracker := MemTracker()).track_external(*objective.parameters(), optimizer)
        with tracker, torch.autocast("cpu", torch.bfloat16):
            objective.surprises(objective.latent(ids).flatten(0, 1), ids.flatten()).mean().backward()
            optimizer.step()
    peak = max(each["Total"] for each in tracker.get_tracker_snapshot("peak").values())
    return peak, activation_bytes(objective.latent, rows * tokens)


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
