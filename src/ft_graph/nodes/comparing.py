"""Compares two responses. Where the rules read no answer in one, the model is asked which it gave."""

import asyncio
import re
from dataclasses import replace

from ft_graph.dialects import prompts
from ft_graph.errors import BackendError, PromptTooLongError
from ft_graph.events import VerdictEvent
from ft_graph.nodes.branch import Progress
from ft_graph.nodes.state import Check
from ft_graph.nodes.turn import Turn
from ft_graph.passes import Draft, Message, Model, Pass
from ft_graph.policy import Policy

ENDING = 300  # characters of a response that the model is shown, to judge it by


def as_read(draft: Draft) -> Draft:
    """The response as the check reads it: with a box around the answer that it was asked to state.

    A number is boxed where the reply has it, since "rose 7%" and "fell 7%" are not one answer.
    """
    if not (stated := draft.get("stated")):
        return draft
    if number := re.fullmatch(r"[\\$]*(-?[\d.]+)[\\%]*", stated["answer"].replace(",", "")):
        written = ",?".join(map(re.escape, number[1]))
        line = rf"(?s:.*)^(.*)(?<![\w.,/^{{-])({written}(?:\.0+)?)(?![\w/^}}]|[.,]\d)(.*)"
        if found := re.match(line, draft["text"][-2000:].replace("**", ""), re.MULTILINE):
            return draft | {"text": f"{found[1]}\\boxed{{{found[2]}}}{found[3]}"}
    return draft | {"text": f"\\boxed{{{stated['answer']}}}"}


def answer_of(turn: Turn, draft: Draft) -> str | None:
    return turn.checker.answer(as_read(draft))


def can_disagree(turn: Turn, draft: Draft | None) -> bool:
    return draft is not None and turn.checker.can_disagree(as_read(draft))


async def with_answer(progress: Progress, model: Model, ask: Pass, draft: Draft) -> Draft:
    """The draft of `ask`, with its answer stated if it is prose that has one. The tokens are the branch's."""
    turn, is_prose = progress.turn, draft["finish_reason"] == "stop" and ask.policy.response_schema is None
    if not is_prose or ask.policy.task != "auto" or can_disagree(turn, draft):
        return draft
    if not (await model.capabilities()).prefix:
        return draft
    thought = draft["reasoning"] if ask.mode == "thinking" else ""
    asked = replace(ask, goal="statement", thought=thought, reply=draft["text"], longest=None)
    statement = await model.generate(asked, lambda piece: progress.note(piece, ask.sample))
    return draft | {"stated": statement.get("stated")}


async def compare(turn: Turn, first: Draft | None, second: Draft | None) -> Check:
    if not (first and second):
        return Check(verdict="unchecked", answers=[answer_of(turn, first) if first else None, None])
    verdict, answers = await turn.checker.acompare(as_read(first), as_read(second))
    return Check(verdict=verdict, answers=list(answers))


async def judged(progress: Progress, check: Check, first: Draft, second: Draft | None) -> Check:
    """Has the model read two answers that the rules could not compare. It can only confirm their suspicion.

    So "went down 12 times" comes to agree with "12", but no two values that differ ever do.
    """
    turn, model = progress.turn, progress.turn.setup.model
    is_open = check["verdict"] == "incomparable" and turn.policy.task == "auto" and not turn.is_late
    if not (is_open and second and (await model.capabilities()).logprobs):
        return check
    suspicion = await asyncio.to_thread(turn.checker.suspicion, as_read(first), as_read(second))
    if suspicion == "incomparable":
        return check
    question = next(each["content"] for each in reversed(turn.messages) if each["role"] == "user")
    text = prompts.SAME_ANSWER.format(
        question=question[-2 * ENDING :], first=ending(first), second=ending(second)
    )
    ask = Pass(
        [Message(role="user", content=text)], "nothinking", Policy(nothinking_temperature=0), longest=3
    )
    try:
        said = await model.generate(ask, lambda piece: progress.note(piece._replace(text=""), lane=0))
    except BackendError, PromptTooLongError:  # the turn can do without
        return check
    confirms = re.match(r"\W*yes\b" if suspicion == "agree" else r"\W*no\b", said["text"], re.IGNORECASE)
    return check | {"verdict": suspicion} if confirms else check


def ending(draft: Draft) -> str:
    """Thinking that was paused has no reply yet."""
    stated = draft.get("stated")
    text = draft["text"] or f"{draft['reasoning']}\n{prompts.ANY_ANSWER} {stated and stated['answer']}"
    return text[-ENDING:]


def announce(turn: Turn, check: Check) -> Check:
    turn.emit(VerdictEvent(type="verdict", message_id=turn.message_id, **check))
    return check
