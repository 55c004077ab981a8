"""What an earlier release stored opens whole. These files are never made again: a new format adds its own."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import torch
from langgraph.checkpoint.sqlite import SqliteSaver

from ft_graph import Policy, create_graph
from ft_graph.latent.checkpoint import Checkpoint
from ft_graph.training.settings import Settings
from tests.evaluation.fakes import outcomes, replay_of
from tests.scripted import box, scripted

STORED = Path(__file__).parent / "fixtures/format-1"


def test_a_policy_file():
    expected = Policy(task="math", router_shift=-0.5, escalation="think", thinking_budget=900)
    assert Policy.load(STORED / "policy.json") == expected


def test_training_settings():
    settings = Settings.load(STORED / "settings.toml")
    assert (settings.variant, settings.layer, settings.lora) == ("paper", 12, False)
    assert (settings.codebook.slots, settings.finetuning.rate, settings.router.held_out) == (16, 2e-5, 0.25)


def test_a_run_replays():
    """A pass is found by a digest of its settings, which a new field of `Policy` must not change."""
    joint, routed = (
        [(each.answer, each.tokens, each.path) for each in row]
        for row in outcomes(replay_of(STORED / "run"), "joint", "auto")
    )
    assert joint == [("7", 97, "thinking"), ("7", 149, "thinking")]
    assert routed == [("9", 10, "fast"), ("7", 149, "thinking")]


def test_a_checkpoint_computes_what_it_did():
    checkpoint, state = Checkpoint.load(STORED / "checkpoint"), torch.linspace(-1, 1, 16)[None, None]
    assert checkpoint.config.digest == "d73134d5d4e62286"  # recordings and servers know it by this
    thought = checkpoint.codebook(state, torch.tensor([checkpoint.config.slot_ids[1:]]))[0, 0]
    a, b = checkpoint.lora_factors()["model.layers.1.self_attn.q_proj"]
    computed = [checkpoint.score(state).item(), *thought[:2].tolist(), (b @ a).sum().item()]
    assert computed == pytest.approx([-0.8755, -4.7521, -0.8778, -0.7770], abs=1e-3)


def test_a_conversation_that_was_stopped_in_mid_turn_goes_on():
    model = scripted(second=box(7))
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as database:
        database.executescript((STORED / "threads.sql").read_text())
        graph = create_graph(model, checkpointer=SqliteSaver(database))
        messages = graph.invoke(None, {"configurable": {"thread_id": "1"}})["messages"]
    assert [message.text for message in messages] == ["First?", box(4), "Second?", box(7)]
    details = [reply.response_metadata["ft_graph"] for reply in messages[1::2]]
    assert [each["candidates"] for each in details] == [["4", "4"], ["9", "8"]]
    assert all(request.seed is not None for request in model.backend.requests)
