"""How a model family opens, skips and closes its thinking."""

import json
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from ft_graph._support.hub import ModelFiles
from ft_graph.dialects import prompts
from ft_graph.dialects.families import Family
from ft_graph.dialects.jinja import Jinja
from ft_graph.dialects.rewrites import with_system
from ft_graph.dialects.schemas import offered_tools
from ft_graph.dialects.template import Template
from ft_graph.dialects.vocabulary import Vocabulary
from ft_graph.errors import ModelError, explain
from ft_graph.passes import Message, Pass


@dataclass(frozen=True)
class Dialect:
    template: Template
    vocabulary: Vocabulary
    generation_config: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, name: str, family: Family | None = None) -> Dialect:
        """Reads a model's tokenizer and chat template. It touches no weights and imports no torch."""
        from transformers import PreTrainedTokenizerFast

        files = ModelFiles.find(name)
        try:
            tokenizer = PreTrainedTokenizerFast.from_pretrained(files.holder("tokenizer.json") or files.base)
        except (OSError, ValueError) as error:
            raise ModelError(f"Cannot read the tokenizer of {name!r}: {explain(error)}") from error
        if folder := files.holder("chat_template.jinja"):
            tokenizer.chat_template = (folder / "chat_template.jinja").read_text(encoding="utf-8")
        if not tokenizer.chat_template:
            raise ModelError(f"{name!r} has no chat template. Use an instruct or reasoning model.")

        generation_config = files.read("generation_config.json")
        ends = generation_config.get("eos_token_id")
        ends = [tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        backend = tokenizer.backend_tokenizer
        backend.no_truncation()  # a saved tokenizer may carry the settings that it was trained with
        backend.no_padding()
        vocabulary = Vocabulary(backend, (end for end in ends if end is not None))
        source, special = tokenizer.get_chat_template(), tokenizer.special_tokens_map
        family = family or Jinja(source, special).family(getattr(tokenizer, "response_template", None))
        return cls(Template(source, vocabulary, special, family), vocabulary, generation_config)

    @property
    def family(self) -> Family:
        return self.template.family

    @property
    def thinks(self) -> bool:
        """Whether it has think markers. Without them it is the plain dialect."""
        return bool(self.family.think)

    def prompt(self, ask: Pass, today: date | None = None) -> str:
        """Everything before the first token that a pass samples. Some templates write the date in it."""
        family, thinking = self.family, ask.mode == "thinking"
        messages = with_system(instructed(ask), prompts.BRIEFLY) if ask.brief else instructed(ask)
        prompt = self.template.render(messages, offered_tools(ask.policy), thinking=thinking, today=today)
        opened = prompt if prompt.rstrip().endswith(family.think.strip()) else prompt + family.think
        if thinking:  # q + ⟨BOT⟩, equation 1; with an opening, equation 5
            return opened + self.vocabulary.quote(self.opening(ask))
        if prompt.rstrip().endswith(family.end_think.strip()):
            return prompt
        skip = "" if self.template.has_switch else prompts.SKIP_THINKING
        return opened + skip + self.closing(ask, skip or opened)  # q + ⟨BOT⟩ + s_skip + ⟨EOT⟩, equation 2

    def opening(self, ask: Pass) -> str:
        """The start of the reasoning, which is written for the model."""
        return ask.opening if self.thinks else f"{ask.opening}\n{prompts.STEP_BY_STEP}".lstrip()

    def closing(self, ask: Pass, reasoning: str) -> str:
        """What follows the reasoning, so that the answer comes next, or a call if there are tools."""
        if not self.thinks:
            return self.template.follow_up(f"{prompts.CONCLUDE}\n{instruction(ask)}".strip())
        end = self.family.end_think.lstrip("\n") if reasoning.endswith("\n") else self.family.end_think
        return end + ("" if offered_tools(ask.policy) else self.family.answer)


def instruction(ask: Pass) -> str:
    """The task's answer format, unless a schema already fixes the form of the answer."""
    return "" if ask.policy.response_schema else prompts.ANSWER_FORMAT.get(ask.policy.task, "")


def instructed(ask: Pass) -> list[Message]:
    """The conversation, told how to answer. Every question is told, so earlier turns stay a cached prefix."""
    if schema := ask.policy.response_schema:
        return with_system(ask.messages, prompts.SCHEMA.format(schema=json.dumps(schema, ensure_ascii=False)))
    if not (how := instruction(ask)):
        return ask.messages
    return [
        Message(role="user", content=f"{each['content']}\n{how}") if each["role"] == "user" else each
        for each in ask.messages
    ]
