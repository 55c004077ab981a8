"""Writes the files that users keep."""

from os import PathLike
from pathlib import Path

from ft_graph.errors import InputError


def write_atomically(path: str | PathLike[str], content: str | bytes) -> None:
    """Writes a file whole or not at all."""
    path = Path(path)
    unfinished = path.with_name(f".{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished.write_bytes(content.encode() if isinstance(content, str) else content)
        unfinished.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}") from error
