"""The sampling settings of a pass."""

import zlib
from dataclasses import replace
from typing import Any

from ft_graph.backends import Request
from ft_graph.passes import Pass

FROM_THE_MODEL = ("top_k", "min_p", "presence_penalty")


def first_request(ask: Pass, prompt: list[int], generation_config: dict[str, Any]) -> Request:
    """The request that every later one of the pass is a copy of."""
    request = Request(prompt, max_tokens=0, affinity=affinity_of(ask), turn=ask.turn)
    if ask.mode == "codebook":
        return replace(request, codebook=True)
    own = {name: generation_config[name] for name in FROM_THE_MODEL if generation_config.get(name)}
    return replace(request, **own | sampling_of(ask, prompt))


def sampling_of(ask: Pass, prompt: object) -> dict[str, Any]:
    """The settings that the policy gives."""
    policy = ask.policy
    settings = policy.model_dump(include=set(FROM_THE_MODEL), exclude_none=True)
    settings |= {name: getattr(policy, f"{ask.mode}_{name}") for name in ("temperature", "top_p")}
    if policy.seed is not None:  # the prompt is part of it, or every question would have the same luck
        settings["seed"] = zlib.crc32(f"{policy.seed} {ask.mode} {ask.sample} {prompt}".encode())
    return settings


def affinity_of(ask: Pass) -> str:
    question = next((each["content"] for each in ask.messages if each["role"] == "user"), "")
    return f"{zlib.crc32(question.encode()):08x}"
