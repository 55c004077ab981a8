"""Holds a sequence to a JSON schema, with llguidance."""

from functools import cache
from typing import Any

import numpy as np
from llguidance import LLMatcher, LLTokenizer
from numpy.typing import NDArray

from ft_graph.dialects.vocabulary import Vocabulary
from ft_graph.errors import InputError

# Free whitespace lets a weak model pad until its budget is gone.
STYLE: Any = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "coerce_one_of": True,
}


class Grammar:
    def __init__(self, schema: dict[str, Any], vocabulary: Vocabulary) -> None:
        self._matcher = LLMatcher(
            _tokenizer(vocabulary), LLMatcher.grammar_from_json_schema(schema, STYLE), log_level=0
        )
        if error := self.error:
            raise error

    def forbidden(self, size: int) -> NDArray[np.bool_]:
        """Which of `size` tokens cannot come next."""
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        return np.logical_not(np.unpackbits(bits, count=size, bitorder="little"))

    def advance(self, token: int) -> None:
        self._matcher.consume_token(token)

    @property
    def error(self) -> InputError | None:
        if not self._matcher.is_error():
            return None
        return InputError(f"The JSON schema cannot be enforced: {self._matcher.get_error().splitlines()[0]}")


@cache
def _tokenizer(vocabulary: Vocabulary) -> LLTokenizer:
    return LLTokenizer(vocabulary.tokenizer.to_str(), eos_token=sorted(vocabulary.end_ids))
