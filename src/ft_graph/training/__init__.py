"""Trains a checkpoint: hints, alignment, fine-tuning, paired runs and the router. Start at `pipeline`."""

from typing import Literal, get_args

Stage = Literal["hints", "alignment", "finetuning", "pairs", "router"]
STAGES: tuple[Stage, ...] = get_args(Stage)
