"""Consistency(q), and what it leads to: JointThinking's equations 3 and 4."""

from typing import Literal

from ft_graph.nodes.branch import Progress
from ft_graph.nodes.comparing import announce, can_disagree, compare, judged, with_answer
from ft_graph.nodes.state import State, Update
from ft_graph.nodes.turn import Turn
from ft_graph.nodes.witness import confirmed


async def consistency_check(state: State, turn: Turn) -> Update:
    thinking, nothinking = state["thinking"], state["nothinking"]
    if not (thinking and nothinking and (draft := thinking["draft"])):
        return {}
    progress = Progress(turn, "thinking", earlier=thinking)
    if state["plan"]["route"] == "witness":
        check, reply = await confirmed(progress, draft, nothinking)
        return {
            "check": announce(turn, check) if reply else None,
            "thinking": progress.result(reply or draft),
        }

    if can_disagree(turn, nothinking["draft"]):
        draft = await with_answer(progress, turn.setup.model, turn.ask("thinking"), draft)
    check = await compare(turn, draft, nothinking["draft"])
    check = await judged(progress, check, draft, nothinking["draft"])
    return {"check": announce(turn, check), "thinking": progress.result(draft)}


def after_check(state: State) -> Literal["second_thinking", "respond"]:
    check = state["check"]
    if state["plan"]["route"] == "witness":  # which has no verdict until it has a reply
        return "respond" if check else "second_thinking"
    return "second_thinking" if check and check["verdict"] == "disagree" else "respond"
