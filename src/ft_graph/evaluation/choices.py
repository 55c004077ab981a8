"""Multiple choice: a row's options, and which letter its answer means."""

import random
import re
from collections.abc import Sequence
from itertools import takewhile
from string import ascii_lowercase, ascii_uppercase

from ft_graph.errors import InputError
from ft_graph.evaluation.columns import Columns, items, text
from ft_graph.evaluation.tables import Row

_LETTER = re.compile(r"\(?([A-Za-z])\)?\.?")
_LISTED = re.compile(r"(?:^|\s)\(?A[.):] .*\s\(?B[.):] ", re.S)
_HEADINGS = [("", ascii_lowercase)] + [
    (prefix, labels) for prefix in ("option", "choice") for labels in (ascii_lowercase, "123456789")
]


def read_options(row: Row, columns: Columns) -> list[str]:
    """From a list, from columns such as A, B, C or `option_1`, or from GPQA's wrong answers."""
    cells = row.cells
    if listed := columns.get(row, "options"):
        options = items(listed.get("text", list(listed.values())) if isinstance(listed, dict) else listed)
        if isinstance(listed, str) and len(options) == 1:
            raise InputError('write the options as a list, such as ["yes", "no"], or in columns A, B, C')
        return options
    if "incorrectanswer1" in cells:
        options = [text(value) for name, value in cells.items() if re.fullmatch(r"incorrectanswer\d", name)]
        options.append(text(columns.get(row, "answer")))
        return random.Random(text(columns.get(row, "question"))).sample(sorted(options), len(options))
    for prefix, labels in _HEADINGS:
        if prefix + labels[1] in cells:
            options = [
                text(cells[name])
                for name in takewhile(cells.__contains__, (prefix + each for each in labels))
            ]
            return list(takewhile(bool, options))
    return []


def with_options(question: str, options: Sequence[str]) -> str:
    if len(options) > len(ascii_uppercase):
        raise InputError(f"{len(options)} options are more than there are letters")
    return (
        question + "\n" + "".join(f"\n{ascii_uppercase[at]}. {option}" for at, option in enumerate(options))
    )


def lists_options(question: str, answer: str) -> bool:
    """Whether the question is multiple choice already, with the options in its own text."""
    return bool(_LETTER.fullmatch(answer) and _LISTED.search(question[-4000:]))


def first_position(rows: Sequence[tuple[str, Sequence[str]]]) -> int | None:
    """The number that these (answer, options) count from; None if their answers are not positions.

    It is decided for the whole file, because in one row 2 may be an option's text or either position.
    """
    if all(answer in options for answer, options in rows) or not all(_is_count(answer) for answer, _ in rows):
        return None
    if any(int(answer) == 0 for answer, _ in rows):
        return 0
    if any(int(answer) == len(options) for answer, options in rows):
        return 1
    raise InputError(
        "the answers are positions, but none shows whether they count from 0 or 1; write letters"
    )


def letter_of(answer: str, options: Sequence[str], first: int | None) -> str:
    letter = _LETTER.fullmatch(answer)
    if first is not None:
        position = int(answer) - first
    elif letter and ascii_uppercase.index(letter[1].upper()) < len(options):
        position = ascii_uppercase.index(letter[1].upper())
    else:
        position = options.index(answer) if answer in options else -1
    if not 0 <= position < len(options):
        raise InputError(f"the answer {answer[:60]!r} is not one of the {len(options)} options")
    return ascii_uppercase[position]


def _is_count(answer: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,2}", answer))
