"""Finds which column of a table holds each part of a problem."""

import json
import re
import unicodedata
from ast import literal_eval
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ft_graph.errors import InputError
from ft_graph.evaluation.tables import Row, column_name

# Each part's usual names, in groups. A later group counts only where the table has no name of an earlier one.
USUAL_NAMES = {
    "question": ["question problem questions", "prompt instruction query input", "text q"],
    "answer": [
        "answer final_answer correct_answer expected_answer ground_truth answer_key",
        "answers gold_answer reference_answer expected expected_output reference target gold",
        "label output answer_index",
    ],
    "solution": ["solution", "canonical_solution", "rationale", "explanation"],
    "tests": ["test_list", "tests", "test"],
    "options": ["options choices"],
    "context": ["context", "passage"],
    "id": ["id", "task_id", "unique_id", "question_id"],
    "kind": ["kind", "category", "subject", "subfield", "topic", "type"],
}

_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
_GROUPS = {
    part: [[column_name(name) for name in group.split()] for group in groups]
    for part, groups in USUAL_NAMES.items()
}


class Columns:
    def __init__(self, rows: Sequence[Row], given: Mapping[str, str]) -> None:
        """`given` names a part's column; an empty name says that there is none."""
        self.present = list(dict.fromkeys(name for row in rows for name in row.cells))
        for part, heading in given.items():
            if part not in USUAL_NAMES:
                raise InputError(f"--column takes one of {', '.join(USUAL_NAMES)}, not {part!r}")
            if heading and column_name(heading) not in self.present:
                raise self.lacking(part, f"column {heading!r}")
        self.names = {part: column_name(heading) for part, heading in given.items()}
        for part in [part for part in USUAL_NAMES if part not in given]:
            if name := self._find(part, rows):
                self.names[part] = name
        if "question" not in self.names:
            raise self.lacking("question", "column of questions")
        if not self.names.keys() & {"answer", "solution", "tests"}:
            if "a" not in self.present or "b" in self.present:  # beside B, A is an option
                raise self.lacking("answer", "column of answers or tests")
            self.names["answer"] = "a"

    def _find(self, part: str, rows: Sequence[Row]) -> str | None:
        for group in _GROUPS[part]:
            names = [name for name in group if name in self.present and name not in self.names.values()]
            for other in names[1:]:
                if any(text(row.cells.get(other)) not in ("", text(row.cells.get(names[0]))) for row in rows):
                    raise InputError(
                        f"both {names[0]!r} and {other!r} may be the {part}; use --column {part}=NAME"
                    )
            if names:
                return names[0]
        return None

    def lacking(self, part: str, what: str) -> InputError:
        return InputError(
            f"no {what} among {', '.join(self.present)[:300]}; name it with --column {part}=NAME"
        )

    def get(self, row: Row, part: str) -> Any:
        return row.cells.get(self.names.get(part, ""))


def could_be_header(names: list[str], given: Mapping[str, str]) -> bool:
    def has(part: str) -> bool:
        groups = [[column_name(given[part])]] if part in given else _GROUPS[part]
        return any(name in names for group in groups for name in group)

    return has("question") and (has("answer") or has("solution") or has("tests") or "a" in names)


def text(value: Any) -> str:
    """A cell as text, with Unix line ends."""
    if value is None:
        return ""
    spelled = json.dumps(value) if isinstance(value, bool) else str(value)
    if _HALF_A_CHARACTER.search(spelled):  # JSON can spell one, but no tokenizer can
        raise InputError("its text is not valid Unicode")
    return spelled.replace("\r\n", "\n").strip()


def prose(value: Any) -> str:
    """Text that looks the same is the same, whatever it was copied from. Code is left alone."""
    return unicodedata.normalize("NFC", text(value)).replace("\N{NO-BREAK SPACE}", " ")


def items(value: Any) -> list[str]:
    """A cell that holds a list, which a CSV file can only spell out; any other cell is a list of one."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
            value = literal_eval(value.strip())
    return [text(each) for each in value] if isinstance(value, list) else [text(value)] if text(value) else []
