"""The engine arguments that serve a model and its checkpoint, in this process or under `vllm serve`."""

import hashlib
import os
import shutil
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ft_graph.backends.vllm.checkpoint import ServedCheckpoint
from ft_graph.backends.vllm.plugin import ARCHITECTURE
from ft_graph.errors import BackendError
from ft_graph.hub import ModelFiles

LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)  # the sizes that vLLM builds kernels for
TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
)


def require_vllm() -> None:
    if not find_spec("vllm"):
        raise BackendError("vLLM is not installed. Install it with: pip install 'ft-graph[vllm]'")


def engine_arguments(name: str, checkpoint: ServedCheckpoint | None, given: dict[str, Any]) -> dict[str, Any]:
    """Ours, under those `given`. A wrong checkpoint is refused here, where the error can be read."""
    arguments = {
        "model": plain_model(name, given.get("dtype", "auto")),
        "served_model_name": name,
        "enable_prefix_caching": True,
        # As in the embedded runtime. Free whitespace lets a weak model pad until its budget is gone.
        "structured_outputs_config": {"backend": "guidance", "disable_any_whitespace": True},
    } | given
    if not checkpoint:
        return arguments

    from ft_graph.latent.identity import check_same, identify_folder

    check_same(
        checkpoint.config.base, identify_folder(name, ModelFiles.find(arguments["model"], weights=True).base)
    )
    arguments["hf_overrides"] = given.get("hf_overrides", {}) | {
        "architectures": [ARCHITECTURE],
        "ft_graph_checkpoint": checkpoint.name,
        "vocab_size": max(checkpoint.config.base.vocab_size, checkpoint.config.reserved_ids.stop),
    }
    if lora := checkpoint.config.lora:
        rank = next((each for each in LORA_RANKS if each >= lora.rank), lora.rank)
        arguments = {"max_lora_rank": rank} | arguments | {"enable_lora": True}
    return arguments


def lora_folder(checkpoint: ServedCheckpoint) -> str:
    from ft_graph.latent.checkpoint import Checkpoint

    return str(Checkpoint.load(checkpoint.name).lora_folder)


def plain_model(name: str, dtype: object) -> str:
    """A model that vLLM can load. An adapter is merged into its base, once, and kept in the user's cache.

    vLLM gives a request only one LoRA, and that place belongs to the checkpoint's.
    """
    if not ModelFiles.find(name).adapter:
        return name
    files = ModelFiles.find(name, weights=True)
    precision: Any = {"float32": "float32", "float": "float32", "float16": "float16", "half": "float16"}.get(
        str(dtype).removeprefix("torch."), "bfloat16"
    )
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "ft_graph").expanduser()
    folder = cache / f"merged-{fingerprint(files)}-{precision}"
    if folder.is_dir():
        return str(folder)

    from ft_graph.backends.embedded.weights import load_weights

    cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=cache) as scratch:
        unfinished = Path(scratch, "model")
        load_weights(name, "cpu", precision).save_pretrained(unfinished)
        for each in TOKENIZER_FILES:
            if holder := files.holder(each):
                shutil.copyfile(holder / each, unfinished / each)
        try:
            unfinished.rename(folder)
        except OSError:
            if not folder.is_dir():  # or else another process has just made it
                raise
    return str(folder)


def fingerprint(files: ModelFiles) -> str:
    """Changes when a file of the adapter or of its base does."""
    paths = sorted(path for folder in (files.base, files.adapter) if folder for path in folder.iterdir())
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]
