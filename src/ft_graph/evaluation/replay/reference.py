"""Where there is no gold: a Thinking pass of its own is the reference, and the graph's check the grader."""

from typing import NamedTuple

from ft_graph.nodes.branch import Progress, ran_out
from ft_graph.nodes.comparing import answer_of, can_disagree, compare, judged, with_answer
from ft_graph.nodes.turn import Turn
from ft_graph.passes import Draft

SAMPLE = 100  # past every lane and voter, so that `think` is a second sample, and its agreement the floor


class Reference(NamedTuple):
    turn: Turn
    draft: Draft
    spent: tuple[int, int]
    """Tokens, and those of them that were reasoning."""

    @classmethod
    async def of(cls, turn: Turn) -> Reference:
        progress = Progress(turn, "thinking")
        draft = await progress.run(turn.setup.model, turn.ask("thinking", sample=SAMPLE))
        return cls(
            turn,
            draft if ran_out(draft) else await stated(turn, draft),
            (progress.tokens, progress.reasoning_tokens),
        )

    @property
    def answer(self) -> str | None:
        """None if nothing can be compared with it."""
        is_firm = not ran_out(self.draft) and can_disagree(self.turn, self.draft)
        return answer_of(self.turn, self.draft) if is_firm else None

    async def verdict(self, draft: Draft) -> tuple[str, str | None]:
        """The check's, and the answer that it read in `draft`."""
        draft = await stated(self.turn, draft)
        check = await compare(self.turn, draft, self.draft)
        check = await judged(Progress(self.turn, "thinking"), check, draft, self.draft)
        return check["verdict"], check["answers"][0]


async def stated(turn: Turn, draft: Draft) -> Draft:
    """From the reply alone, since reading its reasoning again would cost far more."""
    return await with_answer(Progress(turn, "nothinking"), turn.setup.model, turn.ask("nothinking"), draft)
