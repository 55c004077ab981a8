"""What every node works with: the conversation, the policy, the models and the turn's two streams."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessageChunk, BaseMessage

from ft_graph.answers import Checker
from ft_graph.events import Event
from ft_graph.nodes.conversation import read_conversation
from ft_graph.nodes.log import Log
from ft_graph.nodes.state import State
from ft_graph.passes import Message, Mode, Model, Pass, Router
from ft_graph.policy import Policy, Task

THINKING_SHARE = 2 / 3  # of a deadline


@dataclass(frozen=True)
class Setup:
    """What a graph is built with."""

    model: Model
    fast_model: Model
    policy: Policy
    compare: Callable[[str, str], bool] | None = None
    router: Router | None = None
    log: Log | None = None


@dataclass(frozen=True)
class Turn:
    setup: Setup
    policy: Policy
    history: Sequence[BaseMessage]
    message_id: str
    emit: Callable[[Event], None]
    """Sends an event on the custom stream."""
    push: Callable[[AIMessageChunk], object]
    """Sends a chunk of the reply on the messages stream."""
    began: float = field(default_factory=lambda: time.time())

    @classmethod
    def begin(cls, setup: Setup, state: State, context: object, *streams: Any) -> Turn:
        return cls(setup, setup.policy.under(context), state["messages"], f"ft-{uuid4()}", *streams)

    @classmethod
    def resume(cls, setup: Setup, state: State, context: object, *streams: Any) -> Turn:
        plan = state["plan"]
        turn = cls(
            setup, Policy.model_validate(plan["policy"]), state["messages"], plan["message_id"], *streams
        )
        return replace(turn, began=plan.get("began", turn.began))

    @cached_property
    def messages(self) -> list[Message]:
        return read_conversation(self.history)

    @cached_property
    def checker(self) -> Checker:
        policy = self.policy
        return Checker(policy.task, policy.tool_schemas, policy.response_schema, self.setup.compare)

    def suits(self, codebook: Task | None) -> bool:
        """A codebook answers only what it was trained for: one plain question of its own task."""
        policy = self.policy
        return (
            codebook is not None
            and policy.task in ("auto", codebook)
            and not policy.tool_schemas
            and policy.response_schema is None
            and sum(message["role"] != "system" for message in self.messages) == 1
        )

    def ask(self, mode: Mode, *, sample: int = 0, opening: str = "") -> Pass:
        close_at = self.policy.deadline and self.began + self.policy.deadline * THINKING_SHARE
        return Pass(self.messages, mode, self.policy, sample, opening, close_at, self.message_id)

    @property
    def is_late(self) -> bool:
        """Whether thinking must have ended, for the answer to meet the deadline."""
        return self.ask("thinking").is_late

    def say(self, block: dict[str, Any]) -> None:
        """Streams part of a content block of the reply. What is said is never withdrawn."""
        self.push(AIMessageChunk(content=[block], id=self.message_id))
