"""Loads a model's weights, and refuses architectures that the runtime would not serve exactly."""

import re
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.utils import logging

from ft_graph._support.hub import ModelFiles
from ft_graph.backends.embedded.options import DType
from ft_graph.backends.embedded.products import multiplied_as
from ft_graph.errors import ModelError, explain
from ft_graph.latent.identity import HOOKABLE


def load_weights(name: str, device: str = "auto", dtype: DType = "auto") -> Any:
    """The plain transformers model. An adapter's folder gives its base with the adapter merged in."""
    check_architecture(name, read_config(name))  # before gigabytes are downloaded
    files, place = ModelFiles.find(name, weights=True), choose_device(device)
    bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        model: Any = AutoModelForCausalLM.from_pretrained(
            files.base, dtype=choose_dtype(dtype, place), device_map=place, use_safetensors=True
        )
        if files.adapter:
            from peft import PeftModel

            model = PeftModel.from_pretrained(model, files.adapter).merge_and_unload()
    except Exception as error:  # a missing or damaged file, or too little memory: each library has its own
        raise ModelError(f"Cannot load the weights of {name!r}: {explain(error)}") from error
    finally:
        if bars:
            logging.enable_progress_bar()
    return model.eval().requires_grad_(False)


def read_config(name: str) -> Any:
    """Without downloading the weights."""
    try:
        return AutoConfig.from_pretrained(ModelFiles.find(name).base, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise ModelError(f"Cannot read the configuration of {name!r}: {explain(error)}") from error


def check_architecture(name: str, config: Any) -> None:
    text = config.get_text_config()
    sliding = ["sliding_attention"] if getattr(text, "sliding_window", None) else []
    rope = (getattr(text, "rope_parameters", None) or {}).get("rope_type")

    if others := set(getattr(text, "layer_types", None) or sliding) - {"full_attention"}:
        obstacle = " and ".join(sorted(others)).replace("_", " ")
    elif config.model_type not in HOOKABLE:
        obstacle = f"an architecture other than {', '.join(HOOKABLE)}"
    elif rope in ("dynamic", "longrope"):  # their frequencies depend on the longest sequence in the batch
        obstacle = f"{rope} position scaling"
    elif getattr(config, "quantization_config", None):
        obstacle = "quantised weights"
    else:
        return
    raise ModelError(
        f"The embedded runtime cannot serve {name!r} ({config.model_type}), which uses {obstacle}. "
        'Serve it with vLLM: backend="vllm", or base_url= for a server.'
    )


def choose_device(device: str) -> torch.device:
    if device == "auto":
        device = (
            "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        )
    if device.startswith("cuda") and torch.cuda.is_available() and not torch.version.hip:
        check_kernels(torch.device(device))
    return torch.device(device)


def check_kernels(device: torch.device) -> None:
    """PyTorch's default wheel sees a GPU as old as a V100, and then fails at the first kernel."""
    major, minor = torch.cuda.get_device_capability(device)
    built = [int(each) for each in re.findall(r"\d+", " ".join(torch.cuda.get_arch_list()))]
    if 10 * major + minor < min(built, default=0):
        raise ModelError(
            f"This build of PyTorch has no kernels for a GPU of compute capability {major}.{minor}. "
            "Install one for an older CUDA, or give device='cpu'."
        )


def choose_dtype(dtype: DType, device: torch.device) -> Any:
    """bfloat16, unless the device would only emulate it."""
    if dtype != "auto":
        return getattr(torch, dtype)
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return multiplied_as(torch.bfloat16) if device.type == "cpu" else torch.bfloat16
