"""Find the code in a response, and compare programs without running them."""

import ast
import re
import textwrap
import warnings

from ft_graph.answers.extract import without_thinking

_FENCE = re.compile(r"^[ \t]*(`{3,}+|~{3,}+)([^`\n]*)$|(?<=\S)[ \t]?(```)([\w+#-]*)[ \t\r]*$", re.M)
_TRANSCRIPTS = {"text", "txt", "plaintext", "output", "console"}
_LONGEST_PARSED = 100_000


def extract_code(text: str) -> str | None:
    """The last Markdown code block of a response, or None. Thinking is ignored."""
    return find_code(without_thinking(text))


def find_code(text: str) -> str | None:
    """A block that was cut off does not count, and nor does one labelled as output."""
    code, opening = None, None
    for fence in _FENCE.finditer(text):
        marks, label = fence[1] or fence[3], (fence[2] or fence[4] or "").strip().lower()
        if opening is None:
            if fence[1] or label:
                opening = marks, label, fence.end()
        elif marks.startswith(opening[0]) and not label:
            block = textwrap.dedent(text[opening[2] : fence.start()].replace("\r\n", "\n")).strip("\n")
            if block.strip() and opening[1] not in _TRANSCRIPTS:
                code = block
            opening = None
    return code


def same_code(a: str, b: str) -> bool:
    """Whether the syntax trees are equal. Code that is not Python must be the same text."""
    if a == b or max(len(a), len(b)) > _LONGEST_PARSED:
        return a == b
    try:
        with warnings.catch_warnings(action="ignore"):  # such as for an invalid escape sequence
            return ast.dump(ast.parse(a)) == ast.dump(ast.parse(b))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
