"""The whole pipeline once on the small reasoner, and its bookkeeping on a tiny model with the same hints."""

import json
import shutil
from dataclasses import replace
from unittest.mock import patch

import pytest
from filelock import FileLock

from benchmarks.word_problems import word_problems
from benchmarks.word_teacher import WordTeacher
from ft_graph import create_graph
from ft_graph._support.defaults import STAGES
from ft_graph.cli import main
from ft_graph.errors import InputError, ModelError
from ft_graph.evaluation.problems import Problem
from ft_graph.latent.checkpoint import Checkpoint
from ft_graph.latent.config import CheckpointConfig
from ft_graph.training.finetuning import Finetuning
from ft_graph.training.hints import HintWriter
from ft_graph.training.pipeline import train
from ft_graph.training.settings import Settings
from ft_graph.training.splitting import split
from tests.scripted import REASONER
from tests.tiny import tiny_model

PROBLEMS = [
    Problem(str(number), each.question, str(each.answer))
    for number, each in enumerate(word_problems(60, "train"))
    if len(each.steps) <= 2
]
SETTINGS = {
    "codebook": {"slots": 2, "entries": 16},
    "generation": {"thinking_budget": 40, "answer_budget": 14},
    "hints": {"attempts": 1, "student": REASONER},
    "alignment": {"epochs": 1, "rate": 1e-2},
    "finetuning": {"epochs": 3, "rate": 3e-3},
    "trainer": {"batch_size": 4, "accumulation": 1, "save_seconds": 0},
    "router": {"epochs": 5, "held_out": 0.4, "least_labels": 1},
}


def run(model, out, problems=PROBLEMS, stages=STAGES, overwrite=False, **changes):
    settings = Settings.model_validate(SETTINGS | changes)
    models = {"thinking_model": REASONER, "teacher": WordTeacher()}
    train(problems, model, out, **models, settings=settings, stages=stages, overwrite=overwrite)


def results(out):
    """When each of the work folder's files was written."""
    return {path: path.stat().st_mtime_ns for path in (out / "work").rglob("*.*")}


def redone(out, *arguments, **changes):
    before = results(out)
    run(*arguments, **changes)
    made = {path.relative_to(out).parts[1] for path, time in results(out).items() if before.get(path) != time}
    return {name.partition("-")[0] for name in made} - {"generations.jsonl"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    run(REASONER, out := tmp_path_factory.mktemp("trained"))
    return out


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def out(trained, tmp_path):
    """A folder that already holds the small reasoner's hints and slow runs."""
    (tmp_path / "out/work").mkdir(parents=True)
    shutil.copy(trained / "work/generations.jsonl", tmp_path / "out/work")
    return tmp_path / "out"


def test_the_graph_serves_what_was_trained(trained):
    graph, (_, held_out) = create_graph(REASONER, checkpoint=trained), split(PROBLEMS, 0.4)
    context = {"thinking_budget": 8, "answer_budget": 14, "escalation": "think", "router_shift": 31}
    known, foreign = (
        graph.invoke({"messages": [("user", text)]}, context=context)["messages"][-1]
        for text in (held_out[0].question, "Write a poem about the sea.")
    )

    assert known.response_metadata["ft_graph"]["path"] == "fast"
    assert known.text.startswith("The answer is \\boxed{")
    assert foreign.response_metadata["ft_graph"]["path"] == "thinking"


def test_the_routers_problems_get_no_hints(trained):
    hints, (taught, _) = json.loads(next(trained.glob("work/*/hints.json")).read_text()), split(PROBLEMS, 0.4)
    assert hints
    assert set(hints) <= {problem.question for problem in taught}


def test_a_run_killed_and_run_stage_by_stage_ends_as_an_unbroken_one(tiny, out, tmp_path, monkeypatch):
    run(tiny, unbroken := shutil.copytree(out, tmp_path / "unbroken"))
    losses = Finetuning.losses

    def killed_halfway(self, batch, progress):
        if progress >= 0.5:
            raise KeyboardInterrupt
        return losses(self, batch, progress)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Finetuning, "losses", killed_halfway)
        run(tiny, out)
    assert list(out.rglob("unfinished-*"))
    for stage in STAGES[2:]:
        assert redone(out, tiny, out, stages=[stage]) == {stage}

    assert CheckpointConfig.load(out) == CheckpointConfig.load(unbroken)
    assert CheckpointConfig.load(out).router_width
    assert not list(out.rglob("unfinished-*"))


def test_only_what_a_change_bears_on_is_done_again(tiny, out):
    taught, _ = split(PROBLEMS, 0.4)
    solved = [replace(each, solution="Count.") if each == taught[0] else each for each in PROBLEMS]
    run(tiny, out)

    assert redone(out, tiny, out, PROBLEMS[::-1] + PROBLEMS[:3]) == set()
    assert redone(out, tiny, out, router=SETTINGS["router"] | {"epochs": 2}, overwrite=True) == {"router"}
    assert redone(out, tiny, out, lora={"rank": 2}, overwrite=True) == {"finetuning", "pairs", "router"}
    assert redone(out, tiny, out, solved, overwrite=True) >= {"hints", "finetuning", "pairs", "router"}


@pytest.mark.parametrize("on_record", [True, False])
def test_a_checkpoint_is_kept_from_runs_of_other_inputs(trained, tiny, tmp_path, on_record):
    out = shutil.copytree(trained, tmp_path / "out")
    if not on_record:
        (out / "checkpoint.inputs.json").unlink()
    before = results(out)

    for model, changes in (tiny, {}), (REASONER, {"problems": PROBLEMS[1:]}), (REASONER, {"seed": 1}):
        with pytest.raises(InputError, match="--overwrite"):
            run(model, out, **changes)
    run(REASONER, out, stages=["finetuning"])
    run(REASONER, out, generation=SETTINGS["generation"] | {"concurrency": 1})

    assert (CheckpointConfig.load(out), results(out)) == (CheckpointConfig.load(trained), before)
    assert (out / "checkpoint.inputs.json").read_text() == (trained / "checkpoint.inputs.json").read_text()


def test_calibration_refuses_the_questions_of_training(trained, tmp_path, capsys):
    rows = [{"question": each.question.upper(), "answer": each.answer} for each in PROBLEMS]
    (tmp_path / "same.json").write_text(json.dumps(rows))
    flags = "--model", REASONER, "--checkpoint", str(trained), "--out", str(tmp_path)
    assert main(["calibrate", str(tmp_path / "same.json"), *flags]) == 1
    assert "trained on all of these questions" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changes", "parts"),
    [
        ({"codebook": False}, {"router", "lora"}),
        ({"lora": False}, {"codebook", "refiner", "condition", "router"}),
        ({"codebook": {"slots": 2, "refiner": False}}, {"codebook", "condition", "router", "lora"}),
        (
            {"codebook": {"slots": 2, "shared_queries": True}, "variant": "paper"},
            {"codebook", "refiner", "router", "lora"},
        ),
    ],
)
def test_an_ablation_is_a_setting(tiny, out, changes, parts):
    run(tiny, out, **changes)
    checkpoint = Checkpoint.load(out)
    names = " ".join([*checkpoint.state_dict(), *checkpoint.lora_state])
    assert {part for part in ("codebook", "refiner", "condition", "router", "lora") if part in names} == parts


@pytest.mark.parametrize(("write_hints", "unsolved", "hinted"), [(False, 0, 0), (False, 1, 1), (True, 0, 3)])
def test_a_lora_alone_gets_only_the_hints_that_it_learns_from(tiny, tmp_path, write_hints, unsolved, hinted):
    problems = [*PROBLEMS[:unsolved], *(replace(each, solution="Count.") for each in PROBLEMS[unsolved:3])]
    settings = {"codebook": False, "finetuning": {"write_hints": write_hints}, "router": {"held_out": 0}}
    with patch.object(HintWriter, "write", return_value=None) as write:
        run(tiny, tmp_path, problems, ["hints"], **settings)
    assert write.call_count == hinted


def test_too_few_labels_give_no_router_and_say_so(tiny, out, caplog):
    run(tiny, out, router={"held_out": 0.4})
    assert CheckpointConfig.load(out).router_width is None
    assert "always escalates" in caplog.text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"stages": ["finetuning"]}, "Run the hints stage first"),
        ({"layer": 4}, "past the model's last"),
        ({"problems": []}, "at least one problem"),
        ({"problems": [Problem("1", "Write f.", "", "code", tests="f()")]}, "--run-code"),
        ({"problems": [replace(PROBLEMS[0], question=PROBLEMS[0].question * 400)]}, "Problem 0: The prompt"),
        ({"problems": [replace(PROBLEMS[0], answer="-1")]}, "No problem has a solution or a verified hint"),
    ],
)
def test_what_cannot_be_trained_is_refused_by_its_cause(tiny, out, changes, message):
    with pytest.raises(InputError, match=message):
        run(tiny, out, router={"held_out": 0}, **changes)


def test_an_architecture_that_cannot_be_hooked_is_refused_before_any_hint(tmp_path):
    model = tiny_model(tmp_path / "model", "gemma")
    (tmp_path / "model/model.safetensors").unlink()  # its configuration is enough
    with pytest.raises(ModelError, match="is a gemma model"):
        run(model, tmp_path)
    assert not results(tmp_path)


def test_a_wrong_thinking_model_is_refused_before_any_hint(tiny, tmp_path):
    with pytest.raises(ModelError, match="is not a model"):
        train(PROBLEMS, tiny, tmp_path, thinking_model=tmp_path, teacher=WordTeacher())
    assert not results(tmp_path)


def test_a_second_run_in_the_same_folder_is_refused(tiny, out):
    with FileLock(out / "work/lock"), pytest.raises(InputError, match="Another run"):
        run(tiny, out)


def test_a_solution_past_the_context_window_is_refused_before_any_hint(tiny, tmp_path):
    with pytest.raises(InputError, match="context window is 2,048"):
        run(tiny, tmp_path, [replace(each, solution="so " * 3000) for each in PROBLEMS])
    assert not list(tmp_path.rglob("hints*"))


def test_smollm3s_architecture_is_trained_and_served(tmp_path):
    name = tiny_model(tmp_path / "model", "smollm3")
    run(name, tmp_path / "out", PROBLEMS[:6], stages=STAGES[:3], finetuning={"epochs": 1})
    graph = create_graph(name, checkpoint=tmp_path / "out")
    assert graph.invoke({"messages": ["3 + 4?"]}, context={"strategy": "fast", "answer_budget": 3})
