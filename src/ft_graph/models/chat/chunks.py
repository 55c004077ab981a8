"""The parts of a chat server's stream that are read here."""

from typing import Any

from langchain_core.messages import ToolCallChunk, UsageMetadata
from langchain_core.messages.tool import tool_call_chunk
from pydantic import BaseModel

from ft_graph.models.chat.protocol import Said


class Function(BaseModel):
    name: str | None = None
    arguments: str | None = None


class Call(BaseModel):
    index: int | None = None
    id: str | None = None
    function: Function = Function()

    def read(self) -> ToolCallChunk:
        return tool_call_chunk(
            name=self.function.name, args=self.function.arguments, id=self.id, index=self.index
        )


class Delta(BaseModel):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[Call] | None = None


class Candidate(BaseModel):
    token: str
    logprob: float | None


class Position(BaseModel):
    top_logprobs: list[Candidate] | None = None

    def read(self) -> dict[str, float]:
        """Two tokens may spell the same, and the likelier comes first."""
        return {
            each.token: each.logprob for each in reversed(self.top_logprobs or []) if each.logprob is not None
        }


class Logprobs(BaseModel):
    content: list[Position] | None = None


class Choice(BaseModel):
    delta: Delta = Delta()
    finish_reason: str | None = None
    logprobs: Logprobs | None = None


class Usage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    completion_tokens_details: dict[str, Any] | None = None

    def read(self) -> UsageMetadata:
        return UsageMetadata(
            input_tokens=self.prompt_tokens,
            output_tokens=self.completion_tokens,
            total_tokens=self.prompt_tokens + self.completion_tokens,
            output_token_details={
                "reasoning": (self.completion_tokens_details or {}).get("reasoning_tokens") or 0
            },
        )


class Chunk(BaseModel):
    choices: list[Choice]
    usage: Usage | None = None

    def read(self) -> Said:
        choice = self.choices[0] if self.choices else Choice()
        delta, positions = choice.delta, choice.logprobs.content if choice.logprobs else None
        return Said(
            reasoning=delta.reasoning or delta.reasoning_content or "",
            text=delta.content or "",
            calls=[call.read() for call in delta.tool_calls or ()],
            finish=choice.finish_reason,
            usage=self.usage.read() if self.usage else None,
            likeliest=[position.read() for position in positions or ()],
        )
