"""How a model family opens, skips and closes its thinking."""

import json
from dataclasses import dataclass

from ft_graph import prompts
from ft_graph.dialects.template import Template, with_system
from ft_graph.dialects.tool_calls import offered_tools
from ft_graph.dialects.vocabulary import Vocabulary
from ft_graph.errors import ModelError, explain
from ft_graph.hub import ModelFiles
from ft_graph.passes import Message, Pass


@dataclass(frozen=True)
class Dialect:
    template: Template
    vocabulary: Vocabulary

    @classmethod
    def load(cls, name: str) -> "Dialect":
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

        ends = files.read("generation_config.json").get("eos_token_id")
        ends = [tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        backend = tokenizer.backend_tokenizer
        backend.no_truncation()  # a saved tokenizer may carry the settings that it was trained with
        backend.no_padding()
        vocabulary = Vocabulary(backend, (end for end in ends if end is not None))
        return cls(
            Template(tokenizer.get_chat_template(), vocabulary, tokenizer.special_tokens_map), vocabulary
        )

    @property
    def thinks(self) -> bool:
        """Whether it has think markers. Without them it is the plain dialect."""
        return self.template.thinks

    def prompt(self, ask: Pass) -> str:
        """Everything before the first token that a pass samples."""
        thinking = ask.mode == "thinking"
        prompt = self.template.render(instructed(ask), offered_tools(ask.policy), thinking=thinking)
        if thinking:  # q + ⟨BOT⟩, equation 1; with an opening, equation 5
            marker = "<think>\n" if self.thinks and not prompt.rstrip().endswith("<think>") else ""
            return prompt + marker + self.vocabulary.quote(self.opening(ask))
        if prompt.rstrip().endswith("<think>"):  # q + ⟨BOT⟩ + s_skip + ⟨EOT⟩, equation 2
            return f"{prompt}{prompts.SKIP_THINKING}\n</think>\n\n"
        return prompt

    def opening(self, ask: Pass) -> str:
        """The start of the reasoning, which is written for the model."""
        return ask.opening if self.thinks else f"{ask.opening}\n{prompts.STEP_BY_STEP}".lstrip()

    def closing(self, ask: Pass, reasoning: str) -> str:
        """What follows the reasoning, so that the answer comes next."""
        if self.thinks:
            return "</think>\n\n" if reasoning.endswith("\n") else "\n</think>\n\n"
        return self.template.follow_up(f"{prompts.CONCLUDE}\n{instruction(ask)}".strip())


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
