"""Concise hints that leak nothing and lead the student to the right answer: LC-FT's section 3.1."""

import asyncio
import re
from dataclasses import dataclass
from typing import NamedTuple

from ft_graph.answers import extract_code, leaks_answer
from ft_graph.evaluation.grading import Grader
from ft_graph.evaluation.problems import Problem
from ft_graph.evaluation.replay import RecordedModel
from ft_graph.passes import Message, Mode, Pass
from ft_graph.policy import Policy
from ft_graph.training.settings import HintSettings

REQUEST = """\
Write a hint for the problem below: one to three sentences that name a strategy for solving it.
{rule} Reply with the hint alone.

Problem:
{question}"""
NO_ANSWER = "Do not state the final answer."
NO_CODE = "Use plain words and no code."
REFERENCE = "\n\nThe solution, which the student must not see:\n{solution}"
RETRY = "That hint failed. {reason} Write a different one."
HINTED = "{question}\n\nHint:\n{hint}"

_CODE = re.compile(r"```|~~~|\bdef \w+\(|\blambda [\w, ]*:|^\s*return \S*[(\[]", re.M)
_TELLING_LINE = 16  # characters, spaces aside; shorter lines, such as `return result`, are in any program


class Hint(NamedTuple):
    text: str
    response: str
    """The student's verified answer, given the hint."""


@dataclass(frozen=True)
class HintWriter:
    teacher: RecordedModel
    student: RecordedModel
    grade: Grader
    policy: Policy
    settings: HintSettings

    async def write(self, problem: Problem) -> Hint | None:
        """The first valid hint. The teacher is asked again with every failure so far."""
        messages = [Message(role="user", content=request(problem))]
        policy = Policy(seed=self.policy.seed, answer_budget=self.settings.budget)
        for _ in range(self.settings.attempts):
            take = await self.teacher.record(Pass(list(messages), "nothinking", policy))
            hint = whole_sentences(take.text) if take.finish_reason == "length" else take.text.strip()
            if isinstance(outcome := await self.verify(problem, hint), Hint):
                return outcome
            messages.append(Message(role="assistant", content=hint or "(nothing)"))
            messages.append(Message(role="user", content=RETRY.format(reason=outcome)))
        return None

    async def verify(self, problem: Problem, hint: str) -> Hint | str:
        """The accepted hint, or why it is not accepted."""
        if not hint:
            return "It was empty."
        if await asyncio.to_thread(leaks, hint, problem):
            return "It held code." if problem.task == "code" else "It gave the answer away."
        greedy = self.policy.replace(nothinking_temperature=0.0)
        take = await self.student.record(ask(with_hint(problem.question, hint), "nothinking", greedy))
        if take.finish_reason == "length":
            return "The student ran out of room."
        grade = await asyncio.to_thread(self.grade, problem, take.text)
        if grade.correct:
            return Hint(hint, take.text)
        return grade.detail or f"The student answered {grade.answer}, which is wrong."


def ask(question: str, mode: Mode, policy: Policy) -> Pass:
    return Pass([Message(role="user", content=question)], mode, policy)


def with_hint(question: str, hint: str) -> str:
    return HINTED.format(question=question, hint=hint)


def request(problem: Problem) -> str:
    text = REQUEST.format(rule=NO_CODE if problem.task == "code" else NO_ANSWER, question=problem.question)
    solution = problem.solution or problem.answer
    return text + REFERENCE.format(solution=solution) if solution else text


def leaks(hint: str, problem: Problem) -> bool:
    """For code, a leak is any definition or block, or a line of the reference solution."""
    if problem.task != "code":
        return leaks_answer(hint, problem.answer)
    lines = ["".join(line.split()) for line in (extract_code(problem.solution or "") or "").splitlines()]
    squeezed = "".join(hint.split())
    return bool(_CODE.search(hint)) or any(len(line) >= _TELLING_LINE and line in squeezed for line in lines)


def whole_sentences(text: str) -> str:
    found = re.match(r".*[.!?](?=\s)", text, re.S)
    return found[0].strip() if found else ""
