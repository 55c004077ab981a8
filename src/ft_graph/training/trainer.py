"""The optimisation loop of both stages, on accelerate. Resumed, it ends exactly where it would have."""

import math
import random
import shutil
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from safetensors.torch import load_file, save
from torch import Tensor, nn

from ft_graph._support.files import write_atomically
from ft_graph.errors import InputError
from ft_graph.latent.model import LatentModel
from ft_graph.training.examples import Batch, Example, batches
from ft_graph.training.lower_states import LowerStates
from ft_graph.training.memory import spare_memory
from ft_graph.training.progress import track
from ft_graph.training.settings import TrainerSettings

WARM_UP = 0.05


class Objective(nn.Module):
    """A loss over a model, which is all that differs between the stages."""

    def __init__(self, latent: LatentModel) -> None:
        super().__init__()
        self.latent = latent

    def losses(self, batch: Batch, progress: float) -> Tensor:
        """One for each row. `progress` runs from 0 to 1 over the stage."""
        raise NotImplementedError

    def forward(self, batch: Batch, progress: float) -> Tensor:
        model = self.latent.model
        with torch.autocast(model.device.type, torch.bfloat16, enabled=model.dtype == torch.bfloat16):
            return self.losses(batch, progress).mean()


@dataclass(frozen=True)
class Trainer:
    name: str
    settings: TrainerSettings
    seed: int
    state_file: Path
    """Holds the weights and the optimiser while the stage is unfinished."""

    def fit(
        self,
        objective: Objective,
        rates: Sequence[tuple[Sequence[nn.Parameter], float]],
        examples: Sequence[Example],
        epochs: int,
    ) -> None:
        """Trains each group of weights at its own rate."""
        if not (rates := [(weights, rate) for weights, rate in rates if weights]):
            return
        settings = self.settings
        accelerator = Accelerator(
            log_with=[*settings.log_with] or None, project_dir=self.state_file.parent / "logs"
        )
        accelerator.init_trackers(self.name)
        tokens = settings.batch_size * max(example.length for example in examples)
        spare_memory(objective.latent, tokens, settings.gradient_checkpointing)
        kept = self.state_file.with_name("lower-states")
        lower = LowerStates(objective.latent, examples, kept) if epochs > 1 else None

        weights = [weight.requires_grad_() for group, _ in rates for weight in group]
        optimizer = torch.optim.AdamW([{"params": group} for group, _ in rates], weight_decay=0.0)
        model = accelerator.prepare_model(objective.train(), device_placement=False)
        size = settings.batch_size * settings.accumulation * accelerator.num_processes
        steps = self._plan(len(examples), epochs, size)
        done, saved_at = self._restore(weights, optimizer), time.monotonic()

        for step in track(range(done, len(steps)), self.name, done=done):
            # Dropout depends on the step alone, so no generator's state has to be saved.
            torch.manual_seed((self.seed * len(steps) + step) * size + accelerator.process_index)
            for group, (_, rate) in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * schedule(step, len(steps))
            mine = steps[step][accelerator.process_index :: accelerator.num_processes]
            parts, total = batches(examples, mine, settings.batch_size, weights[0].device), 0.0
            for part in parts:
                with nullcontext() if part is parts[-1] else accelerator.no_sync(model):
                    loss = model(
                        part._replace(lower=lower.of(part) if lower else None), step / len(steps)
                    ) / len(parts)
                    accelerator.backward(loss)
                total += loss.item()
            if not nn.utils.clip_grad_norm_(weights, 1.0).isfinite():
                raise InputError(f"{self.name} diverged at step {step + 1}. Lower its rate.")
            optimizer.step()
            optimizer.zero_grad()
            accelerator.log({"loss": total}, step=step)
            if accelerator.is_main_process and time.monotonic() - saved_at >= settings.save_seconds:
                self._save(weights, optimizer, step + 1)
                saved_at = time.monotonic()

        for tracker in accelerator.trackers:  # `end_training` would also end the process group
            tracker.finish()
        objective.eval()
        accelerator.wait_for_everyone()
        shutil.rmtree(kept, ignore_errors=True)

    def _plan(self, count: int, epochs: int, size: int) -> list[list[int]]:
        """Each step's examples. The last step is filled up, so that every GPU has a full share."""
        rng = random.Random(self.seed)
        order = [index for _ in range(epochs) for index in rng.sample(range(count), count)]
        endless = cycle(order)
        return [list(islice(endless, size)) for _ in range(0, len(order), size)]

    def _save(self, weights: list[Tensor], optimizer: torch.optim.Optimizer, done: int) -> None:
        state = {"done": torch.tensor(done)}
        for index, weight in enumerate(weights):
            named = {"weight": weight.detach(), **optimizer.state[weight]}
            state |= {f"{index}.{name}": tensor for name, tensor in named.items()}
        write_atomically(self.state_file, save(state))

    def _restore(self, weights: list[Tensor], optimizer: torch.optim.Optimizer) -> int:
        """Loads what `_save` wrote, and gives the number of steps that were done."""
        if not self.state_file.exists():
            return 0
        state = load_file(self.state_file)
        moments: dict[int, Any] = {}
        for index, weight in enumerate(weights):
            weight.data.copy_(state[f"{index}.weight"])
            moments[index] = {name: state[f"{index}.{name}"] for name in ("step", "exp_avg", "exp_avg_sq")}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        return int(state["done"])


def schedule(step: int, steps: int) -> float:
    """A linear warm-up, then a cosine decay."""
    return min((step + 1) / (WARM_UP * steps), (1 + math.cos(math.pi * step / steps)) / 2)
