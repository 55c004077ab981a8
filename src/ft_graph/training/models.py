"""The models of a run. Each is loaded when a stage needs it, and let go before the next."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from langchain_core.language_models import BaseChatModel
from pydantic import ValidationError

from ft_graph._support.hub import canonical
from ft_graph.backends.embedded.weights import choose_dtype, load_weights, read_config
from ft_graph.errors import InputError, explain
from ft_graph.evaluation.recording import Recording
from ft_graph.evaluation.replay import Identity, RecordedModel
from ft_graph.latent.checkpoint import Checkpoint
from ft_graph.latent.config import CheckpointConfig, CodebookTask
from ft_graph.latent.identity import check_hookable, identify
from ft_graph.latent.model import LatentModel
from ft_graph.models.chat.langchain import LangChainChat
from ft_graph.models.chat.model import ChatModel
from ft_graph.models.live import LiveModel
from ft_graph.models.loading import Name, load_model
from ft_graph.passes import Model
from ft_graph.training.settings import Settings, TrainerSettings


@dataclass(frozen=True)
class Models:
    base: LiveModel
    """The one that is trained."""
    student: Model
    thinker: Model
    teacher: Model
    local_options: dict[str, Any]

    @classmethod
    def of(
        cls,
        base: Name,
        student: Name | None,
        thinker: Name | Model | None,
        teacher: Name | Model | BaseChatModel | None,
        options: dict[str, Any],
    ) -> Models:
        """A server holds one model, so `base_url` is the thinking model's, and the others run here."""
        local = {} if options.get("base_url") else options
        thinker = thinker or base
        if isinstance(thinker, str | PathLike):
            thinker = load_model(thinker, **options)
        if isinstance(teacher, str | PathLike):
            teacher = load_model(teacher, **local)
        elif isinstance(teacher, BaseChatModel):
            chat = LangChainChat(teacher)
            teacher = ChatModel(chat.settings, chat, may_be_silent=True)  # hints are recorded by that name
        fast, verifier = load_model(base, **local), load_model(student or base, **local)
        for model in (fast, verifier, thinker, teacher):
            if isinstance(model, LiveModel):
                model.dialect.get()  # a wrong name should fail now, and not hours into the run
        return cls(fast, verifier, thinker, teacher or thinker, local)

    def describe(self, task: CodebookTask, settings: Settings) -> CheckpointConfig:
        """The checkpoint that these settings lead to on the base model."""
        name = canonical(self.base.name)  # to be found from anywhere
        check_hookable(name, read_config(name))
        base = identify(name, load_weights(name, "cpu", "bfloat16"))
        try:
            return CheckpointConfig(
                base=base,
                task=task,
                variant=settings.variant,
                layer=settings.layer or base.layers * 2 // 3,
                first_reserved_id=max(self.base.dialect.get().vocabulary.tokenizer.get_vocab().values()) + 1,
                codebook=settings.codebook or None,
                lora=settings.lora or None,
            )
        except ValidationError as error:
            raise InputError(f"The settings do not suit {name!r}: {explain(error)}") from error

    def describe_router(self) -> CheckpointConfig:
        alone = {"version": 2, "task": "auto", "codebook": None, "lora": None}
        return self.describe("math", Settings(codebook=False)).model_copy(update=alone)

    def fast(self, checkpoint: Path) -> LiveModel:
        embedded_only = CheckpointConfig.load(checkpoint).variant == "paper"
        options = {} if embedded_only and self.local_options.get("backend") == "vllm" else self.local_options
        model: LiveModel = load_model(self.base.name, checkpoint=checkpoint, **options)
        return model

    def latent(self, checkpoint: Checkpoint, settings: TrainerSettings) -> LatentModel:
        return LatentModel(self.weights(settings), checkpoint)

    def weights(self, settings: TrainerSettings) -> Any:
        """The base model, as transformers runs it."""
        device = PartialState().device
        half = choose_dtype(settings.precision, device) == torch.bfloat16  # float16 would need loss scaling
        return load_weights(self.base.name, str(device), "bfloat16" if half else "float32")


@contextmanager
def recorded(model: Model, recording: Recording, checkpoint: Path | None = None) -> Iterator[RecordedModel]:
    """The model, with its generations recorded. Its memory is freed on leaving."""
    try:
        yield RecordedModel(recording, Identity.of(model, checkpoint), model)
    finally:
        if isinstance(model, LiveModel):
            model.close()
