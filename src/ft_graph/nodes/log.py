"""The opt-in log of turns, in the form that `calibrate` and `train` read."""

import json
import logging
import os
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Self

from ft_graph.dialects.wire import constraints, written
from ft_graph.errors import InputError
from ft_graph.passes import Draft, Message
from ft_graph.policy import Policy

VERSION = 1
OWNER_ONLY = 0o600


@dataclass(frozen=True)
class Log:
    """It holds users' text. It is opened for each turn, so it can be rotated, or shared by processes."""

    path: Path

    @classmethod
    def at(cls, path: str | PathLike[str]) -> Self:
        log = cls(Path(path).expanduser().absolute())
        try:
            log._append("")
        except OSError as error:
            raise InputError(f"Cannot write the log {path}: {error.strerror}") from error
        return log

    def add(self, messages: list[Message], policy: Policy, draft: Draft) -> None:
        reply = Message(role="assistant", content=draft["text"], tool_calls=draft["tool_calls"])
        row = {"ft_graph_log": VERSION, "messages": [*written([*messages, reply], "reasoning_content")]}
        try:
            self._append(json.dumps(row | constraints(policy), ensure_ascii=False) + "\n")
        except OSError as error:  # a full disk should not cost the user a reply
            logging.getLogger("ft_graph").warning("A turn is missing from %s: %s", self.path, error.strerror)

    def _append(self, line: str) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with open(self.path, "ab", buffering=0, opener=partial(os.open, mode=OWNER_ONLY)) as file:
            if self.path.is_file():
                self.path.chmod(OWNER_ONLY)  # it may have been there before
            file.write(line.encode())
