import json
import shlex
from pathlib import Path

import pytest
import torch

from ft_graph.backends.embedded.weights import load_weights
from ft_graph.backends.vllm.arguments import engine_arguments, vocabulary_size
from ft_graph.backends.vllm.merging import plain_model
from ft_graph.cli import main
from ft_graph.errors import ModelError
from tests.tiny import tiny_model


def test_an_adapter_is_merged_once_and_again_when_it_changes(tiny, tmp_path, private_cache):
    from peft import LoraConfig, get_peft_model

    def save_adapter():
        settings = LoraConfig(target_modules=["q_proj"], init_lora_weights=False)
        get_peft_model(load_weights(tiny, "cpu", "float32"), settings).save_pretrained(tmp_path)
        return plain_model(str(tmp_path), "float32")

    def weight(name):
        return load_weights(name, "cpu", "float32").model.layers[0].self_attn.q_proj.weight

    first = save_adapter()
    assert torch.equal(weight(first), weight(str(tmp_path)))
    assert not torch.equal(weight(first), weight(tiny))
    assert plain_model(str(tmp_path), "float32") == first != save_adapter()


def test_a_checkpoint_for_other_weights_is_refused_before_an_engine_starts(served, tmp_path):
    with pytest.raises(ModelError, match="other weights"):
        engine_arguments(tiny_model(tmp_path, head_dim=32, initializer_range=0.1), served, {})


def test_serve_prints_the_whole_command_and_keeps_the_users_overrides(tiny, served, capsys):
    theirs = ["--hf-overrides", '{"rope_theta": 5}', "--port", "8001", "-tp", "2"]
    assert main(["serve", "--checkpoint", served.name, "--print", "--", *theirs]) == 0
    words = shlex.split(capsys.readouterr().out)

    def value(flag):
        return words[words.index(flag) + 1]

    assert (words[:3], words[-4:], value("--host")) == (["vllm", "serve", tiny], theirs[2:], "127.0.0.1")
    assert json.loads(value("--hf-overrides")) == {
        "rope_theta": 5,
        "architectures": ["FTGraphForCausalLM"],
        "ft_graph_checkpoint": served.name,
        "vocab_size": 49152 + 64,
    }
    lora = json.loads(value("--lora-modules"))
    assert lora["name"] == served.lora_name
    assert Path(lora["path"], "adapter_config.json").is_file()


@pytest.mark.parametrize(("heads", "ranks"), [(9, 3), (15, 5), (32, 8)])
def test_a_widened_vocabulary_still_splits_between_gpus(served, heads, ranks):
    size = vocabulary_size(served.config, heads)
    assert (size % 64, size % ranks, size >= served.config.reserved_ids.stop) == (0, 0, True)
