"""Every fault ends in a retry or a clear error, and never in part of an answer passed off as the whole."""

import asyncio
import logging
import traceback
from unittest.mock import Mock

import openai
import pytest
from langgraph.checkpoint.memory import InMemorySaver

from ft_graph import Policy, create_graph, load_model
from ft_graph.backends import Request
from ft_graph.backends.server.connection import delay_after
from ft_graph.errors import BackendError, InputError, ModelError
from tests.backends.server.mock import chunk, fails, replies, says, streams
from tests.scripted import SMOL_135M

KEY = "sk-a-secret-of-ours"
QUESTION = {"messages": [("user", "Hi")]}
HALF = chunk("The answer is 4")

TRANSIENT = {
    "429": fails(429, "Slow down."),
    "503": fails(503),
    "killed": streams(then="die"),
    "stalled": streams(then="stall"),
    "empty": streams(),
    "error event": streams({"error": {"message": "Out of memory."}}),
}
MID_STREAM = {
    "killed": (streams(HALF, then="die"), "dropped the connection"),
    "stalled": (streams(HALF, then="stall"), "sent nothing for 1 seconds"),
    "stalled behind keep-alives": (streams(HALF, then="ping"), "sent nothing for 1 seconds"),
    "ended early": (streams(HALF), "ended before the text did"),
    "done early": (streams(HALF, "[DONE]"), "ended before the text did"),
    "aborted": (streams(HALF, chunk("", "abort"), "[DONE]"), "gave up"),
    "error event": (streams(HALF, {"error": {"message": "Out of memory."}}), "Out of memory"),
    "garbled": (streams(HALF, "{not json"), "does not speak"),
}


def graph_on(server, **options):
    return create_graph(SMOL_135M, base_url=server.url, policy=Policy(strategy="fast"), **options)


@pytest.mark.parametrize("fault", TRANSIENT)
def test_a_fault_before_the_first_token_is_retried(server, fault):
    server.acts = [TRANSIENT[fault], says("Hello", " there")]
    reply = graph_on(server, timeout=1).invoke(QUESTION)["messages"][-1]
    assert (reply.text, reply.usage_metadata["output_tokens"]) == ("Hello there", 3)
    assert server.bodies[0] == server.bodies[1]


def test_retries_run_out_with_the_servers_own_words(server):
    server.acts = [fails(429, "Slow down.")]
    with pytest.raises(BackendError, match=r"HTTP 429: Slow down\. Tried 3 times"):
        graph_on(server, max_retries=2).invoke(QUESTION)
    assert len(server.bodies) == 3


def test_the_delay_doubles_and_heeds_retry_after():
    def busy(**headers):
        return Mock(openai.APIStatusError, status_code=429, response=Mock(headers=headers))

    assert [delay_after(busy(), tries) for tries in (1, 2, 3, 2000)] == pytest.approx(
        [0.5, 1, 2, 8], rel=0.25
    )
    assert delay_after(busy(**{"retry-after": "7"}), 1) == 7
    assert delay_after(busy(**{"retry-after": "86400"}), 1) == 60


@pytest.mark.parametrize("fault", MID_STREAM)
def test_a_fault_in_mid_stream_is_an_error_and_stores_no_reply(server, fault):
    act, cause = MID_STREAM[fault]
    server.acts = [act, says("2")]
    graph, thread = (
        graph_on(server, timeout=1, checkpointer=InMemorySaver()),
        {"configurable": {"thread_id": 1}},
    )
    shown = []
    with pytest.raises(BackendError, match=f"{cause}.*cut short"):
        shown.extend(each for each, _ in graph.stream(QUESTION, thread, stream_mode="messages"))
    assert [(each.text, each.chunk_position) for each in shown] == [("The answer is 4", None)]
    assert len(server.bodies) == 1
    assert [each.type for each in graph.get_state(thread).values["messages"]] == ["human"]


@pytest.mark.parametrize(
    ("act", "kind", "cause"),
    [
        (fails(401), BackendError, "wants an API key"),
        (fails(404, "Not Found"), BackendError, "Without raw completions"),
        (fails(404, "The model `x` does not exist."), ModelError, "does not serve the model"),
        (fails(400, "Bad schema."), InputError, "refused the request: Bad schema"),
        (streams({"error": {"message": "Bad schema.", "code": 400}}), InputError, "request: Bad schema"),
        (streams({"choices": [{"delta": {"content": "Hi"}}]}), BackendError, "raw completions"),
    ],
)
def test_a_lasting_fault_is_named_and_not_retried(server, act, kind, cause):
    server.acts = [act]
    with pytest.raises(kind, match=cause):
        graph_on(server).invoke(QUESTION)
    assert len(server.bodies) == 1


def test_a_url_that_is_no_api_says_so(server):
    with pytest.raises(BackendError, match="usually ends in /v1"):
        create_graph(SMOL_135M, base_url=server.url.removesuffix("/v1")).invoke(QUESTION)
    server.on_listing = replies("<html>")
    with pytest.raises(BackendError, match="does not speak"):
        graph_on(server).invoke(QUESTION)


def test_a_server_that_is_down_is_named(server):
    server.stop()
    with pytest.raises(BackendError, match=f"{server.url} cannot be reached"):
        graph_on(server).invoke(QUESTION)


async def test_callers_share_one_failed_attempt_to_connect_and_the_next_tries_again(server):
    backend = load_model(SMOL_135M, base_url=server.url, max_retries=2).backend
    server.on_listing = fails(503)
    failures = await asyncio.gather(*(backend.context_window() for _ in range(20)), return_exceptions=True)
    assert {type(each) for each in failures} == {BackendError}
    assert server.listings == 3
    server.on_listing = None
    assert await backend.context_window() == 1024


def test_a_server_that_comes_back_with_another_model_is_refused(server):
    graph = graph_on(server, max_retries=0)
    server.acts = [streams(then="die"), says("Gibberish")]
    with pytest.raises(BackendError):
        graph.invoke(QUESTION)
    server.cards = [{"id": "other", "max_model_len": 1024}]
    with pytest.raises(ModelError, match="serves 'other'"):
        graph.invoke(QUESTION)


async def test_cancelling_closes_the_request(server):
    server.acts = [streams(HALF, then="stall")]
    deltas = load_model(SMOL_135M, base_url=server.url).backend.generate(Request([1], 9))
    await anext(deltas)
    waiting = asyncio.ensure_future(anext(deltas))
    await asyncio.sleep(0.01)
    waiting.cancel()
    assert await asyncio.to_thread(server.released.acquire, timeout=10)


@pytest.mark.parametrize("status", [400, 401, 500])
def test_the_key_reaches_the_server_and_nothing_else(server, caplog, status):
    caplog.set_level(logging.DEBUG)
    server.acts = [says("Hello"), fails(status, f"Bad key {KEY}")]
    graph = graph_on(server, api_key=f"{KEY}\n", checkpointer=(saver := InMemorySaver()))
    thread = {"configurable": {"thread_id": 1}}
    events = list(graph.stream(QUESTION, thread, stream_mode=["debug", "messages", "custom"]))
    with pytest.raises((BackendError, InputError)) as caught:
        graph.invoke(QUESTION, thread)

    assert {each["Authorization"] for each in server.headers} == {f"Bearer {KEY}"}
    assert caught.value.__context__ is None
    assert "HTTP Request" in caplog.text
    for place in (events, list(saver.list(None)), caplog.text, traceback.format_exception(caught.value)):
        assert KEY not in str(place)


@pytest.mark.parametrize(
    "options",
    [{"api_key": f"{KEY}\nmore"}, {"apikey": KEY}, {"base_url": f"http://me:{KEY}@127.0.0.1/v1"}],
)
def test_a_misplaced_key_is_refused_without_being_shown(server, options):
    with pytest.raises(InputError, match=next(iter(options))) as caught:
        load_model(SMOL_135M, **{"base_url": server.url} | options)
    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_settings_meant_for_openai_are_not_sent(server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}\nX-Gateway-Key: {KEY}")
    graph_on(server).invoke(QUESTION)
    assert len(server.headers) == 2
    assert KEY not in "".join(map(str, server.headers))


def test_the_key_can_come_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("FT_GRAPH_API_KEY", KEY)
    graph_on(server).invoke(QUESTION)
    assert server.headers[-1]["Authorization"] == f"Bearer {KEY}"
