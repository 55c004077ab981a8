"""Reads rows from JSONL, JSON, CSV, Parquet or a hub data set. A value stays as it was typed."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ft_graph.errors import InputError, explain

HEADER_WITHIN = 30  # rows: a title or export details may stand above the header
SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet")

_JSON = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None)


class Row(NamedTuple):
    place: str
    """Where to look for it, such as "line 7"."""
    cells: dict[str, Any]
    """By `column_name`."""
    decimal_commas: bool = False
    """Whether it comes from a kind of file in which 1,5 often means 1.5."""


@lru_cache(maxsize=1024)
def column_name(heading: str) -> str:
    """A heading without its case and spacing: "Final Answer", "finalAnswer" and "final_answer" are one."""
    return re.sub(r"[\W_]", "", heading).casefold()


def read_rows(
    source: str, is_header: Callable[[list[str]], bool], *, subset: str | None, split: str | None
) -> list[Row]:
    path = Path(source).expanduser()
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in SUFFIXES:
        if path.is_file():
            raise InputError(f"its name must end in one of {', '.join(SUFFIXES)}")
        if not (path.is_dir() or re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", source)):
            raise InputError("there is no such file or folder")
        return _numbered(_data_set(str(path), subset, split))
    try:
        if suffix == ".parquet":
            return _numbered(_parquet(path))
        opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text = file.read()
    except UnicodeDecodeError as error:
        raise InputError(f"it is not UTF-8 text; save it as UTF-8 ({error})") from None
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(getattr(error, "strerror", None) or explain(error)) from error
    return list(_csv(text, is_header)) if suffix in (".csv", ".tsv") else _json(text, is_header)


def _json(text: str, is_header: Callable[[list[str]], bool]) -> list[Row]:
    """Objects one after another, an array of them, or an object that holds one such array."""
    rows = list(_json_values(text))
    whole = rows[0][1] if len(rows) == 1 else None
    if not (isinstance(whole, dict) and is_header([*map(column_name, whole)])):
        arrays = [each for each in whole.values() if _is_table(each)] if isinstance(whole, dict) else [whole]
        if len(arrays) == 1 and isinstance(arrays[0], list):
            return _numbered(arrays[0])
    return [_row(f"line {line}", value) for line, value in rows]


def _json_values(text: str) -> Iterator[tuple[int, Any]]:
    line, start, end, something = 1, 0, 0, re.compile(r"[^\s,]")
    while found := something.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = _JSON.raw_decode(text, start)
        except json.JSONDecodeError as error:
            there = text[error.pos :][:20].partition("\n")[0]
            begun = f", in the value that starts on line {line}" if line != error.lineno else ""
            raise InputError(
                f"line {error.lineno}: not valid JSON{begun} ({error.msg}, at {there!r})"
            ) from None
        except RecursionError:
            raise InputError(f"line {line}: the JSON is nested too deeply") from None
        yield line, value


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(each, dict) for each in value)


def _csv(text: str, is_header: Callable[[list[str]], bool]) -> Iterator[Row]:
    """The separator is the one under which a header appears first."""
    headers = []
    for separator in ",;\t|":
        with suppress(InputError):
            for line, cells in islice(_records(text, separator), HEADER_WITHIN):
                if is_header([column_name(cell) for cell in cells]):
                    headers.append((line, separator))
                    break
    first, separator = min(headers, default=(1, ","))

    records = (record for record in _records(text, separator) if record[0] >= first)
    _, header = next(records, (0, []))
    while header and not header[-1].strip():
        header.pop()
    for line, cells in records:
        if "".join(cells[len(header) :]).strip():
            raise InputError(
                f"line {line}: more cells than the header has; quote text that holds {separator!r}"
            )
        cells += [""] * (len(header) - len(cells))
        yield Row(f"line {line}", _named(f"line {line}", zip(header, cells, strict=False)), separator == ";")


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, except empty ones and a Markdown fence, with the line that it starts on."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip() not in ("", "```"):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: not valid CSV; check its quotation marks ({error})") from None


def _parquet(path: Path) -> list[Any]:
    from pyarrow import parquet  # type: ignore[import-untyped]

    return _records_of(parquet.read_table(path))


def _data_set(name: str, subset: str | None, split: str | None) -> list[Any]:
    from datasets import load_dataset  # type: ignore[import-untyped]

    try:
        splits = load_dataset(name, subset)
    except Exception as error:  # the hub's errors share no base class with its HTTP client's
        raise InputError(f"it is not a file, and does not load as a data set: {explain(error)}") from error
    split = split or (next(iter(splits)) if len(splits) == 1 else "test")
    if split not in splits:
        raise InputError(f"it has no split {split!r}; choose one of {', '.join(splits)} with --split")
    return _records_of(splits[split].data.table)


def _records_of(table: Any) -> list[Any]:
    """Arrow spells the floats, since Python would widen a 32-bit 0.1 to 0.10000000149."""
    import pyarrow

    for index, column in enumerate(table.schema):
        if pyarrow.types.is_floating(column.type):
            finite = pyarrow.array(table[index].to_numpy(), from_pandas=True)  # NaN is an empty cell
            table = table.set_column(index, column.name, finite.cast(pyarrow.string()))
    return list(table.to_pylist())


def _numbered(records: list[Any]) -> list[Row]:
    return [_row(f"row {number}", record) for number, record in enumerate(records, start=1)]


def _row(place: str, record: Any) -> Row:
    if not isinstance(record, dict):
        raise InputError(f'{place}: expected an object such as {{"question": ..., "answer": ...}}')
    return Row(place, _named(place, record.items()))


def _named(place: str, cells: Any) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for heading, value in cells:
        if (name := column_name(heading)) and named.setdefault(name, value) != value:
            raise InputError(f"{place}: two columns are named {heading.strip()!r}")
    return named
