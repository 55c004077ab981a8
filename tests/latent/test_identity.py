import pytest
import torch

from ft_graph.backends.embedded.weights import load_weights
from ft_graph.errors import ModelError
from ft_graph.latent.identity import check_same, identify, identify_folder
from tests.latent.tiny import tiny_model
from tests.scripted import SMOL_135M


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_model_is_itself_in_another_precision_and_on_disk(tmp_path, dtype):
    tiny_model().to(dtype).save_pretrained(tmp_path)
    saved = identify_folder("tiny", tmp_path)

    assert saved == identify("tiny", tiny_model().to(dtype))
    check_same(identify("tiny", tiny_model()), saved)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, "other weights"),
        ({"num_hidden_layers": 3}, "layers 3, not 4"),
        ({"model_type": "qwen3"}, "model_type qwen3, not llama"),
    ],
)
def test_another_model_is_refused_by_name(changes, message):
    with pytest.raises(ModelError, match=f"trained on 'ours', and 'theirs' has .*{message}"):
        check_same(identify("ours", tiny_model()), identify("theirs", tiny_model(**changes)))


def test_a_merged_adapter_is_told_from_its_base(reasoner):
    trained_on = identify(reasoner, load_weights(reasoner, "cpu", "bfloat16"))
    check_same(trained_on, identify(reasoner, load_weights(reasoner, "cpu", "float32")))
    with pytest.raises(ModelError, match="other weights"):
        check_same(trained_on, identify(SMOL_135M, load_weights(SMOL_135M, "cpu", "bfloat16")))


def test_an_architecture_that_cannot_be_hooked_is_refused_by_name():
    with pytest.raises(ModelError, match="'other' is a gemma2 model"):
        identify("other", tiny_model("gemma2"))
