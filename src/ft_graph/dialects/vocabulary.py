"""Text to tokens and back, keeping a template's control markers apart from text that spells them."""

import re
from collections.abc import Iterable
from typing import Any, cast

from tokenizers import Tokenizer

# Unicode noncharacters. A marker with this inside it is no marker to a template, and the text is
# tokenised in two parts around it, so it is none to the model either.
BREAK = "\ufdd0\ufdd1"
MASK = "\ufdd2"  # opens the stand-in for a text

MARKERS = ("<think>", "</think>", "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>")


class Vocabulary:
    def __init__(self, tokenizer: Tokenizer, end_ids: Iterable[int]) -> None:
        self.tokenizer = tokenizer
        self.end_ids = frozenset(end_ids)
        added = tokenizer.get_added_tokens_decoder().values()
        markers = {token.content for token in added if token.special or token.content[0] in "<["}
        self._marker_starts = re.compile(
            "(?=" + "|".join(map(re.escape, {*markers, *MARKERS, MASK})) + ")(.)"
        )

    def quote[T](self, value: T) -> T:
        """Makes every control marker in a string, or anywhere in a JSON value, ordinary text."""
        quoted: Any = value
        match value:
            case str():
                quoted = self._marker_starts.sub(rf"\1{BREAK}", value)
            case dict():
                quoted = {self.quote(key): self.quote(each) for key, each in value.items()}
            case list() | tuple():
                quoted = [self.quote(each) for each in value]
        return cast(T, quoted)

    def encode(self, text: str, up_to: int | None = None) -> list[int]:
        """The text's tokens. If there are far more than `up_to`, only enough of them to show it."""
        length = 8 * up_to if up_to else len(text)
        while up_to and length < len(text):
            if len(start := self.encode(text[:length])) > up_to:
                return start
            length *= 2
        parts = (self.tokenizer.encode(part, add_special_tokens=False) for part in text.split(BREAK))
        return [token for part in parts for token in part.ids]

    def decode(self, ids: list[int]) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=False))

    def respell(self, text: str, sampled: list[int], then: str) -> list[int]:
        """Tokens for generated `text` and what follows it, keeping the `sampled` ones that spell it.

        Tokenising afresh can split the text otherwise, which would miss the cached prefix.
        """
        kept = list(sampled)
        for _ in range(32):  # what was sampled past the text is a stop string at most
            if text.startswith(spelled := self.decode(kept)):
                return kept + self.encode(text[len(spelled) :] + then)
            kept.pop()
        return self.encode(text + then)
