import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file

from ft_graph.errors import InputError
from ft_graph.latent.checkpoint import Checkpoint
from ft_graph.latent.model import LatentModel
from ft_graph.training.alignment import Alignment, fit_to_model, hint_targets, upper_states
from ft_graph.training.examples import Batch, Example
from ft_graph.training.finetuning import Finetuning
from ft_graph.training.lower_states import LowerStates
from ft_graph.training.settings import FinetuningSettings, TrainerSettings
from ft_graph.training.trainer import Trainer
from tests.latent.tiny import LAYER, tiny_config, tiny_model

SLOTS = [100, 101, 102]
QUESTIONS = [[7, *[10 + kind] * (2 + kind % 3), 8] for kind in range(8)]
SOLVED = [Example(question + SLOTS, [50 + question[1], 2]) for question in QUESTIONS]
SLOTTED = [Example(question, SLOTS) for question in QUESTIONS]
HINTED = [Example(question, [30 + question[1]] * 2) for question in QUESTIONS]


def untrained(**changes):
    model = tiny_model()
    latent = LatentModel(model, Checkpoint(tiny_config(model, router_width=None, **changes)))
    fit_to_model(latent.checkpoint.codebook, latent, QUESTIONS[0])
    return latent


def finetune(folder, latent=None, *, stage=Finetuning, epochs=4, rate=0.01, **settings):
    objective = stage(latent or untrained())
    settings = TrainerSettings(**{"batch_size": 2, "accumulation": 2, "save_seconds": 0} | settings)
    trainer = Trainer("test", settings, 0, folder / "state.safetensors")
    trainer.fit(objective, objective.rates(FinetuningSettings(rate=rate)), SOLVED, epochs)
    return objective.latent


def without_dropout():
    return untrained(lora=tiny_config(tiny_model()).lora.model_copy(update={"dropout": 0.0}))


def whole(examples, device="cpu"):
    return Batch.of(examples, list(range(len(examples))), device)


@pytest.mark.parametrize("variant", ["paper", "portable"])
def test_finetuning_learns_the_solutions(tmp_path, variant):
    latent = finetune(
        tmp_path, untrained(variant=variant), epochs=40, rate=0.03, batch_size=8, accumulation=1
    )
    for prompt, solution in SOLVED:
        assert latent.logits(latent(torch.tensor([prompt])))[0, -1].argmax() == solution[0]


def test_the_loss_is_each_solutions_own_whatever_the_padding():
    latent, alone = untrained(), []
    for prompt, solution in SOLVED:
        logits = latent.logits(latent(torch.tensor([prompt + solution])))[0, len(prompt) - 1 : -1]
        alone.append(torch.nn.functional.cross_entropy(logits, torch.tensor(solution)))
    torch.testing.assert_close(Finetuning(latent).losses(whole(SOLVED), 0), torch.stack(alone))


def test_training_leaves_the_base_weights_and_all_below_the_injection_layer_untouched(tmp_path):
    before, after = untrained(), finetune(tmp_path)
    start = before.model.state_dict()
    changed = [name for name, weight in after.model.state_dict().items() if not weight.equal(start[name])]
    with upper_states(before) as old, upper_states(after) as new:
        for latent in (before, after):
            latent(torch.tensor(QUESTIONS[:1]))

    assert {int(name.split(".")[2]) for name in changed} == {LAYER, LAYER + 1}
    assert all(".lora_" in name for name in changed)
    assert [a.equal(b) for a, b in zip(old, new, strict=True)] == [True, False, False]


def test_alignment_draws_each_questions_slots_to_its_own_hint(tmp_path):
    latent = untrained(lora=None)
    objective = Alignment(latent, hint_targets(latent, HINTED, batch_size=3))
    trainer = Trainer("test", TrainerSettings(batch_size=8, accumulation=1), 0, tmp_path / "state")
    trainer.fit(objective, [(list(latent.checkpoint.codebook.parameters()), 0.01)], SLOTTED, epochs=80)
    swapped = Alignment(latent, objective.targets.roll(1, 0))

    assert objective(whole(SLOTTED), 1) < 0.3 < 0.6 < swapped(whole(SLOTTED), 1)


def test_alignment_brings_in_the_later_layers_between_30_and_70_percent():
    latent = untrained(lora=None)
    objective = Alignment(latent, hint_targets(latent, HINTED, batch_size=3))
    start, early, middle, late, end = (objective(whole(SLOTTED), at).item() for at in (0, 0.3, 0.5, 0.7, 1))
    objective.targets[:, 1:] *= -1

    assert start == early != pytest.approx(end)
    assert (middle, late) == pytest.approx(((start + end) / 2, end))
    assert objective(whole(SLOTTED), 0) == start


def test_an_interrupted_stage_resumes_to_the_same_weights_and_repeats_no_step(tmp_path):
    calls = []

    class Interrupted(Finetuning):
        def losses(self, batch, progress):
            calls.append(progress)
            if len(calls) == 7:
                raise KeyboardInterrupt
            return super().losses(batch, progress)

    with pytest.raises(KeyboardInterrupt):
        finetune(tmp_path / "killed", stage=Interrupted)
    resumed, straight = finetune(tmp_path / "killed", stage=Interrupted), finetune(tmp_path / "straight")

    torch.testing.assert_close(resumed.state_dict(), straight.state_dict(), atol=0, rtol=0)
    assert calls[7] == 3 / 8


@pytest.mark.parametrize("settings", [{"gradient_checkpointing": True}, {"batch_size": 4, "accumulation": 1}])
def test_saving_memory_does_not_change_the_result(tmp_path, settings):
    plain, other = (
        finetune(tmp_path / "a", without_dropout()),
        finetune(tmp_path / "b", without_dropout(), **settings),
    )
    torch.testing.assert_close(other.state_dict(), plain.state_dict(), atol=1e-3, rtol=0)


def test_two_processes_train_as_one_does(tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    subprocess.run([*launch, "--nproc-per-node=2", "-m", "tests.training.test_trainer", tmp_path], check=True)
    alone = finetune(tmp_path / "alone", without_dropout())
    torch.testing.assert_close(load_file(tmp_path / "weights"), alone.state_dict(), atol=1e-3, rtol=0)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_bfloat16_model_learns_through_float32_weights(tmp_path, device):
    model = tiny_model().to(device, torch.bfloat16)
    latent = LatentModel(model, Checkpoint(tiny_config(model, variant="paper", router_width=None)))
    fit_to_model(latent.checkpoint.codebook, latent, QUESTIONS[0])
    objective, batch = Finetuning(latent), whole(SOLVED, device)
    before = objective(batch, 0)
    finetune(tmp_path, latent, epochs=15, rate=0.03).trained().save(tmp_path)

    assert objective(batch, 0) < 0.8 * before
    assert {weight.dtype for weight in Checkpoint.load(tmp_path).lora_state.values()} == {torch.float32}


def test_a_stage_that_diverges_says_so(tmp_path):
    with pytest.raises(InputError, match="diverged"):
        finetune(tmp_path, rate=1e30)


if __name__ == "__main__":
    import os
    from pathlib import Path

    os.environ["ACCELERATE_USE_CPU"] = "true"
    trained = finetune(Path(sys.argv[1]), without_dropout(), accumulation=1)
    if os.environ["RANK"] == "0":
        save_file(trained.state_dict(), Path(sys.argv[1], "weights"))


@pytest.mark.parametrize("variant", ["paper", "portable"])
def test_the_states_below_the_trained_layers_are_computed_once_and_change_no_loss(tmp_path, variant):
    latent, runs = untrained(variant=variant), []
    lower, batch = LowerStates(latent, SOLVED, tmp_path / "kept"), whole(SOLVED)
    expected = Finetuning(latent).losses(batch, 0)
    torch.testing.assert_close(Finetuning(latent).losses(batch._replace(lower=lower.of(batch)), 0), expected)
    latent.layers[0].register_forward_hook(lambda *_: runs.append(1))
    finetune(tmp_path, latent, epochs=3)
    assert len(runs) == len(SOLVED)
    assert not (tmp_path / "lower-states").exists()


def test_the_loss_in_chunks_has_the_same_gradient(monkeypatch):
    def gradient():
        latent = without_dropout()
        weight = latent.checkpoint.codebook.entries.requires_grad_()
        return torch.autograd.grad(Finetuning(latent)(whole(SOLVED), 0), weight)

    whole_gradient = gradient()
    monkeypatch.setattr("ft_graph.training.finetuning.CHUNK", 3)
    torch.testing.assert_close(gradient(), whole_gradient)


@pytest.mark.parametrize(("free", "checkpointed"), [(10**10, False), (10**4, True)])
def test_activations_are_computed_again_only_where_memory_calls_for_it(
    tmp_path, monkeypatch, free, checkpointed
):
    monkeypatch.setattr("ft_graph.training.memory.free_bytes", lambda _: free)
    assert finetune(tmp_path, epochs=1).model.is_gradient_checkpointing == checkpointed
