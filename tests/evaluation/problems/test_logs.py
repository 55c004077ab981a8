import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ft_graph import ChatFT
from ft_graph.errors import InputError
from ft_graph.evaluation.problems import read_problems
from tests.hosts import calculator, call
from tests.scripted import scripted

HI = [{"role": "user", "content": "Hi"}]
TOOL = {"type": "function", "function": {"name": "f", "parameters": {"type": "object", "maxProperties": 2}}}


def read(folder, *rows, **how):
    (path := folder / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return read_problems(path, **how)


def test_the_last_reply_is_neither_sent_nor_the_gold(tmp_path):
    earlier = [*HI, {"role": "assistant", "content": "Hello."}, {"role": "user", "content": "2 + 2?"}]
    (turn,) = read(tmp_path, {"messages": [*earlier, {"role": "assistant", "content": "5"}]})
    assert (list(turn.messages), turn.answer, turn.task) == (earlier, "", "auto")


def test_turns_that_differ_only_in_their_tools_or_history_are_different_questions(tmp_path):
    rows = [
        {"messages": HI},
        {"messages": HI, "tools": [TOOL]},
        {"messages": [{"role": "system", "content": "A"}, *HI]},
    ]
    turns = read(tmp_path, *rows)
    assert len({turn.question for turn in turns}) == 3
    assert turns[1].settings == {"tool_schemas": [TOOL]}


def test_a_log_reads_the_same_from_a_spreadsheet_or_in_another_case(tmp_path):
    with (tmp_path / "log.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["Messages", "Tools"], [json.dumps(HI), json.dumps([TOOL])]])
    shouted = {"Messages": [{"Role": "USER", "Content": "Hi", "name": None}], "Tools": [TOOL]}
    clean = read(tmp_path, {"messages": HI, "tools": [TOOL]})
    assert read_problems(tmp_path / "log.csv") == read(tmp_path, shouted) == clean


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"messages": "Hi"}, "not a list"),
        ({"messages": ["Hi"]}, "not an object"),
        ({"messages": [{"role": "robot", "content": "Hi"}]}, "OpenAI's form"),
        ({"messages": [{"role": "assistant", "content": "Hi"}]}, "no user message"),
        ({"messages": HI, "tool_choice": "g"}, "tool_choice"),
        ({"messages": HI, "ft_graph_log": 2}, "upgrade"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        read(tmp_path, {"messages": HI}, row)


def test_a_column_that_looks_like_answers_can_be_disowned(tmp_path):
    assert read(tmp_path, {"messages": HI, "output": "Hello."}, columns={"answer": ""})[0].messages


TEXT = st.text(st.characters(codec="utf-8"), min_size=1).filter(str.strip)


@given(TEXT, TEXT)
def test_what_the_graph_logs_is_read_back_as_it_was_asked(tmp_path_factory, system, question):
    path = tmp_path_factory.mktemp("log") / "log.jsonl"
    ChatFT(scripted(nothinking="Hi."), strategy="fast", log=path).invoke(
        [("system", system), ("user", question), ("user", question)]
    )
    assert [each["content"] for each in read_problems(path)[0].messages] == [system, question, question]


def test_an_agents_turns_are_logged_with_their_tools_for_the_owner_alone(tmp_path):
    from langchain.agents import create_agent

    (path := tmp_path / "log.jsonl").touch(0o644)
    chat = ChatFT(scripted(nothinking=[call("3 + 4"), "It is 7."]), strategy="fast", log=path)
    create_agent(chat, [calculator]).invoke({"messages": ["Add 3 and 4."]})
    first, second = read_problems(path)
    assert [each["role"] for each in second.messages] == ["user", "assistant", "tool"]
    assert first.settings["tool_schemas"][0]["function"]["name"] == "calculator"
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_log_that_cannot_be_written_is_refused_at_once_and_later_costs_no_reply(tmp_path, caplog):
    with pytest.raises(InputError, match="Cannot write the log"):
        ChatFT(scripted(), log=tmp_path)
    chat = ChatFT(scripted(nothinking="Hi."), strategy="fast", log=(path := tmp_path / "log.jsonl"))
    path.unlink()
    path.mkdir()
    assert chat.invoke("Hello").text == "Hi."
    assert "missing from" in caplog.text
