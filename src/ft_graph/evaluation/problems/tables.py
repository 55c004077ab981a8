"""Reads rows from JSONL, JSON, CSV, Excel, Parquet or a hub data set. A value stays as it was typed."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ft_graph._support import extras
from ft_graph.errors import InputError, explain
from ft_graph.evaluation.problems.cells import Row, column_name, named
from ft_graph.evaluation.problems.separated import IsHeader, read_separated

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".parquet")


class Numeral(str):
    """A number in JSON, as it was typed."""


_JSON = json.JSONDecoder(parse_float=Numeral, parse_int=Numeral, parse_constant=lambda _: None)


class Table(NamedTuple):
    rows: list[Row]
    about: dict[str, Any]
    """What a JSON file says beside its array of rows."""


def read_table(source: str, is_header: IsHeader, *, subset: str | None, split: str | None) -> Table:
    path = Path(source).expanduser()
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in SUFFIXES:
        if path.is_file():
            raise InputError(f"its name must end in one of {', '.join(SUFFIXES)}")
        if not (path.is_dir() or re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", source)):
            raise InputError("there is no such file or folder")
        return Table(_numbered(_data_set(str(path), subset, split)), {})
    try:
        if suffix == ".parquet":
            return Table(_numbered(_parquet(path)), {})
        if suffix == ".xlsx":
            extras.WORKBOOKS.require()
            from ft_graph.evaluation.problems.workbooks import read_workbook

            return Table(read_workbook(path, is_header, subset), {})
        opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text = file.read()
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"it is not UTF-8 text; save it as UTF-8 ({error})") from None
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(getattr(error, "strerror", None) or explain(error)) from error
    return (
        Table(read_separated(text, is_header), {}) if suffix in (".csv", ".tsv") else _json(text, is_header)
    )


def _json(text: str, is_header: IsHeader) -> Table:
    """Objects one after another, an array of them, or an object that holds one such array."""
    values = list(_json_values(text))
    whole = values[0][1] if len(values) == 1 else None
    if isinstance(whole, list):
        return Table(_numbered(whole), {})
    names = [*map(column_name, whole)] if isinstance(whole, dict) else []
    if isinstance(whole, dict) and not is_header(names) and "messages" not in names:
        arrays = [each for each in whole.values() if _is_table(each)]
        if len(arrays) == 1:
            return Table(_numbered(arrays[0]), _row("line 1", whole).cells)
    return Table([_row(f"line {line}", value) for line, value in values], {})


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


def _parquet(path: Path) -> list[Any]:
    extras.PARQUET.require()
    from pyarrow import parquet  # type: ignore[import-untyped]

    return _records_of(parquet.read_table(path))


def _data_set(name: str, subset: str | None, split: str | None) -> list[Any]:
    extras.DATA_SETS.require()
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
    return Row(place, named(place, record.items()))
