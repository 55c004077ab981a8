"""Paths that Ollama cannot be made to take with a small model. The real one is in `tests/backends`."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents import create_agent

from ft_graph import ChatFT
from ft_graph.errors import BackendError, ModelError, PromptTooLongError
from tests.backends.server.mock import fails, replies
from tests.hosts import calculator


def line(finish=None, **message):
    return {"message": message, "done_reason": finish}


def sends(*lines, width=1000, then="end"):
    """Lines of JSON, in chunks of `width` bytes."""

    def act(handler):
        content = "\n".join(json.dumps(each, ensure_ascii=False) for each in lines).encode() + b"\n"
        handler.start(200, {"Content-Type": "application/x-ndjson", "Transfer-Encoding": "chunked"})
        for chunk in (content[at : at + width] for at in range(0, len(content), width)):
            handler.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        handler.close_connection = then == "die"
        if then == "end":
            handler.send_chunk("")

    return act


def pages(handler):
    loaded = {
        "models": [{"name": "a:latest", "context_length": 9}, {"name": "m:latest", "context_length": 4096}]
    }
    content = json.dumps(loaded) if handler.path.endswith("/api/ps") else "Ollama is running"
    handler.start(200, {"Content-Type": "text/plain", "Content-Length": len(content)})
    handler.wfile.write(content.encode())


@pytest.fixture
def ollama(server):
    def answer(handler):
        assert handler.path.endswith("/api/chat")
        if "messages" not in (body := handler.body):
            return sends(line("load"))(handler)
        if "Mia has 17" in body["messages"][0]["content"]:
            return sends(line("stop", **{"thinking" if body["think"] else "content": "43"}))(handler)
        server.asked.append(body)
        return server.script(body)(handler)

    server.acts, server.elsewhere = [answer], pages
    return server


def chat_on(server, **settings):
    return ChatFT("m", backend="chat", base_url=server.url + "/", **settings)


def test_nothing_may_be_dropped_and_every_setting_is_sent(ollama):
    ollama.script = lambda _: sends(line("stop", content="{}"))
    settings = {"top_k": 5, "min_p": 0.1, "temperature": 0.5, "top_p": 0.9}
    chat_on(ollama, strategy="fast", max_tokens=7, response_schema={"type": "object"}, **settings).invoke(
        "Hi"
    )
    (body,) = ollama.asked
    assert (body["truncate"], body["shift"], body["think"]) == (False, False, False)
    assert (body["options"], body["format"]) == (settings | {"num_predict": 7}, {"type": "object"})


def test_an_agent_makes_a_round_trip_with_calls_that_have_no_ids(ollama):
    calls = [
        {"function": {"name": "calculator", "arguments": {"expression": each}}} for each in ("3 + 4", "3 + 5")
    ]
    ollama.script = lambda body: (
        sends(line("stop", content="Done."))
        if body["messages"][1:]
        else sends(line(thinking="Use it."), line("stop", tool_calls=calls))
    )
    create_agent(chat_on(ollama, strategy="think"), [calculator]).invoke({"messages": ["Both?"]})
    _, call, *results = ollama.asked[-1]["messages"]
    assert call["thinking"] == "Use it."
    assert [each["function"] for each in call["tool_calls"]] == [each["function"] for each in calls]
    assert [(each["tool_name"], each["content"]) for each in results] == [("calculator", n) for n in "78"]


def test_text_arrives_whole_however_its_lines_are_cut(ollama):
    chat = chat_on(ollama, strategy="fast")

    @given(st.lists(st.text('aé😀\n\r\x85\u2028\\"', max_size=4), max_size=3), st.integers(1, 60))
    def check(parts, width):
        lines = [line(content=each) for each in ("a", *parts, "z")]
        ollama.script = lambda _: sends(*lines, line("stop"), width=width)
        assert chat.invoke("Hi").text == f"a{''.join(parts)}z"

    check()


@pytest.mark.parametrize(
    ("act", "error", "message"),
    [
        (sends(line(content="Half"), {"error": "the runner died"}), BackendError, "runner died.*cut short"),
        (sends(line(content="Half"), then="die"), BackendError, "dropped the connection.*cut short"),
        (sends(line(content="Half")), BackendError, "ended before"),
        (replies({"error": "model 'm' not found"}, 404), ModelError, "'m' not found"),
        (replies({"error": "over the context length"}, 400), PromptTooLongError, "OLLAMA_CONTEXT_LENGTH"),
    ],
)
def test_a_failure_is_told_in_the_servers_words(ollama, act, error, message):
    ollama.script = lambda _: act
    with pytest.raises(error, match=message):
        chat_on(ollama, strategy="fast").invoke("Hi")


def test_the_window_is_that_of_the_model_asked_for(ollama):
    assert 3000 < chat_on(ollama).profile["max_input_tokens"] <= 4096


@pytest.mark.parametrize("root", [fails(401), fails(500), replies({}), replies({}, 302, {"Location": "/in"})])
def test_a_server_with_any_other_front_page_is_spoken_to_in_openais_words(server, root):
    server.elsewhere = root
    assert chat_on(server, strategy="fast").invoke("Hi").text == "Hi."
