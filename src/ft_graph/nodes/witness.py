"""The draft as witness: thinking stops as soon as it arrives at the answer of an independent draft."""

import re
from dataclasses import replace

from ft_graph.nodes.branch import Progress, ran_out
from ft_graph.nodes.comparing import answer_of, compare, judged
from ft_graph.nodes.state import Check, Result
from ft_graph.nodes.turn import Turn
from ft_graph.passes import Draft, Pass

BRIEF = 512  # tokens of brief thinking, after which a question has shown itself to need the full kind
LONGEST_DRAFT = 640
SHORT_DRAFT = 400


class Thought:
    """A branch's thinking, which goes on a stretch at a time."""

    def __init__(self, turn: Turn, progress: Progress, earlier: Draft | None = None) -> None:
        self.turn, self.progress = turn, progress
        self.earlier = f"{earlier['reasoning']}\n\n" if earlier and earlier["reasoning"] else ""
        self.own, self.gap = "", ""

    async def go_on(self, ask: Pass) -> Draft:
        """Runs one more pass. Its draft holds all of the branch's reasoning."""
        ask = replace(ask, thought=self.earlier + self.own + self.gap)
        draft = await self.progress.run(self.turn.setup.model, ask, lead=self.gap)
        self.own += self.gap + draft["reasoning"] if draft["reasoning"] else ""
        self.gap = ("\n\n" if draft.get("paused") else "\n") if self.own else ""
        return draft | {"reasoning": self.own}


async def think_briefly(turn: Turn, progress: Progress) -> Draft:
    """Until the model is sure of an answer, or has had the tokens for it."""
    thought, ask = Thought(turn, progress), replace(turn.ask("thinking"), goal="interim", brief=True)
    while True:
        draft = await thought.go_on(ask)
        if is_sure(turn, draft) or not draft.get("paused") or progress.tokens >= BRIEF:
            return draft


async def think_fully(
    turn: Turn, progress: Progress, brief: Draft | None, witness: Result
) -> tuple[Check, Draft]:
    """Goes on from the brief thinking as `think` would, and replies itself unless the draft is confirmed."""
    thought, ask = Thought(turn, progress, brief), turn.ask("thinking")
    draft = witness["draft"]
    may_confirm = draft and draft["finish_reason"] == "stop" and answer_of(turn, draft) is not None
    while may_confirm:
        interim = await thought.go_on(replace(ask, goal="interim"))
        check, reply = await confirmed(progress, interim, witness)
        if reply:
            return check, reply
        may_confirm = interim.get("paused", False)
    reply = await thought.go_on(ask)
    return await compare(turn, reply, draft), reply


async def confirmed(progress: Progress, interim: Draft, witness: Result) -> tuple[Check, Draft | None]:
    """The check, and the witness's draft as the reply if it is confirmed or there is no time for another."""
    turn, draft = progress.turn, witness["draft"]
    check, sure = await compare(turn, interim, draft), is_sure(turn, interim, witness)
    check = await judged(progress, check, interim, draft) if sure else check
    agree = sure and check["verdict"] == "agree"
    if not ((agree or turn.is_late) and draft and draft["finish_reason"] == "stop"):
        return check, None
    return check, interim | {
        "text": draft["text"],
        "paused": False,
        "late": not agree,
        "stated": draft.get("stated"),
    }


def is_sure(turn: Turn, thinking: Draft, witness: Result | None = None) -> bool:
    """Whether the answer so far is more than a guess, which could match a wrong draft by chance.

    That chance is high where there are few answers to choose from, or where a long draft shows the question
    to be hard. A quarter of the doubt is allowed there.
    """
    if not (stated := thinking.get("stated")):
        return False
    if not (thinking.get("paused") or ran_out(thinking)):
        return True
    is_plain = re.search(r"\d", stated["answer"]) and not (witness and witness["tokens"] > SHORT_DRAFT)
    doubt = (1 - turn.policy.confidence) / (1 if is_plain else 4)
    return (stated["confidence"] or 0) >= 1 - doubt
