"""Turns as a log, with their gold hidden."""

import json
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.savings.measure import POLICY, conversation, recorded
from ft_graph.evaluation.problems import read_problems
from ft_graph.evaluation.runs import Manifest, Run


@contextmanager
def logged(model, turns, reference, **settings):
    """A run of that log over the model's recording.

    Thinking's samples are interchangeable, so one that is on record is made the `reference`.
    """
    rows = [
        {"messages": [{"role": role, "content": text} for role, text in messages], "tools": turn.tools}
        for turn, messages in zip(turns, recorded(model, turns, conversation), strict=True)
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        patch("ft_graph.evaluation.replay.reference.SAMPLE", reference),
    ):
        (log := Path(folder, "log.jsonl")).write_text("".join(json.dumps(row) + "\n" for row in rows))
        manifest = Manifest(
            source=log.name,
            model=model.identity,
            fast_model=model.identity,
            policy=POLICY.settings | settings,
            problems=read_problems(log),
        )
        run = Run(Path(folder), manifest, model.live and (model.live, model.live))
        run.player.model = run.player.fast_model = model
        yield run
