"""Find the code in a response, and compare programs without running them."""

import ast
import re
import textwrap
import warnings
from typing import NamedTuple

from ft_graph.answers.extract import without_thinking

_FENCE = re.compile(r"^[ \t]*(`{3,}+|~{3,}+)([^`\n]*)$|(?<=\S)[ \t]?(```)([\w+#-]*)[ \t\r]*$", re.M)
_DEFINITION = re.compile(r"^(?:async +)?(?:def|class) +(?!test|Test|main\b)\w", re.M)
_TRANSCRIPTS = {"text", "txt", "plaintext", "output", "console", "pycon"}
_SHELLS = {"bash", "sh", "shell", "zsh", "powershell", "cmd"}
_LONGEST_PARSED = 100_000


class Block(NamedTuple):
    label: str
    code: str


def extract_code(text: str) -> str | None:
    """The Markdown code block that holds a response's solution, or None. Thinking is ignored."""
    return find_code(without_thinking(text))


def find_code(text: str) -> str | None:
    """The last block of the most telling kind, so that no usage, command or output hides the solution."""

    def rank(block: Block) -> tuple[bool, bool, bool]:
        is_source = bool(block.label) and block.label not in _SHELLS
        return bool(_DEFINITION.search(block.code)), is_source, bool(block.label)

    return max(reversed(blocks), key=rank).code if (blocks := find_blocks(text)) else None


def find_blocks(text: str) -> list[Block]:
    """A block that was cut off does not count, and nor does one labelled as output."""
    blocks, opening = [], None
    for fence in _FENCE.finditer(text):
        marks, label = fence[1] or fence[3], (fence[2] or fence[4] or "").strip().lower()
        if opening is None:
            if fence[1] or label:
                opening = marks, label, fence.end()
        elif marks.startswith(opening[0]) and not label:
            code = textwrap.dedent(text[opening[2] : fence.start()].replace("\r\n", "\n")).strip("\n")
            if code.strip() and opening[1] not in _TRANSCRIPTS:
                blocks.append(Block(opening[1], code))
            opening = None
    return blocks


def parse_python(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # such as for an invalid escape sequence
            return ast.parse(code)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def same_code(a: str, b: str) -> bool:
    """Whether the syntax trees are equal. Code that is not Python must be the same text."""
    if a == b or max(len(a), len(b)) > _LONGEST_PARSED:
        return a == b
    ours, theirs = parse_python(a), parse_python(b)
    try:
        return bool(ours and theirs and ast.dump(ours) == ast.dump(theirs))
    except RecursionError:
        return False
