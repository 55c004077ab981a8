"""Turns problems and hints into the token sequences of each stage, with the prompts that serving uses."""

import zlib
from dataclasses import dataclass
from datetime import date, timedelta

from ft_graph.dialects import Dialect, prompts
from ft_graph.evaluation.problems import Problem
from ft_graph.policy import Policy
from ft_graph.training.examples import Example
from ft_graph.training.hints import Hint, ask, with_hint

DAYS = [date(2026, 1, 1) + timedelta(days) for days in range(0, 5 * 365, 29)]  # each compiles the template


@dataclass(frozen=True)
class Lessons:
    dialect: Dialect
    policy: Policy
    slot_ids: tuple[int, ...]

    def slotted(self, problem: Problem) -> Example:
        """The prompt, then the slots."""
        return Example(self.dialect.vocabulary.encode(self._prompt(problem)), self.slot_ids)

    def hinted(self, problem: Problem, hint: Hint) -> Example:
        """The student's prompt up to the hint, then the hint."""
        vocabulary = self.dialect.vocabulary
        prompt, text = self._prompt(problem, hint), vocabulary.quote(hint.text)
        return Example(vocabulary.encode(prompt[: prompt.rindex(text)]), vocabulary.encode(text))

    def solved(self, problem: Problem, hint: Hint | None, *, write_hint: bool) -> Example | None:
        """The prompt and the slots, then the reference solution, or else the student's verified one."""
        if not (solution := reference(problem) or (hint and hint.response)):
            return None
        vocabulary = self.dialect.vocabulary
        text = f"{hint.text}\n\n{solution}" if hint and write_hint else solution
        after_turn = vocabulary.encode(self.dialect.template.follow_up(""))
        end = next((token for token in after_turn if token in vocabulary.end_ids), min(vocabulary.end_ids))
        prompt, slots = self.slotted(problem)
        return Example([*prompt, *slots], [*vocabulary.encode(vocabulary.quote(text)), end])

    def _prompt(self, problem: Problem, hint: Hint | None = None) -> str:
        question = with_hint(problem.question, hint.text) if hint else problem.question
        return self.dialect.prompt(ask(question, "codebook", self.policy), today=day_of(problem))


def day_of(problem: Problem) -> date:
    """Its date, for a template that writes one. Today's would be learnt, and undo a run at midnight."""
    return DAYS[zlib.crc32(problem.question.encode()) % len(DAYS)]


def reference(problem: Problem) -> str | None:
    """The problem's own solution, ending as the prompt asks."""
    if not problem.solution or problem.task == "code" or "\\boxed" in problem.solution:
        return problem.solution
    return f"{problem.solution}\n\n{prompts.FINAL_ANSWER}{problem.answer}}}"
