"""A transformers model under a checkpoint, over whole sequences: the forward that training runs."""

from typing import Any

import torch
from torch import Tensor, nn

from ft_graph.latent.checkpoint import PEFT_PREFIX, Checkpoint


class LatentModel(nn.Module):
    def __init__(self, model: Any, checkpoint: Checkpoint) -> None:
        """Hooks `model` for good. A checkpoint that has no LoRA weights yet gets fresh ones."""
        from peft import LoraConfig, inject_adapter_in_model, set_peft_model_state_dict

        super().__init__()
        self.model, self.checkpoint = model.requires_grad_(False), checkpoint.to(model.device)
        self.ids = torch.empty(0)
        model.set_attn_implementation("sdpa")
        if settings := checkpoint.peft_settings():
            inject_adapter_in_model(LoraConfig(**settings), model)
            for weight in self.lora_weights():
                weight.data = weight.data.float()  # small updates vanish in half precision
            if saved := {key.removeprefix(PEFT_PREFIX): each for key, each in checkpoint.lora_state.items()}:
                set_peft_model_state_dict(model, saved)
        if codebook := checkpoint.codebook:
            codebook.hook(self.layers, lambda: self.ids)
            if checkpoint.config.variant == "paper":
                for layer in self.layers[: codebook.layer]:
                    layer.register_forward_pre_hook(self._hide_slots, with_kwargs=True)
        self.eval()

    @property
    def layers(self) -> list[nn.Module]:
        return list(self.model.get_decoder().layers)

    def lora_weights(self) -> list[nn.Parameter]:
        return [weight for name, weight in self.model.named_parameters() if ".lora_" in name]

    def forward(self, ids: Tensor) -> Tensor:
        """Final states [rows, tokens, H] for ids [rows, tokens]. Pad on the right, which needs no mask."""
        self.ids = ids
        known = ids.clamp(max=self.checkpoint.config.base.vocab_size - 1)  # `embed` replaces the slots
        states: Tensor = self.model.get_decoder()(known, use_cache=False).last_hidden_state
        return states

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self.model.get_output_embeddings()(states)
        return logits.float()

    def trained(self) -> Checkpoint:
        """The checkpoint, with the LoRA as it now stands."""
        from peft import get_peft_model_state_dict

        if self.checkpoint.config.lora:
            state = get_peft_model_state_dict(self.model, save_embedding_layers=False)
            self.checkpoint.lora_state = {PEFT_PREFIX + key: each.cpu() for key, each in state.items()}
        return self.checkpoint

    def _hide_slots(self, _: nn.Module, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """In `paper`, below L, only a slot attends to a slot."""
        slot = self.ids >= self.checkpoint.config.first_reserved_id
        visible = (slot[:, None, :, None] | ~slot[:, None, None, :]).tril()  # [rows, 1, queries, keys]
        mask = kwargs["attention_mask"]
        return args, kwargs | {"attention_mask": visible if mask is None else visible & mask}
