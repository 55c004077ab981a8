"""Multiple choice: a row's options, and which letter its answer means."""

import random
import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any, Literal, NamedTuple

from ft_graph.errors import InputError
from ft_graph.evaluation.problems.cells import Row, items, prose, text, unspelled
from ft_graph.evaluation.problems.columns import Columns

Notation = Literal["text", "letter", 0, 1]  # or a position, counted from 0 or from 1

_LETTER = re.compile(r"(?:(?i:option|choice|answer)[ _]?)?\(?([A-Za-z])\)?\.?")
_LABELLED = re.compile(r"\(?([A-Za-z]) ?[.):]\s*(?:\1\))?(\S.*)", re.S)  # AQuA has both "A)21" and "A)A)21"
_LISTED = re.compile(r"(?:^|\s)\(?A[.):] .*\s\(?B[.):] ", re.S)
_POSITION = re.compile(r"[0-9]{1,2}(?:\.0)?")
POINTER = re.compile(r"cop|correct(option|choice)|answer(index|idx)")  # a column that can only pick an option


class Options(NamedTuple):
    texts: list[str]
    labels: Sequence[str] = ()
    """The row's own, where it has any."""
    right: Sequence[str] = ()
    """The texts of the right ones, where the options themselves say so."""


def read_options(row: Row, columns: Columns) -> Options:
    """From a list, from a column each, from BIG-bench's scores, or from GPQA's wrong answers."""
    if columns.wrong:
        wrong = [prose(each) for name in columns.wrong for each in _listed(name, row.cells.get(name))]
        return _shuffled(wrong, [prose(columns.get(row, "answer"))], row, columns)
    cells = columns.each(row, "options")
    if columns.name("options") == "targetscores":
        return _scored(unspelled(cells[0]), row, columns)
    texts, labels = _unpacked(cells[0]) if len(cells) == 1 else (list(map(text, cells)), [])
    while texts and not texts[-1]:
        texts.pop()
    marked = [_LABELLED.fullmatch(each) for each in texts]
    if (
        len(texts) > 1
        and "".join(each[1].upper() if each else "?" for each in marked) == ascii_uppercase[: len(texts)]
    ):
        texts = [each[2] for each in marked if each]
    return Options(list(map(prose, texts)), labels[: len(texts)])


def _listed(name: str, cell: Any) -> list[str]:
    return _unpacked(cell)[0] if name.endswith("s") else [text(cell)]


def _unpacked(cell: Any) -> tuple[list[str], list[str]]:
    """The texts and their labels, in the labels' order where that is not in doubt."""
    match listed := unspelled(cell):
        case {"text": list(texts), "label": list(labels)} if len(texts) == len(labels):
            pairs = list(zip(labels, texts, strict=True))
        case {"text": texts}:
            pairs = [("", each) for each in items(texts)]
        case dict():
            pairs = list(listed.items())
        case list():
            pairs = [
                (each.get("label", ""), each["text"])
                if isinstance(each, dict) and "text" in each
                else ("", each)
                for each in listed
            ]
        case _:
            pairs = [("", each) for each in items(listed)]
    if isinstance(cell, str) and len(pairs) == 1:
        raise InputError('write the options as a list, such as ["yes", "no"], or in columns A, B, C')
    if any(isinstance(each, dict) for _, each in pairs):
        raise InputError('an option is not text, or an object such as {"label": "A", "text": ...}')
    if all(len(text(label)) == 1 for label, _ in pairs):
        pairs.sort(key=lambda pair: text(pair[0]).upper())
    return [text(each) for _, each in pairs], [text(label).upper() for label, _ in pairs]


def _scored(scores: Any, row: Row, columns: Columns) -> Options:
    if not scores:
        return Options([])
    try:
        scored = {prose(option): float(score) for option, score in scores.items() if score is not None}
    except AttributeError, TypeError, ValueError:
        raise InputError('target_scores must give each option a number, as in {"yes": 1, "no": 0}') from None
    best = max(scored.values(), default=0)
    if not best > 0:
        raise InputError("no option in target_scores has a score above 0")
    right = [option for option, score in scored.items() if score == best]
    if all(map(_LETTER.fullmatch, scored)):  # the question has lettered them itself
        return Options([], right=right)
    return _shuffled([option for option in scored if option not in right], right, row, columns)


def _shuffled(wrong: list[str], right: list[str], row: Row, columns: Columns) -> Options:
    """Files list the right one first. The question decides the order, so it is the same in every run."""
    texts = sorted(filter(None, [*wrong, *right]))
    random.Random(text(columns.get(row, "question"))).shuffle(texts)
    return Options(texts if any(wrong) or len(right) > 1 else [], right=right)


def with_options(question: str, options: Sequence[str]) -> str:
    if len(options) > len(ascii_uppercase):
        raise InputError(f"{len(options)} options are more than there are letters")
    return (
        question + "\n" + "".join(f"\n{ascii_uppercase[at]}. {option}" for at, option in enumerate(options))
    )


def lists_options(question: str, answer: str) -> bool:
    """Whether the question is multiple choice already, with the options in its own text."""
    return bool(_LETTER.fullmatch(answer) and _LISTED.search(question[-4000:]))


def lacks_options(question: str, answer: str) -> bool:
    """Whether the answer is an option's letter, with nothing in the question for it to pick."""
    return bool(re.fullmatch(r"\(?[A-Ja-e]\)?", answer)) and not lists_options(question, answer)


def notation_of(rows: Sequence[tuple[str, Options]], columns: Columns) -> Notation:
    """How these (answer, options) point to an option, where the row itself does not say.

    It is decided for the whole file, because in one row 2 may be an option's text or either position.
    """
    rows = [
        (answer, options)
        for answer, options in rows
        if options.texts and not options.right and answer.upper() not in options.labels
    ]
    are_numbers = bool(rows) and all(_POSITION.fullmatch(answer) for answer, _ in rows)
    positions = [(int(float(answer)), len(options.texts)) for answer, options in rows if are_numbers]
    points = POINTER.fullmatch(columns.name("answer")) and all(at <= count for at, count in positions)
    if all(answer in options.texts for answer, options in rows) and not (are_numbers and points):
        return "text"
    if not are_numbers:
        return "letter"
    if any(at == 0 for at, _ in positions) or columns.name("options").endswith("0"):
        return 0
    if any(at == count for at, count in positions):
        return 1
    raise InputError(
        "the answers are positions, but none shows whether they count from 0 or 1; write letters"
    )


def letter_of(answer: str, options: Options, notation: Notation) -> str:
    texts, labelled = options.texts, _LABELLED.fullmatch(answer)
    if answer in options.right:
        position = texts.index(answer)
    elif answer.upper() in options.labels:
        position = options.labels.index(answer.upper())
    elif isinstance(notation, int):
        position = int(float(answer)) - notation
    elif notation == "letter" and (letter := _LETTER.fullmatch(answer)):
        position = ascii_uppercase.index(letter[1].upper())
    elif answer in texts:
        position = texts.index(answer)
    elif labelled and (labelled[1].upper(), labelled[2]) in zip(ascii_uppercase, texts, strict=False):
        position = ascii_uppercase.index(labelled[1].upper())
    else:
        position = -1
    if not 0 <= position < len(texts) or not texts[position]:
        raise InputError(f"the answer {answer[:60]!r} is not one of the {len(texts)} options")
    return ascii_uppercase[position]
