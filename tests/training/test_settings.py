from pathlib import Path

import pytest

from ft_graph.errors import InputError
from ft_graph.training.settings import Settings


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "settings.toml").write_bytes(text.encode())
        return Settings.load(tmp_path / "settings.toml")

    return load


def test_the_recipes_differ_in_their_slots_and_the_defaults_are_the_maths_one():
    assert Settings.recipe("math").model_dump() == Settings().model_dump()
    assert Settings.recipe("code").model_dump() == Settings(codebook={"slots": 16}).model_dump()


def test_a_file_saved_on_windows_is_read(load):
    settings = load("\ufefflora = false\r\n\r\n[codebook]\r\nrefiner = false\r\n")
    assert (settings.lora, settings.codebook.refiner, settings.codebook.slots) == (False, False, 48)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[finetuning]\nlr = 1", "finetuning.lr"),
        ("[codebook]\nslots = 0", "slots"),
        ("[alignment]\nrate = nan", "alignment.rate"),
        ("version = 2", "upgrade"),
        ("lora = false\ncodebook = false", "nothing to train"),
        ("seed: 1", "line 1"),
    ],
)
def test_a_wrong_setting_is_named(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_the_docs_list_the_defaults(load):
    page = (Path(__file__).parents[2] / "docs/training.md").read_text()
    assert load(page.split("```toml")[1].split("```")[0]).model_dump() == Settings().model_dump()
