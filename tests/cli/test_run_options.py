"""What `eval` and `calibrate` may replace in a run's folder."""

import json
import shutil
from pathlib import Path

import pytest

from ft_graph import Policy
from ft_graph.cli import main
from ft_graph.errors import BackendError, InputError
from ft_graph.evaluation.inputs import Inputs
from ft_graph.latent.config import CheckpointConfig
from tests.evaluation.fakes import FakeModel, live_run, outcomes, sevens

STORED = Path(__file__).parents[1] / "fixtures/format-1"
RUN, GOAL = Path("runs/test"), "--tolerance 10 --confidence 90"


@pytest.fixture(autouse=True)
def asked(tmp_path, monkeypatch):
    """Two files of the same name, and models that note here what they are asked."""

    def load_models(name, *_):
        def respond(_):
            if name == "down":
                raise BackendError("down")
            return "7", 100

        return (FakeModel(respond, name, asked=asked),) * 2

    asked = []
    monkeypatch.setattr("ft_graph.models.loading.load_models", load_models)
    monkeypatch.chdir(tmp_path)
    for folder, word, answer in ("alg", "Question", "7"), ("geo", "Angle", "7.0"):
        Path(folder).mkdir()
        Path(folder, "test.csv").write_text(
            "question,answer\n" + "".join(f"{word} {n},{answer}\n" for n in range(45))
        )
    return asked


def command(line):
    return main([*line.split(), "--strategies", "think", "fast"])


def files():
    return {path.name: path.read_bytes() for path in RUN.iterdir()}


def without_records():
    for path in RUN.glob("*.inputs.json"):
        path.unlink()


@pytest.mark.parametrize("on_record", [True, False])
@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("geo/test.csv --limit 3 --repeats 2", "lacks or changes 3"),
        ("alg/test.csv --limit 3 --repeats 2 --model other", "a different model"),
        ("alg/test.csv --limit 3 --repeats 2 --answer-budget 9", "a different policy"),
        ("alg/test.csv --limit 3", "2 repeats"),
        ("runs/test --limit 2", "lacks or changes 1"),
    ],
)
def test_a_run_of_other_inputs_replaces_nothing_unless_told_to(other, cause, on_record, asked, capsys):
    assert command("eval alg/test.csv --limit 3 --repeats 2") == 0
    on_record or without_records()
    before, count = files(), len(asked)

    assert command(f"eval {other}") == 1
    assert cause in capsys.readouterr().err
    assert (files(), len(asked)) == (before, count)

    assert command(f"eval {other} --overwrite") == command(f"eval {other}") == 0
    assert files()["report.json"] != before["report.json"]
    assert files()["recording.jsonl"].startswith(before["recording.jsonl"])


def test_a_run_is_resumed_and_extended_without_a_word():
    shutil.copytree(STORED / "run", RUN)
    for more in "--limit 2", "--limit 3 --task math --seed 0", "--limit 3 --repeats 2":
        assert command(f"eval alg/test.csv --model fake {more}") == 0
    assert json.loads(files()["report.json"])["questions"] == 3


def test_a_run_in_which_every_request_failed_claims_no_folder():
    assert command("eval alg/test.csv --limit 2 --model down") == 1
    assert command("eval alg/test.csv --limit 2") == 0


def test_a_run_that_ends_second_leaves_the_first_in_place():
    first, second = (live_run(RUN, FakeModel(name=name), sevens(1)) for name in "ab")
    outcomes(first, "think")
    with pytest.raises(InputError, match="overwrite=True"):
        outcomes(second, "think")


@pytest.mark.parametrize("on_record", [True, False])
def test_a_confirmed_policy_is_kept_from_a_smaller_run_and_from_another_goal(on_record):
    assert command("calibrate alg/test.csv") == 0  # too little data for the default goal
    assert command(f"calibrate alg/test.csv {GOAL}") == 0
    on_record or without_records()

    for other in f"alg/test.csv {GOAL} --limit 2", f"runs/test {GOAL} --limit 2", "runs/test --tolerance 1":
        assert command(f"calibrate {other}") == 1
    assert command(f"calibrate runs/test {GOAL}") == 0
    assert Policy.load(RUN / "policy.json").strategy == "fast"
    assert main(["eval", "alg/test.csv", "--policy", "runs/test/policy.json"]) == 0

    assert command("calibrate runs/test --limit 2 --overwrite") == 0
    assert Policy.load(RUN / "policy.json").strategy == "think"


def test_a_policy_written_by_hand_is_kept():
    Policy(lanes=2).save(RUN / "policy.json")
    assert command("calibrate alg/test.csv") == 1
    assert Policy.load(RUN / "policy.json").lanes == 2


def test_training_questions_are_left_out_of_a_calibration_and_of_its_replay(capsys, caplog):
    checkpoint = shutil.copytree(STORED / "checkpoint", Path("checkpoint"))
    assert command("eval alg/test.csv --limit 1 --checkpoint checkpoint") == 0
    assert "does not say what it was trained on" in caplog.text

    trained = Inputs.of({}, [(f"QUESTION  {n}", "7") for n in range(3)])
    trained = trained.model_copy(update={"checkpoint": CheckpointConfig.load(checkpoint).digest})
    trained.save_beside(checkpoint / "checkpoint.json")
    for source in "alg/test.csv --checkpoint checkpoint", "runs/test":
        assert command(f"calibrate {source} {GOAL}") == 0
        assert "Left out 3 questions" in capsys.readouterr().out
        document = json.loads(files()["calibration.json"])
        assert document["chosen_on"]["questions"] + document["checked_on"]["questions"] == 42
