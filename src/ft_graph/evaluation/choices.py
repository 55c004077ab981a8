"""Multiple choice: a row's options, and which letter its answer means."""

import random
import re
from collections.abc import Sequence
from itertools import product, takewhile
from string import ascii_lowercase, ascii_uppercase
from typing import Literal

from ft_graph.errors import InputError
from ft_graph.evaluation.columns import Columns, items, prose, text
from ft_graph.evaluation.tables import Row

Notation = Literal["text", "letter", 0, 1]  # or a position, counted from 0 or from 1

_LETTER = re.compile(r"\(?([A-Za-z])\)?\.?")
_LISTED = re.compile(r"(?:^|\s)\(?A[.):] .*\s\(?B[.):] ", re.S)
_HEADINGS = [
    [prefix + label for label in labels]
    for prefix, labels in [
        ("", ascii_lowercase),
        *product(("option", "choice"), (ascii_lowercase, "123456789")),
    ]
]


def read_options(row: Row, columns: Columns) -> list[str]:
    """From a list, from columns such as A, B, C or `option_1`, or from GPQA's wrong answers."""
    cells = row.cells
    if "options" in columns.names:
        listed = columns.get(row, "options")
        options = items(listed.get("text", list(listed.values())) if isinstance(listed, dict) else listed)
        if isinstance(listed, str) and len(options) == 1:
            raise InputError('write the options as a list, such as ["yes", "no"], or in columns A, B, C')
    elif "incorrectanswer1" in cells:
        wrong = [text(value) for name, value in cells.items() if re.fullmatch(r"incorrectanswer\d", name)]
        options = sorted(filter(None, [*wrong, text(columns.get(row, "answer"))]))
        random.Random(text(columns.get(row, "question"))).shuffle(options)
    else:
        headings = next((each for each in _HEADINGS if each[1] in cells), [])
        options = [text(cells[name]) for name in takewhile(cells.__contains__, headings)]
    while options and not options[-1]:
        options.pop()
    return list(map(prose, options))


def with_options(question: str, options: Sequence[str]) -> str:
    if len(options) > len(ascii_uppercase):
        raise InputError(f"{len(options)} options are more than there are letters")
    return (
        question + "\n" + "".join(f"\n{ascii_uppercase[at]}. {option}" for at, option in enumerate(options))
    )


def lists_options(question: str, answer: str) -> bool:
    """Whether the question is multiple choice already, with the options in its own text."""
    return bool(_LETTER.fullmatch(answer) and _LISTED.search(question[-4000:]))


def notation_of(rows: Sequence[tuple[str, Sequence[str]]]) -> Notation:
    """How these (answer, options) point to an option.

    It is decided for the whole file, because in one row 2 may be an option's text or either position.
    """
    if all(answer in options for answer, options in rows):
        return "text"
    if not all(re.fullmatch(r"[0-9]{1,2}", answer) for answer, _ in rows):
        return "letter"
    if any(int(answer) == 0 for answer, _ in rows):
        return 0
    if any(int(answer) == len(options) for answer, options in rows):
        return 1
    raise InputError(
        "the answers are positions, but none shows whether they count from 0 or 1; write letters"
    )


def letter_of(answer: str, options: Sequence[str], notation: Notation) -> str:
    if isinstance(notation, int):
        position = int(answer) - notation
    elif notation == "letter" and (letter := _LETTER.fullmatch(answer)):
        position = ascii_uppercase.index(letter[1].upper())
    else:
        position = options.index(answer) if answer in options else -1
    if not 0 <= position < len(options):
        raise InputError(f"the answer {answer[:60]!r} is not one of the {len(options)} options")
    return ascii_uppercase[position]
