"""A model that answers from a recording, and fills that recording from a live model when asked to."""

import asyncio
import time
from collections import Counter
from collections.abc import Mapping
from hashlib import blake2b
from math import inf
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self, cast

from pydantic import BaseModel, model_validator
from pydantic_core import to_json

from ft_graph._support.blocking import blocking
from ft_graph.errors import BackendError, InputError, PromptTooLongError, explain
from ft_graph.evaluation.clock import STEP, VirtualLoop, steps_since
from ft_graph.evaluation.recording import Failure, Recording, Score, Take
from ft_graph.latent.config import CheckpointConfig
from ft_graph.passes import Capabilities, Draft, Listener, Mode, Model, Pass, Piece, Router

# The settings that cannot change a pass. Budgets can, but only if it reaches them: see `_serves`.
_BESIDE = {
    "strategy",
    "lanes",
    "router_shift",
    "escalation",
    "confidence",
    "thinking_budget",
    "answer_budget",
}
_THINKING, _NOTHINKING = ({f"{mode}_temperature", f"{mode}_top_p"} for mode in ("thinking", "nothinking"))
_IRRELEVANT: dict[Mode, set[str]] = {
    "thinking": _BESIDE | _NOTHINKING,
    "nothinking": _BESIDE | _THINKING,
    "codebook": _BESIDE | _THINKING | _NOTHINKING | {"seed"},  # it decodes greedily
}
# Version 1's keys lack these, so they are part of a key only when they are set.
_LATER = ("top_k", "min_p", "presence_penalty", "deadline")
# Backends' options that one changes to get a failed run going again, and that leave the model as it is.
_CAPACITY = {"api_key", "timeout", "max_retries", "cache_tokens", "max_batch", "max_waiting", "cuda_graphs"}
_CAPACITY |= {"device", "gpu_memory_utilization", "max_num_seqs", "tensor_parallel_size", "enforce_eager"}


class NotRecordedError(InputError):
    """The recording does not hold a pass that was asked for."""


class Identity(BaseModel, frozen=True):
    """Whose passes they are. A model that is trained again in the same folder is another model."""

    name: str
    weights: str = ""
    codebook: str = ""
    can: Capabilities = Capabilities()

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, stored: Any) -> Any:
        """Its runs held no pass that needs more than this."""
        if isinstance(stored, dict) and "codebook_task" in stored:
            return {"can": Capabilities(schema=True, codebook=stored["codebook_task"]), **stored}
        return stored

    @classmethod
    def of(
        cls,
        model: Model,
        checkpoint: str | PathLike[str] | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> Self:
        """`options` say where it runs. A server, say, may hold a quantized copy under the same name."""
        codebook = CheckpointConfig.load(fspath(checkpoint)).digest if checkpoint else ""
        return cls.named(model.name, blocking(model.capabilities)(), options or {}, codebook)

    @classmethod
    def named(cls, name: str, can: Capabilities, options: Mapping[str, Any], codebook: str = "") -> Self:
        where = sorted((option, str(value)) for option, value in options.items() if option not in _CAPACITY)
        weights = _digest([_fingerprint(name), where]) if where else _fingerprint(name)
        return cls(name=name, weights=weights, codebook=codebook, can=can)


class RecordedModel:
    """A `Model` that replays. Only `record` and `record_score` ever reach the live model."""

    def __init__(self, recording: Recording, identity: Identity, live: Model | None = None) -> None:
        self.recording, self.identity, self.live = recording, identity, live
        self.name = identity.name

    @classmethod
    def around(cls, live: Model, recording: Recording, checkpoint: str | PathLike[str] | None = None) -> Self:
        return cls(recording, Identity.of(live, checkpoint), live)

    async def capabilities(self) -> Capabilities:
        return self.identity.can

    def key(self, ask: Pass) -> str:
        model = self.identity.weights or self.name, self.identity.codebook if ask.mode == "codebook" else ""
        unset = {name for name in _LATER if getattr(ask.policy, name) is None}
        settings = ask.policy.model_dump_json(exclude=_IRRELEVANT[ask.mode] | unset)
        part = [ask.goal, ask.thought, ask.reply, ask.brief]
        whole = part == ["reply", "", "", False]  # as every pass of version 1 was
        return _digest(
            (model, ask.mode, ask.sample, ask.opening, ask.messages, settings, *([] if whole else part))
        )

    def score_key(self, ask: Pass) -> str:
        """A checkpoint that is only a router changes the scores of NoThinking passes, and not the passes."""
        is_routed = self.identity.codebook and not self.identity.can.codebook
        return _digest([self.key(ask), self.identity.codebook]) if is_routed else self.key(ask)

    def find(self, ask: Pass) -> Take | None:
        return next(
            (take for take in self.recording.takes.get(self.key(ask), ()) if _serves(take, ask)), None
        )

    def take(self, ask: Pass, **contents: Any) -> Take:
        """The entry that records `contents` as the response to `ask`."""
        contents |= {"thinking_budget": ask.policy.thinking_budget, "answer_budget": ask.answer_budget}
        return Take(key=self.key(ask), model=self.name, mode=ask.mode, **contents)

    async def record(self, ask: Pass) -> Take:
        """The recorded pass. If there is none, it is generated and appended first."""
        if take := self.find(ask):
            return take
        spent, start = Counter[str](), time.perf_counter()
        try:
            draft = await self._live(ask).generate(
                ask, lambda piece: spent.update({piece.kind: piece.tokens})
            )
        except (BackendError, PromptTooLongError) as error:
            raise self._noted(ask, error) from error
        seconds = round(time.perf_counter() - start, 4)
        take = self.take(
            ask, **draft, reasoning_tokens=spent["reasoning"], text_tokens=spent["text"], seconds=seconds
        )
        self.recording.add(take)
        return take

    async def record_score(self, ask: Pass) -> float | None:
        if (key := self.score_key(ask)) not in self.recording.scores:
            try:
                self.recording.add(Score(key=key, score=await cast(Router, self._live(ask)).score(ask)))
            except (BackendError, PromptTooLongError) as error:
                raise self._noted(ask, error) from error
        return self.recording.scores[key].score

    async def generate(self, ask: Pass, listen: Listener) -> Draft:
        if not (take := self.find(ask)):
            raise self._lacking(ask)
        loop = asyncio.get_running_loop()
        if isinstance(loop, VirtualLoop):
            start = loop.time()
            try:
                await asyncio.sleep((take.tokens + ask.sample / 256) * STEP)  # in a tie, the first lane wins
            except asyncio.CancelledError:
                spent = min(steps_since(start), take.tokens)
                listen(Piece("reasoning", "", min(spent, take.reasoning_tokens)))
                listen(Piece("text", "", max(spent - take.reasoning_tokens, 0)))
                raise
        elif ask.policy.lanes > 1:
            raise InputError("Replayed lanes race on a virtual clock: use run_virtually(graph.ainvoke(...)).")
        listen(Piece("reasoning", take.reasoning, take.reasoning_tokens))
        listen(Piece("text", take.text, take.text_tokens))
        return take.draft

    async def score(self, ask: Pass) -> float | None:
        if not (entry := self.recording.scores.get(self.score_key(ask))):
            raise self._lacking(ask)
        return entry.score

    def _live(self, ask: Pass) -> Model:
        if not self.live:
            raise self._lacking(ask)
        return self.live

    def _noted(self, ask: Pass, error: Exception) -> Exception:
        too_long = isinstance(error, PromptTooLongError)
        self.recording.add(Failure(key=self.key(ask), error=explain(error), prompt_too_long=too_long))
        return self._lacking(ask)

    def _lacking(self, ask: Pass) -> Exception:
        if failure := self.recording.failures.get(self.key(ask)):
            return (PromptTooLongError if failure.prompt_too_long else BackendError)(failure.error)
        what = "second thinking" if ask.opening else f"a {ask.mode} pass"
        return NotRecordedError(f"{what} was not recorded with this prompt, sample and budget")


def _serves(take: Take, ask: Pass) -> bool:
    """A pass that ended by itself is the same pass under any smaller budget that it fits.

    That needs a seed. Without one, the passes that do not fit would get a second chance to be short.
    """

    def fits(spent: int, ended: bool, recorded: int | None, asked: int | None) -> bool:
        seeded = ask.policy.seed is not None and not ask.thought  # which has used up a part of the budget
        return asked == recorded or (seeded and ended and spent < (asked or inf) <= (recorded or inf))

    policy, ended = ask.policy, take.finish_reason != "length"
    return fits(take.text_tokens, ended, take.answer_budget, ask.answer_budget) and (
        ask.mode != "thinking"
        or fits(take.reasoning_tokens, not take.cut_off, take.thinking_budget, policy.thinking_budget)
    )


def _fingerprint(name: str) -> str:
    """A hub name as it is, or a digest of a folder's model files that changes whenever one is written."""
    if not (folder := Path(name).expanduser()).is_dir():
        return name
    files = sorted(
        each for pattern in ("*.safetensors", "*config.json", "*.jinja") for each in folder.glob(pattern)
    )
    return _digest([str(folder.resolve()), *((each.name, each.stat().st_mtime_ns) for each in files)])


def _digest(value: object) -> str:
    return blake2b(to_json(value), digest_size=16).hexdigest()
