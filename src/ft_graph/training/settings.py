"""The settings of a training run, from a TOML file. The defaults are the paper's for mathematics."""

import tomllib
from os import PathLike
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ft_graph.errors import InputError, explain
from ft_graph.latent.config import CodebookShape, Frozen, LoraShape, Variant

FILE_VERSION = 1
RECIPES = Path(__file__).parent / "recipes"


class GenerationSettings(Frozen):
    thinking_budget: PositiveInt | None = None
    answer_budget: PositiveInt | None = None
    concurrency: PositiveInt = 64
    """Problems in flight at once, which the backend decodes as one batch."""


class HintSettings(Frozen):
    attempts: PositiveInt = 4
    budget: PositiveInt = 256
    """Tokens in a hint from a local teacher."""
    student: str | None = None
    """The model that verifies the hints, if it is not the one being trained."""


class AlignmentSettings(Frozen):
    epochs: NonNegativeInt = 2
    rate: PositiveFloat = 5e-5


class FinetuningSettings(Frozen):
    epochs: NonNegativeInt = 3
    rate: PositiveFloat = 1e-5
    """The LoRA's. The codebook and the refiner learn at these multiples of it."""
    codebook_factor: NonNegativeFloat = 0.3
    refiner_factor: NonNegativeFloat = 0.1
    write_hints: bool = False
    """Learn to write the hint before the solution, as the paper's LoRA baseline does."""


class TrainerSettings(Frozen):
    batch_size: PositiveInt = 4
    """For each GPU."""
    accumulation: PositiveInt = 4
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    gradient_checkpointing: bool | None = None
    """By default, where the activations of the longest batch would take over half of the free memory."""
    log_with: tuple[str, ...] = ()
    """accelerate's trackers, such as `tensorboard` or `wandb`."""
    save_seconds: NonNegativeFloat = 60
    """The most training that a kill can lose."""


class RouterSettings(Frozen):
    held_out: float = Field(default=0.3, ge=0, lt=1)
    """The share of the problems that the codebook never sees, from which the router's labels come."""
    width: PositiveInt = 128
    epochs: PositiveInt = 150
    rate: PositiveFloat = 1e-4
    batch_size: PositiveInt = 32
    length_weight: NonNegativeFloat = 1.0
    least_labels: PositiveInt = 20
    """With fewer, the checkpoint gets no router, and so always escalates."""


class Settings(Frozen):
    version: Literal[1] = 1
    variant: Variant = "portable"
    seed: NonNegativeInt = 0
    layer: PositiveInt | None = None
    """L, counted from 0. By default two thirds of the depth, which is the paper's 25th layer of 36."""
    codebook: CodebookShape | Literal[False] = CodebookShape()
    lora: LoraShape | Literal[False] = LoraShape()
    generation: GenerationSettings = GenerationSettings()
    hints: HintSettings = HintSettings()
    alignment: AlignmentSettings = AlignmentSettings()
    finetuning: FinetuningSettings = FinetuningSettings()
    trainer: TrainerSettings = TrainerSettings()
    router: RouterSettings = RouterSettings()

    @model_validator(mode="after")
    def _trains_something(self) -> Self:
        if not (self.codebook or self.lora):
            raise ValueError("with neither a codebook nor a LoRA there is nothing to train")
        return self

    @property
    def aligns(self) -> bool:
        return bool(self.codebook and self.alignment.epochs)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Reads a TOML file."""
        try:
            document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
            match document:
                case {"version": int(version)} if version > FILE_VERSION:
                    raise ValueError(f"its format is version {version}; upgrade ft-graph to read it")
            return cls.model_validate(document)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the settings in {path}: {explain(error)}") from error

    @classmethod
    def recipe(cls, task: str) -> Self:
        """The paper's settings for a task."""
        return cls.load(RECIPES / ("code.toml" if task == "code" else "math.toml"))
