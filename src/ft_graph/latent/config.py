"""A checkpoint's description: all that a client needs of it, with no torch and no weights."""

import hashlib
import json
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import PurePosixPath
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from ft_graph._support.hub import canonical, fetch
from ft_graph.errors import ModelError, explain

FORMAT_VERSION = 2
CONFIG_FILE = "checkpoint.json"

# A score has to fit between two of vLLM's logits, so "no score" is a number too.
SCORE_LIMIT = 30.0
NO_SCORE = 40.0

Variant = Literal["portable", "paper"]
CodebookTask = Literal["math", "choice", "code"]


def read_score(score: float) -> float | None:
    """The router's z − θ′, or None where it declined to give one."""
    return score if score < (SCORE_LIMIT + NO_SCORE) / 2 else None


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class BaseIdentity(Frozen):
    """The model that a checkpoint was trained on."""

    name: str
    model_type: str
    layers: PositiveInt
    hidden_size: PositiveInt
    vocab_size: PositiveInt
    sample: tuple[float, ...] = Field(repr=False)
    """A few of its weights. Unlike a hash, they still match after a change of precision."""


class CodebookShape(Frozen):
    entries: int = Field(default=512, ge=2)
    """M."""
    slots: int = Field(default=48, ge=1, le=256)
    """K."""
    heads: PositiveInt = 8
    refiner: bool = True
    shared_queries: bool = False
    """Whether W = 0, so that every question gets the same thinking vectors."""


class LoraShape(Frozen):
    rank: PositiveInt = 8
    alpha: PositiveInt = 16
    dropout: float = Field(default=0.05, ge=0, lt=1)
    modules: tuple[str, ...] = Field(
        default=("q_proj", "v_proj", "gate_proj", "up_proj", "down_proj"), min_length=1
    )


class CheckpointConfig(Frozen):
    version: Literal[1, 2] = 1
    """2 is for a router alone, which version 1 had no place for. Any other is still written as 1."""
    base: BaseIdentity
    task: CodebookTask | Literal["auto"]
    variant: Variant
    layer: PositiveInt
    """L, counted from 0. Thinking vectors replace the slots at its input, and the LoRA starts there."""
    first_reserved_id: PositiveInt
    """One past the tokenizer's last id, so no text spells it. The model may have no row for it."""
    codebook: CodebookShape | None
    lora: LoraShape | None
    router_width: PositiveInt | None = None
    """d. None until a router has been trained."""
    weights_hash: str = Field(default="", pattern="^[0-9a-f]*$")

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.layer >= self.base.layers:
            raise ValueError(f"layer {self.layer} is past the model's last, which is {self.base.layers - 1}")
        if self.codebook and self.base.hidden_size % self.codebook.heads:
            raise ValueError(f"{self.codebook.heads} heads do not divide a width of {self.base.hidden_size}")
        return self

    @property
    def changes_the_model(self) -> bool:
        return bool(self.codebook or self.lora)

    @property
    def reserved_ids(self) -> range:
        """The slots, then the score's two tokens. None of them may be sampled."""
        slots = self.codebook.slots if self.codebook else 0
        return range(self.first_reserved_id, self.first_reserved_id + slots + 2)

    @property
    def slot_ids(self) -> tuple[int, ...]:
        """The K tokens that follow the NoThinking prompt."""
        return tuple(self.reserved_ids[:-2])

    @property
    def score_ids(self) -> tuple[int, int]:
        """In vLLM, the first one's logit less the second one's is the router's score."""
        return self.reserved_ids[-2], self.reserved_ids[-1]

    @property
    def digest(self) -> str:
        """Tells this checkpoint from any other, wherever it is kept."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]

    @property
    def weights_folder(self) -> PurePosixPath:
        return PurePosixPath(f"weights-{self.weights_hash[:12]}")

    @classmethod
    def load(cls, name: str | PathLike[str]) -> Self:
        """Reads it from a checkpoint's folder or hub name."""
        path = fetch(fspath(name), [CONFIG_FILE]) / CONFIG_FILE
        if not path.is_file():
            raise ModelError(f"{fspath(name)!r} is not a checkpoint: it has no {CONFIG_FILE}.")
        try:
            match document := json.loads(path.read_bytes()):
                case {"version": int(version)} if version > FORMAT_VERSION:
                    raise ModelError(f"{path} is in format {version}. Upgrade ft-graph to read it.")
            return cls.model_validate(document)
        except (OSError, ValueError) as error:
            raise ModelError(f"{path} is damaged: {explain(error)}") from error


@dataclass(frozen=True)
class Located:
    """A checkpoint's folder or hub name, and what it held when it was opened."""

    name: str
    config: CheckpointConfig

    @classmethod
    def load(cls, name: str | PathLike[str]) -> Self:
        return cls(source := canonical(name), CheckpointConfig.load(source))
