"""Paths that a real server cannot be made to take. Real ones are in `tests/backends`."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.messages.tool import tool_call_chunk

from ft_graph import ChatFT, load_model
from ft_graph.dialects import prompts
from ft_graph.errors import BackendError, InputError
from ft_graph.models.chat.reply import read_calls
from tests.backends.server.mock import fails, streams
from tests.hosts import calculator
from tests.models.chat.conftest import delta
from tests.scripted import box

SUM = {"index": 0, "id": "c1", "function": {"name": "calculator", "arguments": '{"expression": "3 + 4"}'}}


def chat_on(server, **settings):
    return ChatFT("qwen3:4b", backend="chat", base_url=server.url, **settings)


def details(reply):
    return reply.response_metadata["ft_graph"]


def last(body):
    return body["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("kind", "sent", "unsent"),
    [
        ("any", {"reasoning_effort": "high", "max_tokens": 30, "temperature": 0.6}, "chat_template_kwargs"),
        ("vllm", {"chat_template_kwargs": {"enable_thinking": True}}, "reasoning_effort"),
        ("system", {"reasoning_effort": "high", "max_completion_tokens": 30}, "temperature"),
    ],
)
def test_each_kind_of_server_is_spoken_to_in_its_own_words(server, kind, sent, unsent):
    server.kind = kind
    assert chat_on(server, strategy="think", thinking_budget=20, max_tokens=10).invoke("Hi").text == "Hi."
    assert sent.items() <= server.asked[0].items()
    assert unsent not in server.asked[0]


@pytest.mark.parametrize(
    "thought",
    [
        [delta(reasoning="Add.")],
        [delta(reasoning_content="Add.")],
        [delta(content="<thi"), delta(content="nk>\nAdd.\n</th"), delta(content="ink>\n\n")],
    ],
)
def test_reasoning_is_read_wherever_it_comes_back_and_usage_counts_what_was_not_seen(server, thought):
    usage = {
        "prompt_tokens": 9,
        "completion_tokens": 50,
        "completion_tokens_details": {"reasoning_tokens": 40},
    }
    server.script = lambda *_: [*thought, delta("stop", content="7"), {"choices": [], "usage": usage}]
    reply = chat_on(server, strategy="think").invoke("3+4?")
    assert [each.get("reasoning") or each["text"] for each in reply.content_blocks] == ["Add.", "7"]
    assert reply.usage_metadata["output_tokens"] == 50
    assert reply.usage_metadata["output_token_details"] == {"reasoning": 40}


def test_second_thinking_gets_the_two_answers_in_the_users_turn(server):
    def script(body, thinks):
        return [delta("stop", content=box(9 if "two candidate" in last(body) else 7 + thinks))]

    server.script = script
    assert chat_on(server, strategy="joint").invoke("3+4?").text == box(9)
    assert server.asked[-1]["messages"] == [
        {"role": "user", "content": "3+4?\n" + prompts.SECOND_THINKING.format(thinking=8, nothinking=7)}
    ]


def test_the_default_thinks_only_on_problems_even_where_logprobs_are_refused(server):
    def script(body, thinks):
        if body.get("logprobs"):
            return fails(400, "logprobs is not supported")
        if last(body).startswith(prompts.GATE):
            is_hard = body["messages"][0]["content"] in (*prompts.HARD_TURNS, "3+4?")
            return [delta(content="**"), delta("stop", content="Yes**" if is_hard else "No**")]
        return [delta("stop", content=f"thinks: {thinks}")]

    server.script, chat = script, chat_on(server)
    assert [chat.invoke(each).text for each in ("Hello!", "3+4?")] == ["thinks: False", "thinks: True"]
    assert details(chat.invoke("Thanks!"))["reason"] == "easy"
    assert not any(body.get("logprobs") for body in server.asked[-6:])


def test_an_agent_makes_a_round_trip_with_its_call_and_reasoning_sent_back(server):
    def script(body, _):
        if body["messages"][-1]["role"] == "tool":
            return [delta("stop", content=f"It is {last(body)}.")]
        return [delta(reasoning="Use it."), delta("tool_calls", tool_calls=[SUM])]

    server.script = script
    state = create_agent(chat_on(server, strategy="think"), [calculator]).invoke({"messages": ["3+4?"]})
    assert state["messages"][-1].text == "It is 7."
    _, call, result = server.asked[-1]["messages"]
    assert (call["reasoning"], call["tool_calls"][0]["id"], result["tool_call_id"]) == ("Use it.", "c1", "c1")


@pytest.mark.parametrize(
    ("settings", "mark"),
    [({"thinking_budget": 5}, "thinking_cut_off"), ({}, "thinking_looped")],
)
def test_thinking_that_is_cut_short_is_concluded_without_thinking(server, settings, mark):
    endless = streams(*[delta(reasoning="Let me think about that again. ")] * 40, then="stall")
    server.script = lambda _, thinks: endless if thinks else [delta("stop", content="7")]
    reply = chat_on(server, strategy="think", **settings).invoke("3+4?")
    assert reply.text == "7"
    assert details(reply)[mark]
    assert server.asked[-1]["messages"][1]["content"].startswith("Let me think")
    assert last(server.asked[-1]) == prompts.CONCLUDE


@pytest.mark.parametrize(("room", "shown"), [(12, ["7 8 9 sum."]), (0, [])])
def test_notes_that_fill_the_window_are_shown_from_their_end(server, room, shown):
    def script(body, thinks):
        if thinks:
            return [delta("length", reasoning="0 1 2 3 4 5 6 7 8 9 sum.")]
        if any(len(each["content"]) > room for each in body["messages"][1:2]):
            return fails(400, "The context length is exceeded.")
        return [delta("stop", content="45")]

    server.script = script
    assert chat_on(server, strategy="think").invoke("Add.").text == "45"
    assert [each["content"].strip() for each in server.asked[-1]["messages"][:2]] == ["Add.", *shown]


def test_a_deadline_is_kept_while_a_server_thinks_in_silence(server):
    server.script = lambda _, thinks: streams(then="stall") if thinks else [delta("stop", content="7")]
    reply = chat_on(server, strategy="think", deadline=0.3).invoke("3+4?")
    assert (reply.text, details(reply)["reason"]) == ("7", "deadline closed the thinking")


def test_a_stop_string_ends_the_answer_and_not_the_thinking(server):
    server.script = lambda *_: [
        delta(reasoning="a END b"),
        delta(content="c EN"),
        delta("stop", content="D d"),
    ]
    reply = chat_on(server, strategy="think").invoke("Hi", stop=["END"])
    assert [each.get("reasoning") or each["text"] for each in reply.content_blocks] == ["a END b", "c"]


def test_with_tools_and_a_schema_the_model_is_first_free_to_call(server):
    server.script = lambda body, _: [delta("stop", content="{}" if "response_format" in body else "Prose.")]
    chat = chat_on(server, strategy="fast", response_schema={"type": "object"}).bind_tools([calculator])
    assert chat.invoke("Hi").text == "{}"
    assert ["tools" in body for body in server.asked] == [True, False]


@pytest.mark.parametrize(
    ("events", "choice", "message"),
    [
        ([delta("stop", content="No.")], "any", "made no call"),
        ([delta("stop", content=" ")], None, "empty reply"),
        ([delta(content="Half")], None, "cut short"),
    ],
)
def test_a_reply_that_is_not_what_was_asked_for_is_an_error(server, events, choice, message):
    server.script = lambda *_: events
    with pytest.raises(BackendError, match=message):
        chat_on(server, strategy="fast").bind_tools([calculator], tool_choice=choice).invoke("Hi")


def test_it_needs_no_tokenizer_and_no_hub(server):
    script = f"""
import sys, ft_graph
print(ft_graph.ChatFT("a/b", backend="chat", base_url="{server.url}", strategy="fast").invoke("Hi").text)
assert not {{"torch", "transformers"}} & set(sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "Hi.\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"base_url": None}, "base_url"),
        ({"checkpoint": "runs/a"}, "checkpoint"),
        ({"server_kind": "x"}, "ollama"),
    ],
)
def test_what_a_chat_server_cannot_do_is_refused_up_front(options, message):
    with pytest.raises(InputError, match=message):
        load_model("m", backend="chat", **{"base_url": "http://127.0.0.1:9/v1"} | options)


@given(
    st.lists(st.dictionaries(st.text(), st.integers() | st.text()), max_size=3),
    st.integers(1, 9),
    st.booleans(),
)
def test_calls_are_joined_however_they_are_cut_or_numbered(calls, width, numbered):
    chunks = []
    for number, arguments in enumerate(calls):
        index, text = number if numbered else 0, json.dumps(arguments)
        chunks.append(tool_call_chunk(name="f", id=f"c{number}", index=index))
        chunks += [
            tool_call_chunk(args=text[at : at + width], index=index) for at in range(0, len(text), width)
        ]
    assert [call["args"] for call in read_calls(chunks).valid] == calls


@pytest.mark.parametrize("arguments", ['{"a": "cut of', "[1]", "null"])
def test_arguments_that_are_not_a_whole_object_make_an_invalid_call(arguments):
    calls = read_calls([tool_call_chunk(name="f", args=arguments, index=0)])
    assert (calls.valid, calls.invalid[0]["args"]) == ([], arguments)
