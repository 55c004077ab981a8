"""Writes a conversation with a model's chat template, so that nothing is lost on the way."""

import json
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property
from itertools import count
from typing import Any

from ft_graph.dialects import prompts
from ft_graph.dialects.families import Family
from ft_graph.dialects.jinja import CALLING, QUESTION, REFUSALS, RESULT, TOOL, Jinja
from ft_graph.dialects.masks import Masks, masks_in
from ft_graph.dialects.rewrites import (
    alternating,
    no_system,
    one_system,
    quoted_result,
    single_calls,
    with_system,
)
from ft_graph.dialects.tool_calls import write_call
from ft_graph.dialects.vocabulary import BREAK, Vocabulary
from ft_graph.errors import InputError
from ft_graph.passes import Message


class Template:
    def __init__(
        self,
        source: str,
        vocabulary: Vocabulary,
        special_tokens: dict[str, Any],
        family: Family | None = None,
    ) -> None:
        self._jinja, self._quote = Jinja(source, special_tokens), vocabulary.quote
        self.family = family or self._jinja.family()

    def render(
        self,
        messages: list[Message],
        tools: Sequence[dict[str, Any]],
        *,
        thinking: bool,
        today: date | None = None,
    ) -> str:
        """The prompt up to the assistant's next turn. Nothing in the messages or tools acts as a marker.

        It is the first way of putting the conversation in which the template keeps every text, in order.
        """
        masks, messages, tools = Masks(), self._quote(messages), self._quote(tools)
        if tools and not self._lists_tools:
            listed = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in tools)
            example = write_call("the tool's name", {"an argument's name": "its value"}, self.family.calls)
            messages, tools = with_system(messages, prompts.TOOLS.format(tools=listed, call=example)), ()
        tools = [{**tool, "function": {**tool["function"], **_described(tool)}} for tool in tools]
        variables, fault = self.family.on if thinking else self.family.off, "it drops a part of it"
        jinja = self._jinja.dated(today) if today else self._jinja

        for plainer in self._ways([self._masked(each, masks, thinking) for each in messages], masks):
            try:
                rendered = jinja.render(list(self._fields(plainer, masks)), tools, **variables)
            except REFUSALS as error:
                fault = str(error)
                continue
            if _keeps(rendered, plainer):
                # A template may write a tool with Python's `repr`, which would spell the break out.
                return masks.reveal(rendered.replace(repr(BREAK)[1:-1], BREAK))
        raise InputError(f"The model's chat template refuses this conversation: {fault}")

    def follow_up(self, text: str) -> str:
        """What ends the assistant's turn, has the user say `text`, and starts the assistant's next."""
        turns = [QUESTION, {"role": "assistant", "content": "probe_turn"}, {"role": "user", "content": text}]
        return self._jinja.render(turns, **self.family.on).rpartition("probe_turn")[2]

    @cached_property
    def has_switch(self) -> bool:
        """Whether the template itself closes the reasoning when thinking is off."""
        return self._jinja.probe(**self.family.off).rstrip().endswith(self.family.end_think.strip())

    def _ways(self, messages: list[Message], masks: Masks) -> Iterator[list[Message]]:
        """The conversation as it is, and then ever plainer."""
        yield (messages := messages if self._writes_calls else self._calls_as_text(messages, masks))
        yield (messages := one_system(messages))
        yield single_calls(messages)
        yield (messages := alternating(self._calls_as_text(messages, masks)))
        yield no_system(messages)

    def _calls_as_text(self, messages: list[Message], masks: Masks) -> list[Message]:
        written = []
        for message in messages:
            calls = [
                masks.hide(write_call(masks.reveal(call["name"]), call["args"], self.family.calls))
                for call in message.get("tool_calls", [])
            ]
            if calls:
                content = "\n".join([message["content"], *calls]).lstrip()
                message = Message(role="assistant", content=content, reasoning=message.get("reasoning", ""))
            written.append(quoted_result(message) if message["role"] == "tool" else message)
        return written

    def _masked(self, message: Message, masks: Masks, thinking: bool) -> Message:
        masked = Message(role=message["role"], content=masks.hide(message["content"]))
        masked["tool_calls"] = [
            {**call, "name": masks.hide(call["name"])} for call in message.get("tool_calls", [])
        ]
        # With thinking off, a template may give every turn an empty block, and ours would be a second.
        if thinking or self._reasoning_field or not self.family.think:
            masked["reasoning"] = message.get("reasoning", "")
        return masked

    def _fields(self, messages: list[Message], masks: Masks) -> Iterator[dict[str, Any]]:
        """The messages in the fields that templates read. A result answers the first call still open."""
        ids, unanswered = (f"{number:09}" for number in count()), list[dict[str, Any]]()
        for message in messages:
            fields: dict[str, Any] = {"role": message["role"], "content": message["content"]}
            if calls := message.get("tool_calls"):
                functions = [{"name": call["name"], "arguments": call["args"]} for call in calls]
                fields["tool_calls"] = [
                    {"type": "function", "id": next(ids), "function": f} for f in functions
                ]
                unanswered = list(fields["tool_calls"])
            elif message["role"] == "tool" and unanswered:
                call = unanswered.pop(0)
                fields |= {"tool_call_id": call["id"], "name": call["function"]["name"]}

            if (reasoning := message.get("reasoning")) and self._reasoning_field:
                fields[self._reasoning_field] = masks.hide(reasoning)
            elif reasoning:
                block = self.family.think + reasoning + (self.family.end_think or "\n\n")
                fields["content"] = masks.hide(block) + message["content"]
            yield fields

    @cached_property
    def _lists_tools(self) -> bool:
        """Whether it lists the tools, and has the model call them in a form that is read here."""
        listing, start = self._jinja.probe(tools=[TOOL]), self.family.calls.start
        unknown_form = "probe_value" in self._jinja.probe(CALLING, RESULT, tools=[TOOL])
        return "probe_tool" in listing and (self._writes_calls or (start in listing and not unknown_form))

    @cached_property
    def _writes_calls(self) -> bool:
        return self._jinja.writes_calls(self.family)

    @cached_property
    def _reasoning_field(self) -> str | None:
        turn = CALLING if self._writes_calls else {"role": "assistant", "content": ""}
        fields = ("reasoning_content", "thinking", "reasoning")
        return next(
            (f for f in fields if "probe_thought" in self._jinja.probe(turn | {f: "probe_thought"})), None
        )


def _described(tool: dict[str, Any]) -> dict[str, str]:
    return {"description": tool["function"].get("description") or ""}


def _keeps(rendered: str, messages: list[Message]) -> bool:
    """Whether every text and call is there, in order. A template may put each result beside its call."""
    texts = masks_in("".join(message["content"] for message in messages))
    said = [
        each["content"] + "".join(call["name"] for call in each.get("tool_calls", []))
        for each in messages
        if each["role"] != "tool"
    ]
    shown = masks_in(rendered)
    return all(
        [mask for mask in shown if mask in wanted] == list(wanted)
        for wanted in (dict.fromkeys(texts), dict.fromkeys(masks_in("".join(said))))
    )
