"""How a client and the plugin speak of a checkpoint, through nothing but vLLM's ordinary API.

The plugin puts the reserved tokens' logits on a floor, far below the likeliest token's, and raises
one of them by the router's score. The floor's depth comes from the checkpoint's digest, so every
score also proves which checkpoint gave it.
"""

import shlex
from dataclasses import dataclass
from typing import Any

from ft_graph.errors import ModelError
from ft_graph.latent.config import Located, read_score

SHALLOWEST, DEPTHS, STEP = 128.0, 2**15, 2**-9  # float32 resolves a hundredth of a step at these depths


@dataclass(frozen=True)
class ServedCheckpoint(Located):
    def __post_init__(self) -> None:
        if self.config.variant != "portable":
            raise ModelError(
                f"{self.name!r} is a `{self.config.variant}` checkpoint, whose attention mask vLLM cannot "
                "apply. Serve it on the embedded runtime, or train the `portable` variant."
            )

    @property
    def lora_name(self) -> str | None:
        return f"ft-graph-{self.config.digest}" if self.config.lora else None

    @property
    def depth(self) -> float:
        return SHALLOWEST + int(self.config.digest, 16) % DEPTHS * STEP

    @property
    def scoring(self) -> dict[str, Any]:
        """The sampling settings of a request for the score."""
        neutral = {"temperature": 0.0, "repetition_penalty": 1.0}
        return {"max_tokens": 1, "logprob_token_ids": list(self.config.score_ids), **neutral}

    def read_score(self, logprobs: dict[int, float]) -> float | None:
        raised, floor = self.config.score_ids
        return read_score(logprobs[raised] - logprobs[floor])

    def check_signature(self, logprobs: dict[int, float], who: str) -> None:
        floor = logprobs.get(self.config.score_ids[1])
        if floor is None or abs(max(logprobs.values()) - floor - self.depth) > STEP / 2:
            raise self.not_served(who)

    def not_served(self, who: str) -> ModelError:
        return ModelError(
            f"{who} does not apply the checkpoint {self.name!r}: it lacks ft-graph's vLLM plugin, or holds "
            f"another checkpoint. Start it with: ft-graph serve --checkpoint {shlex.quote(self.name)}"
        )
