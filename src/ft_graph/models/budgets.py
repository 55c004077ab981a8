"""Fits a pass's token budgets into the context window."""

from typing import NamedTuple

from ft_graph.errors import InputError, PromptTooLongError
from ft_graph.passes import Model, Pass

RESERVE = 96  # for the text that closes the thinking, and for a forced answer
LEAST_ROOM = 16


class Budgets(NamedTuple):
    thinking: int
    answer: int

    def under(self, ask: Pass) -> Budgets:
        """These as the defaults for what the pass does not set."""
        return Budgets(ask.policy.thinking_budget or self.thinking, ask.answer_budget or self.answer)


def default_budgets(markers: bool) -> Budgets:
    return Budgets(thinking=16384, answer=4096) if markers else Budgets(thinking=2048, answer=2048)


def fit_budgets(ask: Pass, defaults: Budgets, *, prompt: int, window: int) -> Budgets:
    """The policy's budgets, shrunk if they must be so that the answer always has room."""
    policy = ask.policy
    for name in ("thinking_budget", "answer_budget"):
        if (budget := getattr(policy, name)) and budget > window:
            raise InputError(f"{name} is {budget:,} tokens, but the model's context window is {window:,}.")
    if (room := window - prompt - RESERVE) < LEAST_ROOM:
        raise PromptTooLongError(
            f"The prompt takes at least {prompt:,} tokens, which leaves no room for an answer in the model's "
            f"context window of {window:,}. History is never cut for you: shorten the conversation."
        )
    asked = defaults.under(ask)
    thinking = asked.thinking if ask.mode == "thinking" else 0
    answer = min(asked.answer, max(room - thinking, room // 2))
    return Budgets(min(thinking, room - answer), answer)


async def window_of(*models: Model) -> int | None:
    """The smallest context window, among the models that tell theirs."""
    told = [await each.context_window() for each in models if hasattr(each, "context_window")]
    return min(filter(None, told), default=None)
