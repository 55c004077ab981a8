"""Follows one reply of a chat: its reasoning, text and calls, within their budgets."""

import json
from collections import Counter
from typing import Any, Literal

from langchain_core.messages import ToolCallChunk
from langchain_core.messages.tool import invalid_tool_call, tool_call

from ft_graph.dialects.families import Family
from ft_graph.dialects.replies import ReplyReader
from ft_graph.dialects.splitter import Splitter
from ft_graph.dialects.tool_calls import Calls, new_id
from ft_graph.models.budgets import Budgets
from ft_graph.models.chat.protocol import Said
from ft_graph.models.loops import LoopWatch
from ft_graph.models.transcript import Transcript
from ft_graph.passes import Pass

Kind = Literal["reasoning", "text"]


class Reply:
    """A chunk counts as one token, until the usage tells how many there were."""

    def __init__(self, ask: Pass, budgets: Budgets, out: Transcript, *, shown: bool) -> None:
        self.ask, self.budgets, self.out, self.shown = ask, budgets, out, shown
        self.reader = ReplyReader(Family(), None)  # for reasoning that comes between markers in the text
        self.stops, self.loops = Splitter(ask.policy.stop), LoopWatch()
        self.counted, self.unseen, self.input_tokens = Counter[Kind](), 0, 0
        self.chunks: list[ToolCallChunk] = []
        self.answering = self.reached_budget = False
        self.interrupted: Literal["length", "halted", "late"] | None = None
        """Why its thinking was not heard to the end."""

    def hear(self, said: Said) -> bool:
        """Returns whether to stop listening."""
        self.chunks += said.calls
        self.answering |= bool(said.calls)
        for kind, text in [("reasoning", said.reasoning), *self.reader.feed(said.text)]:
            self._write(kind, text)
        if said.reasoning or said.text or said.calls:
            thinking = said.reasoning or (said.text and self.reader.kind == "reasoning")
            self._count("reasoning" if thinking else "text", 1)
        if usage := said.usage:
            self.input_tokens = usage["input_tokens"]
            self._settle(usage["output_tokens"], usage.get("output_token_details", {}).get("reasoning", 0))

        if self.answering or self.ask.mode != "thinking":
            self.reached_budget |= said.finish == "length" or self.counted["text"] > self.budgets.answer
            return bool(self.stops.rest) or self.counted["text"] > self.budgets.answer
        if said.finish == "length" or self.counted["reasoning"] >= self.budgets.thinking:
            self.interrupted = "length"
        return self.interrupted is not None

    def end(self) -> Calls:
        """Writes what was still held back."""
        (kind, held), _ = self.reader.finish()
        self._write(kind, held)
        self.out.write("text", self.stops.flush() if self.shown else "")
        return read_calls(self.chunks)

    def _write(self, kind: Kind, text: str) -> None:
        if kind == "text":
            self.answering |= bool(text.strip())
            self.out.write("text", self.stops.feed(text) if self.shown else "")
        elif text:
            self.out.write("reasoning", text)
            self.interrupted = "halted" if self.loops.feed(text) else self.interrupted

    def _count(self, kind: Kind, tokens: int) -> None:
        self.counted[kind] += tokens
        self.out.write(kind, "", tokens)

    def _settle(self, total: int, reasoning: int) -> None:
        """Counts what the chunks did not show: hidden reasoning, markers, several tokens in a chunk."""
        unseen = max(total - self.counted.total() - self.unseen, 0)
        hidden = min(max(reasoning - self.counted["reasoning"], 0), unseen)
        self._count("reasoning", hidden)
        self.out.count(unseen - hidden)
        self.unseen += unseen - hidden


def read_calls(chunks: list[ToolCallChunk]) -> Calls:
    """Joins the chunks of each call. Arguments that are not whole are never mended."""
    joined: list[dict[str, Any]] = []
    for chunk in chunks:
        call = next((each for each in reversed(joined) if each["index"] == chunk["index"]), None)
        if not call or (chunk["name"] and call["name"] and chunk["id"] != call["id"]):
            joined.append(call := {"index": chunk["index"], "id": chunk["id"], "name": "", "args": ""})
        call["name"] = call["name"] or chunk["name"] or ""
        call["args"] += chunk["args"] or ""

    calls = Calls([], [])
    for call in joined:
        named = {"name": call["name"], "id": call["id"] or new_id()}
        try:
            if not (isinstance(arguments := json.loads(call["args"] or "{}"), dict) and call["name"]):
                raise ValueError("a call needs a name, and an object of arguments")
            calls.valid.append(tool_call(**named, args=arguments))
        except ValueError as error:
            calls.invalid.append(invalid_tool_call(**named, args=call["args"], error=str(error)))
    return calls
