"""The states that enter layer L. Nothing below it is trained, so later epochs need not compute them again."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from ft_graph._support.files import write_atomically
from ft_graph.latent.model import LatentModel
from ft_graph.training.examples import Batch, Example


class LowerStates:
    """They are kept on disk, for as long as they take no more than half of what is free there."""

    def __init__(self, latent: LatentModel, examples: Sequence[Example], folder: Path) -> None:
        self.latent, self.examples, self.folder = latent, examples, folder
        folder.mkdir(parents=True, exist_ok=True)
        self.reserve = shutil.disk_usage(folder).free // 2

    def of(self, batch: Batch) -> Tensor:
        """[rows, tokens, H], padded with zeros."""
        rows = [self._row(index).to(batch.ids.device) for index in batch.indices]
        return torch.stack(
            [torch.nn.functional.pad(row, (0, 0, 0, batch.ids.shape[1] - len(row))) for row in rows]
        )

    def _row(self, index: int) -> Tensor:
        if (path := self.folder / f"{index}.safetensors").exists():
            return load_file(path)["states"]
        # Alone, so that they round alike whichever batch first asks for them.
        ids = Batch.of(self.examples, [index], self.latent.model.device).ids
        states = self.latent.lower(ids)[0, : self.examples[index].length]
        if shutil.disk_usage(self.folder).free > self.reserve:
            write_atomically(path, save({"states": states}))
        return states
