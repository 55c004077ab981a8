"""How the gate reads a model on raw tokens: by the chances of its next token."""

from ft_graph._support.blocking import Lazy
from ft_graph.backends import Backend
from ft_graph.dialects import Dialect, prompts
from ft_graph.dialects.schemas import offered_tools
from ft_graph.models.cursor import Cursor
from ft_graph.models.sampling import first_request
from ft_graph.passes import Pass

SURE_OF_A_CALL = 0.8


class RawJudge:
    def __init__(self, dialect: Lazy[Dialect], backend: Backend) -> None:
        self._dialect, self._backend = dialect, backend

    async def would_call(self, ask: Pass) -> bool:
        opening = (await self._dialect.aget()).family.calls.start or '{"'
        likeliest = await self._likeliest(ask)
        begins = (chance for token, chance in likeliest.items() if token[1:] and opening.startswith(token))
        return sum(begins) >= SURE_OF_A_CALL

    async def first_words(self, ask: Pass, *, in_english: bool) -> dict[str, float]:
        lead = (await self._dialect.aget()).family.answer if offered_tools(ask.policy) else ""
        return await self._likeliest(ask, lead + prompts.IN_ENGLISH * in_english)

    async def _likeliest(self, ask: Pass, lead: str = "") -> dict[str, float]:
        dialect, window = await self._dialect.aget(), await self._backend.context_window()
        prompt = dialect.vocabulary.encode(dialect.prompt(ask) + lead, up_to=window)
        start = Cursor(self._backend, dialect.vocabulary, window, first_request(ask, prompt, {}))
        return await start.likeliest()
