"""A chat as a model. It cannot go on from a prefix, so what would be put in its turn is put in the user's."""

import asyncio
import time
from contextlib import aclosing
from dataclasses import replace

from ft_graph.dialects import prompts
from ft_graph.dialects.dialect import instructed
from ft_graph.dialects.rewrites import with_user
from ft_graph.dialects.schemas import most_calls, offered_tools, required_call
from ft_graph.dialects.tool_calls import Calls
from ft_graph.errors import BackendError, PromptTooLongError
from ft_graph.models.budgets import default_budgets
from ft_graph.models.chat.judge import ChatJudge
from ft_graph.models.chat.protocol import Chat
from ft_graph.models.chat.reply import Reply
from ft_graph.models.gate import Gate
from ft_graph.models.transcript import Transcript
from ft_graph.passes import Capabilities, Draft, Listener, Message, Model, Pass, Piece


class ChatModel:
    def __init__(
        self, name: str, chat: Chat, *, unthinking: Model | None = None, may_be_silent: bool = False
    ) -> None:
        """A chat that has no switch leaves NoThinking to `unthinking`."""
        self.name, self.chat, self.unthinking = name, chat, unthinking
        self.may_be_silent = may_be_silent
        self.gate = Gate(ChatJudge(chat))

    async def capabilities(self) -> Capabilities:
        return Capabilities(markers=True, logprobs=True, schema=True)

    async def score(self, ask: Pass) -> float | None:
        return await self.gate.score(ask)

    async def context_window(self) -> int | None:
        return await self.chat.context_window()

    def close(self) -> None:
        self.chat.close()

    async def generate(self, ask: Pass, listen: Listener) -> Draft:
        if self.unthinking and ask.mode != "thinking":
            return await self.unthinking.generate(ask, listen)
        policy, out, demanded = ask.policy, Transcript(listen), required_call(ask.policy)
        # A schema would forbid a call, so the model is first left free to make one.
        defers = policy.response_schema is not None and bool(offered_tools(policy))
        reply, calls = await self._converse(ask, out, free=defers)
        draft = Draft(
            reasoning=out.reasoning.text,
            text=out.text.text,
            tool_calls=calls.valid[: most_calls(policy)],
            invalid_tool_calls=calls.invalid[: most_calls(policy)],
            finish_reason="length" if reply.reached_budget else "tool_calls" if calls.valid else "stop",
            cut_off=reply.interrupted == "length",
            input_tokens=reply.input_tokens,
            looped=reply.interrupted == "halted",
            late=reply.interrupted == "late",
        )
        if calls or draft["text"] or reply.stops.rest or self.may_be_silent:
            return draft
        if demanded and not reply.interrupted:
            raise BackendError(f"{self.name} made no call, though tool_choice demands one.")
        if ask.mode != "thinking" and not defers:
            raise BackendError(f"{self.name} gave an empty reply.")
        answer = await self._conclude(ask, out, with_tools=not defers or reply.interrupted is not None)
        return draft | {
            "text": answer["text"],
            "tool_calls": answer["tool_calls"],
            "invalid_tool_calls": answer["invalid_tool_calls"],
            "finish_reason": answer["finish_reason"],
        }

    async def _converse(self, ask: Pass, out: Transcript, *, free: bool) -> tuple[Reply, Calls]:
        policy, budgets = ask.policy, default_budgets(markers=True).under(ask)
        # Second thinking's candidates come before the think marker, as in JointThinking's Table 5.
        messages = with_user(instructed(ask), ask.opening) if ask.opening else instructed(ask)
        sent = replace(
            ask, messages=messages, policy=policy.replace(response_schema=None) if free else policy
        )
        reply = Reply(ask, budgets, out, shown=not (free or required_call(policy)))
        # A server that hides the reasoning sends nothing meanwhile, so the deadline needs a timer.
        patience = ask.close_at - time.time() if ask.close_at and ask.mode == "thinking" else None
        try:
            async with asyncio.timeout(patience) as thinking, aclosing(self.chat.stream(sent)) as stream:
                async for said in stream:
                    if reply.hear(said):
                        break
                    if reply.answering and not thinking.expired():
                        thinking.reschedule(None)
        except TimeoutError:
            reply.interrupted = "late"
        return reply, reply.end()

    async def _conclude(self, ask: Pass, out: Transcript, *, with_tools: bool) -> Draft:
        """Asks without thinking for the answer that a reply lacks, showing the model its notes."""
        policy = ask.policy if with_tools else ask.policy.replace(tool_choice="none")
        asked, notes = replace(ask, mode="nothinking", policy=policy, opening=""), out.reasoning.text

        def listen(piece: Piece) -> None:
            out.write("text", piece.text * (piece.kind == "text"), piece.tokens)

        while notes:
            shown = [Message(role="assistant", content=notes), Message(role="user", content=prompts.CONCLUDE)]
            try:
                return await self.generate(replace(asked, messages=[*ask.messages, *shown]), listen)
            except PromptTooLongError:  # they filled the window, and their end is nearest to an answer
                notes = notes[len(notes) // 2 + 1 :]
        return await self.generate(asked, listen)
