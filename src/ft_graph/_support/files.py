"""Writes and reads the files that users keep."""

import json
from os import PathLike
from pathlib import Path

from pydantic import BaseModel

from ft_graph.errors import InputError, explain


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


def read_versioned[M: BaseModel](path: Path, model: type[M], version: int) -> M:
    """A JSON file whose format is no newer than `version`."""
    try:
        match document := json.loads(path.read_bytes()):
            case {"version": int(found)} if found > version:
                raise ValueError(f"its format is version {found}; upgrade ft-graph to read it")
        return model.model_validate(document)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {explain(error)}") from error
