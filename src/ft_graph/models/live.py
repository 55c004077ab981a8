"""A live model: a dialect to write its prompts in, and a backend to continue them."""

from dataclasses import replace

from ft_graph._support.blocking import Lazy
from ft_graph.backends import Backend
from ft_graph.dialects import Dialect
from ft_graph.dialects.schemas import check_schemas
from ft_graph.latent.config import CheckpointConfig
from ft_graph.models.budgets import Budgets, default_budgets, fit_budgets
from ft_graph.models.cursor import Cursor
from ft_graph.models.gate import Gate
from ft_graph.models.raw_pass import RawPass
from ft_graph.models.sampling import first_request
from ft_graph.passes import Capabilities, Draft, Listener, Pass


class LiveModel:
    def __init__(
        self,
        name: str,
        dialect: Lazy[Dialect],
        backend: Backend,
        checkpoint: CheckpointConfig | None = None,
        gate: Gate | None = None,
    ) -> None:
        self.name, self.dialect, self.backend = name, dialect, backend
        self.checkpoint, self.gate = checkpoint, gate

    async def capabilities(self) -> Capabilities:
        return Capabilities(
            prefix=True,
            markers=(await self.dialect.aget()).thinks,
            logprobs=self.gate is not None,
            schema=True,
            codebook=self.checkpoint.task if self.checkpoint and self.checkpoint.changes_the_model else None,
        )

    async def generate(self, ask: Pass, listen: Listener) -> Draft:
        ask, start, budgets = await self._prepare(ask)
        return await RawPass(ask, self.dialect.get(), budgets, listen).run(start)

    async def score(self, ask: Pass) -> float | None:
        _, start, _ = await self._prepare(ask)
        if ask.mode == "codebook" or (self.checkpoint and not self.checkpoint.changes_the_model):
            score = await self.backend.score(start.request.prompt, start.request.affinity)
            if ask.mode == "codebook" or score is not None:  # a turn unlike the router's is left to the gate
                return score
        return await self.gate.score(ask) if self.gate else None

    async def context_window(self) -> int:
        return await self.backend.context_window()

    def close(self) -> None:
        """Frees its weights, for every model that shares them. They load again on the next use."""
        self.backend.close()

    async def _prepare(self, ask: Pass) -> tuple[Pass, Cursor, Budgets]:
        check_schemas(ask.policy)
        dialect, window = await self.dialect.aget(), await self.backend.context_window()
        slots: tuple[int, ...] = ()
        if self.checkpoint and ask.mode == "codebook":
            ask = replace(ask, policy=ask.policy.replace(task=self.checkpoint.task))
            slots = self.checkpoint.slot_ids
        prompt = [*dialect.vocabulary.encode(dialect.prompt(ask), up_to=window), *slots]
        budgets = fit_budgets(ask, default_budgets(dialect.thinks), prompt=len(prompt), window=window)
        request = first_request(ask, prompt, dialect.generation_config)
        return ask, Cursor(self.backend, dialect.vocabulary, window, request), budgets
