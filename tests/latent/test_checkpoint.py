import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from peft import PeftModel

from ft_graph.errors import InputError, ModelError
from ft_graph.latent.checkpoint import Checkpoint
from ft_graph.latent.config import CONFIG_FILE, NO_SCORE, CheckpointConfig, read_score
from ft_graph.latent.model import LatentModel
from tests.latent.tiny import tiny_latent, tiny_model

PROMPT = torch.tensor([[5, 9, 2, 7, 100, 101, 102]])


@pytest.fixture
def folder(tmp_path):
    tiny_latent().trained().save(tmp_path)
    return tmp_path


def edit_config(folder, **changes):
    path = folder / CONFIG_FILE
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("changes", [{}, {"variant": "paper"}, {"codebook": None}, {"lora": None}])
def test_a_saved_checkpoint_gives_the_same_states_and_score(tmp_path, changes):
    latent = tiny_latent(**changes)
    latent.trained().save(tmp_path)
    loaded = LatentModel(tiny_model(), Checkpoint.load(tmp_path))

    assert torch.equal(states := loaded(PROMPT), latent(PROMPT))
    assert loaded.checkpoint.score(states) == latent.checkpoint.score(states) != NO_SCORE
    assert {path.suffix for path in tmp_path.rglob("*") if path.is_file()} == {".json", ".safetensors"}


def test_peft_and_the_factors_give_the_same_lora(folder):
    checkpoint, by_hand = Checkpoint.load(folder), tiny_model().requires_grad_(False)
    for name, (a, b) in checkpoint.lora_factors().items():
        by_hand.get_submodule(name).weight += b @ a
    by_peft, ids = PeftModel.from_pretrained(tiny_model(), checkpoint.lora_folder), PROMPT[:, :4]

    torch.testing.assert_close(by_hand(ids).logits, by_peft(ids).logits, atol=1e-4, rtol=0)
    assert not torch.allclose(by_hand(ids).logits, tiny_model()(ids).logits, atol=0.01)


def test_the_portable_score_needs_only_the_last_state():
    latent = tiny_latent()
    states = latent(PROMPT)
    assert latent.checkpoint.score(states[:, -1:]) == latent.checkpoint.score(states)


def test_a_checkpoint_with_no_router_gives_no_score():
    latent = tiny_latent(router_width=None)
    assert read_score(latent.checkpoint.score(latent(PROMPT)).item()) is None


def test_the_digest_follows_the_weights_and_not_the_folder(folder, tmp_path_factory):
    checkpoint, before = Checkpoint.load(folder), CheckpointConfig.load(folder).digest
    checkpoint.save(elsewhere := tmp_path_factory.mktemp("copy"))
    checkpoint.codebook.entries[0, 0] += 1
    checkpoint.save(folder)

    assert CheckpointConfig.load(elsewhere).digest == before != CheckpointConfig.load(folder).digest
    assert len(list(folder.glob("weights-*"))) == 1


@pytest.mark.parametrize("files_written", range(4))
def test_a_save_that_is_cut_short_leaves_the_old_checkpoint(folder, monkeypatch, files_written):
    checkpoint, replace, allowed = Checkpoint.load(folder), Path.replace, iter(range(files_written))
    before = checkpoint.codebook.entries.clone()
    checkpoint.codebook.entries += 1

    def replace_until_the_disk_fills(path, target):
        if next(allowed, None) is None:
            raise OSError(28, "no space left")
        replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_until_the_disk_fills)
    with pytest.raises(InputError, match="no space"):
        checkpoint.save(folder)
    assert torch.equal(Checkpoint.load(folder).codebook.entries, before)


def test_it_loads_by_hub_name(folder, tmp_path_factory, monkeypatch):
    from huggingface_hub.utils import filter_repo_objects

    snapshot = tmp_path_factory.mktemp("snapshot")

    def download(name, allow_patterns, ignore_patterns=None, **_):
        files = [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]
        for file in filter_repo_objects(
            files, allow_patterns=allow_patterns, ignore_patterns=ignore_patterns
        ):
            (snapshot / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(folder / file, snapshot / file)
        return snapshot

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert Checkpoint.load("team/codebook").config == CheckpointConfig.load(folder)


@pytest.mark.parametrize("name", [CONFIG_FILE, "latent.safetensors", "adapter_model.safetensors"])
@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data[:-1] + b"\x01"])
def test_a_damaged_file_is_refused(folder, name, damage):
    path = next(folder.rglob(name))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ModelError, match="damaged"):
        Checkpoint.load(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 3, "novelty": 1}, "format 3. Upgrade"),
        ({"layer": 4}, "past the model's last"),
        ({"router_width": 9}, "damaged"),
        ({"weights_hash": "../elsewhere"}, "weights_hash"),
    ],
)
def test_a_config_that_cannot_be_followed_is_refused(folder, changes, message):
    edit_config(folder, **changes)
    with pytest.raises(ModelError, match=message):
        Checkpoint.load(folder)


def test_a_folder_with_no_checkpoint_is_refused(tmp_path):
    with pytest.raises(ModelError, match="not a checkpoint"):
        Checkpoint.load(tmp_path)


def test_the_config_is_read_without_torch(folder):
    code = (
        "import sys; from ft_graph.latent.config import CheckpointConfig;"
        "print(CheckpointConfig.load(sys.argv[1]).slot_ids, 'torch' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, folder], text=True) == "(100, 101, 102) False\n"
    )
