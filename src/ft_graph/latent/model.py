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

    def forward(self, ids: Tensor, lower: Tensor | None = None) -> Tensor:
        """Final states [rows, tokens, H] for ids [rows, tokens]. Pad on the right, which needs no mask.

        Given their `lower` states, only the layers from L on are run.
        """
        if lower is None:
            return self._run(ids, slice(None))
        return self._run(ids, slice(self.checkpoint.config.layer, None), lower)

    @torch.no_grad()
    def lower(self, ids: Tensor) -> Tensor:
        """The states that enter layer L, before the injection. No training changes them."""
        found, below = list[Tensor](), self.checkpoint.config.layer
        with self.layers[below - 1].register_forward_hook(lambda _, __, output: found.append(output)):
            self._run(ids, slice(below))
        return found[0]

    def _run(self, ids: Tensor, part: slice, states: Tensor | None = None) -> Tensor:
        decoder, self.ids = self.model.get_decoder(), ids
        if states is None:  # `embed` replaces the slots
            states = decoder.embed_tokens(ids.clamp(max=self.checkpoint.config.base.vocab_size - 1))
        layers, decoder.layers = decoder.layers, decoder.layers[part]
        try:
            final: Tensor = decoder(inputs_embeds=states, use_cache=False).last_hidden_state
        finally:
            decoder.layers = layers
        return final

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
