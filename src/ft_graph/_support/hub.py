"""Finds a model's files, in a folder or on the Hugging Face hub."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from ft_graph.errors import InputError, ModelError, explain

SMALL_FILES = ("*.json", "*.jinja")
WITH_WEIGHTS = (*SMALL_FILES, "model*.safetensors", "adapter_model.safetensors")


def canonical(name: str | PathLike[str]) -> str:
    """One spelling for a folder, so that its weights load once and outlive a change of directory."""
    if not fspath(name).strip():
        raise InputError("The name of a model or checkpoint is empty.")
    return str(folder.resolve()) if (folder := Path(name).expanduser()).is_dir() else fspath(name)


def fetch(name: str, patterns: Sequence[str]) -> Path:
    """The folder that `name` is, or the one that its matching files are downloaded to."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder.resolve()
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class SlowDownloadBar(tqdm):
        """Shown on a terminal after two seconds, so that files which are cached leave no trace."""

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"delay": 2, "disable": None})  # type: ignore[no-untyped-call]

        def refresh(self, *args: Any, **kwargs: Any) -> None:
            if not self.disable and self.format_dict["elapsed"] >= self.delay:
                super().refresh(*args, **kwargs)

    try:
        return Path(snapshot_download(name, allow_patterns=list(patterns), tqdm_class=SlowDownloadBar))
    except Exception as error:  # the hub's errors share no base class with its HTTP client's
        raise ModelError(f"{name!r} is not a folder and cannot be downloaded: {explain(error)}") from error


@dataclass(frozen=True)
class ModelFiles:
    """A model's folder and, for a PEFT adapter, the adapter's folder on top of it."""

    base: Path
    adapter: Path | None = None

    @classmethod
    def find(cls, name: str, *, weights: bool = False) -> ModelFiles:
        patterns = WITH_WEIGHTS if weights else SMALL_FILES
        files = cls(fetch(name, patterns))
        if adapter := files.read("adapter_config.json"):
            return cls(fetch(adapter["base_model_name_or_path"], patterns), adapter=files.base)
        if not files.holder("config.json"):
            raise ModelError(f"{name!r} is not a model: it has no config.json or adapter_config.json.")
        return files

    def holder(self, filename: str) -> Path | None:
        """The folder to take a file from. An adapter's copy overrides its base's."""
        return next(
            (each for each in (self.adapter, self.base) if each and (each / filename).is_file()), None
        )

    def read(self, filename: str) -> dict[str, Any]:
        """A JSON file's contents, or nothing if there is no such file."""
        if not (folder := self.holder(filename)):
            return {}
        try:
            return dict(json.loads((folder / filename).read_bytes()))
        except ValueError as error:
            raise ModelError(f"{folder / filename} is damaged: {error}") from error
