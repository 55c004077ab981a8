"""A chat template as it was published, and what rendering it tells of its model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from jinja2 import TemplateError

from ft_graph.dialects.families import FAMILIES, JSON_CALLS, Family
from ft_graph.dialects.tool_calls import CallReader
from ft_graph.errors import ModelError

REFUSALS = (TemplateError, TypeError)

QUESTION = {"role": "user", "content": "probe_question"}
_TEXT = {"type": "string", "description": ""}
_PARAMETERS = {"type": "object", "properties": {"key": _TEXT}, "required": ["key"]}
TOOL = {"type": "function", "function": {"name": "probe_tool", "description": "", "parameters": _PARAMETERS}}
_CALL = {"name": "probe_tool", "arguments": {"key": "probe_value"}}
CALLING = {
    "role": "assistant",
    "content": "",
    "tool_calls": [{"type": "function", "id": "000000000", "function": _CALL}],
}
RESULT = {"role": "tool", "content": "probe_result", "name": "probe_tool", "tool_call_id": "000000000"}

_THINKING = r"think|thought|reason|analysis"
_CLOCK = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")


@dataclass(frozen=True)
class Jinja:
    source: str
    special_tokens: Mapping[str, Any]

    def render(self, messages: list[Any], tools: Sequence[Any] = (), **variables: Any) -> str:
        from transformers.utils.chat_template_utils import render_jinja_template

        rendered = render_jinja_template(
            [messages],
            tools=list(tools) or None,
            chat_template=self.source,
            add_generation_prompt=True,
            **{**self.special_tokens, **variables},
        )
        return rendered[0][0]

    def dated(self, today: date) -> Jinja:
        """With the date written in where it reads the clock, since a template is given no functions."""
        return replace(self, source=_CLOCK.sub(lambda call: repr(today.strftime(call[2])), self.source))

    def probe(self, *turns: dict[str, Any], tools: Sequence[Any] = (), **variables: Any) -> str:
        """The prompt for a question and then these turns; nothing if the template cannot write it."""
        try:
            return self.render([QUESTION, *turns], tools, **variables)
        except REFUSALS:
            return ""

    def writes_calls(self, family: Family) -> bool:
        """Whether it keeps a call and its result, and writes the call as this family's are read."""
        rendered = self.probe(CALLING, RESULT, tools=[TOOL], **family.on)
        turn, result, _ = rendered.partition("probe_question")[2].partition("probe_result")
        form = family.calls
        start = turn.find(form.start or "{")
        end = len(turn) if form.end else turn.rfind("}") + 1
        calls = CallReader(form, [TOOL]).read(turn[start:end]).valid if result and start >= 0 else []
        return [{"name": call["name"], "arguments": call["args"]} for call in calls] == [_CALL]

    def family(self, response_template: dict[str, Any] | None = None) -> Family:
        """The record that fits what the template renders. A model's name does not tell it."""
        thinkers = [each for each in FAMILIES.values() if each.think and self._thinks_like(each)]
        fitting = thinkers or [each for each in FAMILIES.values() if not each.think]
        family = next((each for each in fitting if self.writes_calls(each)), None)
        family = family or replace(fitting[0], calls=JSON_CALLS)
        if response_template:
            family = family.declaring(response_template)
        if not family.think and (sign := self._sign_of_thinking()):
            raise ModelError(
                f"The model's chat template shows thinking in a form that is not known here ({sign}). "
                'Describe it with family=Family(think="…", end_think="…"), from ft_graph.dialects.'
            )
        return family

    def _thinks_like(self, family: Family) -> bool:
        on, off = self.probe(**family.on), self.probe(**family.off)
        shown = (family.sign or family.think.strip()) in on + off
        return shown and not on.rstrip().endswith(family.end_think.strip())

    def _sign_of_thinking(self) -> str | None:
        """A switch that changes the prompt, or a marker. A plain template may strip `<think>` blocks."""
        words = sorted(set(re.findall(rf"\b(?=\w*(?:{_THINKING}))[a-z_]+\b", self.source)))
        settings: dict[str, list[dict[str, Any]]] = {word: [{word: True}, {word: False}] for word in words}
        switches = (word for word, (on, off) in settings.items() if self.probe(**on) != self.probe(**off))
        tags = re.findall(r"[<\[◁][^\s<>\[\]◁▷'\"]+[>\]▷]", self.source)
        markers = (each for each in tags if re.search(_THINKING, each, re.I) and each.strip("</>") != "think")
        return next(markers, None) or next(switches, None)
