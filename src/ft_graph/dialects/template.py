"""A model's chat template, with what it leaves out (tools, reasoning) written in for it."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from ft_graph import prompts
from ft_graph.dialects.tool_calls import CALL, write_call
from ft_graph.dialects.vocabulary import Vocabulary
from ft_graph.errors import InputError
from ft_graph.passes import Message

# Carries a closing marker past a template that would cut the reasoning off at it.
HIDDEN_END = "\ufdd0\ufdd2"

QUESTION = {"role": "user", "content": "?"}


class Template:
    def __init__(self, source: str, vocabulary: Vocabulary, special_tokens: dict[str, Any]) -> None:
        self._source, self._quote, self._special_tokens = source, vocabulary.quote, special_tokens
        # The family is told by rendering both ways. A model's name does not tell it.
        on, off = (self._render([QUESTION], thinking=thinking) for thinking in (True, False))
        self.thinks = on.rstrip().endswith("<think>") or (off != on and off.rstrip().endswith("</think>"))

    def render(self, messages: list[Message], tools: Sequence[dict[str, Any]], *, thinking: bool) -> str:
        """The prompt up to the assistant's next turn. Nothing in the messages or tools acts as a marker."""
        messages, tools = self._quote(messages), self._quote(tools)
        if tools and not self._knows_tools:
            listed = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in tools)
            messages, tools = with_system(messages, prompts.TOOLS.format(tools=listed)), ()
        try:
            rendered = self._render([self._write(each) for each in messages], tools, thinking=thinking)
        except TemplateError as error:
            raise InputError(f"The model's chat template refuses this conversation: {error}") from error
        return rendered.replace(HIDDEN_END, "</think>")

    def follow_up(self, text: str) -> str:
        """What ends the assistant's turn, has the user say `text`, and starts the assistant's next."""
        turns = [QUESTION, {"role": "assistant", "content": "probe_turn"}, {"role": "user", "content": text}]
        return self._render(turns).rpartition("probe_turn")[2]

    def _write(self, message: Message) -> dict[str, Any]:
        written: dict[str, Any] = {"role": message["role"], "content": message["content"]}
        calls = [{"name": call["name"], "arguments": call["args"]} for call in message.get("tool_calls", [])]
        if calls and self._knows_tools:
            written["tool_calls"] = [{"type": "function", "function": call} for call in calls]
        elif calls:
            written["content"] = "\n".join([message["content"], *map(write_call, calls)]).lstrip()
        elif message["role"] == "tool" and not self._knows_tools:
            written = {"role": "user", "content": f"<tool_response>\n{message['content']}\n</tool_response>"}

        if (reasoning := message.get("reasoning")) and self._knows_reasoning:
            written["reasoning_content"] = reasoning
        elif reasoning:
            thought = f"<think>\n{reasoning}\n{HIDDEN_END}" if self.thinks else reasoning
            written["content"] = f"{thought}\n\n{written['content']}"
        return written

    @cached_property
    def _knows_tools(self) -> bool:
        """Whether it lists the tools, and writes their calls in a form that is parsed here."""
        tool = {"type": "function", "function": {"name": "probe_tool", "description": "", "parameters": {}}}
        call = {"type": "function", "function": {"name": "other", "arguments": {}}}
        rendered = self._probe({"tool_calls": [call]}, [tool])
        return "probe_tool" in rendered and CALL in rendered

    @cached_property
    def _knows_reasoning(self) -> bool:
        return "probe_thought" in self._probe({"reasoning_content": "probe_thought"})

    def _probe(self, fields: dict[str, Any], tools: Sequence[dict[str, Any]] = ()) -> str:
        try:
            return self._render([QUESTION, {"role": "assistant", "content": "", **fields}], tools)
        except (TemplateError, TypeError):  # it cannot write such a message at all
            return ""

    def _render(
        self, messages: list[dict[str, Any]], tools: Sequence[Any] = (), *, thinking: bool = True
    ) -> str:
        from transformers.utils.chat_template_utils import render_jinja_template

        rendered = render_jinja_template(
            [messages],
            tools=list(tools) or None,
            chat_template=self._source,
            add_generation_prompt=True,
            enable_thinking=thinking,
            **self._special_tokens,
        )
        return rendered[0][0]


def with_system(messages: list[Message], text: str) -> list[Message]:
    """The conversation with `text` at the end of its system message."""
    if messages[0]["role"] == "system":
        return [Message(role="system", content=f"{messages[0]['content']}\n\n{text}"), *messages[1:]]
    return [Message(role="system", content=text), *messages]
