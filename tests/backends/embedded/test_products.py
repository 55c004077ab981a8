import os
import subprocess
import sys

import pytest
import torch

from ft_graph import load_model
from ft_graph.backends.embedded.products import Int8, has_vnni
from ft_graph.errors import InputError
from tests.tiny import sample, tiny_model


def error_of(dtype=torch.float32, width=384, outlier=1):
    torch.manual_seed(0)
    weight, bias, x = torch.randn(600, width), torch.randn(600), torch.randn(1, 40, width)
    x[..., 5] *= outlier
    weight[:, 5] /= outlier
    x[0, 0], x[0, 1], weight[0] = 0, x[0, 1] * 1000, 0
    exact = x @ weight.T + bias
    rounded = Int8(list(weight.split(550)), bias.to(dtype), dtype)(x.to(dtype))
    return ((rounded - exact).norm(dim=-1) / exact.norm(dim=-1)).max().item()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("width", [96, 384])
def test_each_tokens_product_is_close_whatever_its_size(dtype, width):
    assert error_of(dtype, width) < (0.02 if has_vnni() else 0.025)  # 7 bits without VNNI


def test_a_large_channel_does_not_drown_the_others():
    assert error_of(outlier=50) < 0.08  # rounding them as they are gives 0.27


def test_products_do_not_saturate_without_vnni():
    """The variables are read once, so this takes a process of its own."""
    script = """
import torch
from ft_graph.backends.embedded.products import Int8, hadamard
from tests.backends.embedded.test_products import error_of
x = torch.ones(4, 128) @ hadamard(128)  # every turned channel is at its peak
print(Int8([x], None, x.dtype)(x).min().item() / (x @ x.T).max().item(), error_of(), error_of(torch.bfloat16))
"""
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
    share, *errors = map(
        float, subprocess.check_output([sys.executable, "-c", script], env=environment).split()
    )
    assert share == pytest.approx(1, abs=1e-3)
    assert max(errors) < 0.025


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
async def test_a_quantised_model_mostly_picks_the_same_next_token(tmp_path, dtype):
    name = tiny_model(tmp_path, "qwen2", initializer_range=0.1)
    exact, rounded = (
        load_model(name, device="cpu", dtype=dtype, quantization=each).backend for each in (None, "int8")
    )
    prompts = [range(start, start + 20) for start in range(100, 140)]
    assert sum([await sample(exact, each, 1) == await sample(rounded, each, 1) for each in prompts]) >= 28
    assert isinstance(rounded.engine.get().runner.network.head, Int8)


async def test_quantisation_is_refused_where_it_cannot_run(tmp_path):
    name = tiny_model(tmp_path)
    with pytest.raises(InputError, match="is for CPUs"):
        await sample(load_model(name, device="cuda", quantization="int8").backend, [5], 1)
    with pytest.raises(ValueError, match="overflow float16"):
        load_model(name, dtype="float16", quantization="int8")
