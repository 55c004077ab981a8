"""LangChain's chat models as the graph's: `ChatOpenAI` over HTTP, and `ChatFT` itself."""

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel
from langchain_openai import ChatOpenAI

from ft_graph import ChatFT, Policy, create_graph
from ft_graph.errors import InputError
from tests.hosts import ASKED, calculator
from tests.models.chat.conftest import delta
from tests.models.chat.test_server import SUM
from tests.scripted import box, scripted

JOINT = Policy(strategy="joint")


def pair(server):
    chat = ChatOpenAI(model="m", base_url=server.url, api_key="none", profile={"max_input_tokens": 900})
    return {"model": chat.bind(reasoning_effort="high"), "fast_model": chat.bind(reasoning_effort="none")}


async def test_the_fast_model_is_the_nothinking_branch_and_its_draft_is_never_streamed(server):
    server.script = lambda _, thinks: [delta("stop", role="assistant", content=f"{thinks}: {box(7)}")]
    graph = create_graph(**pair(server), policy=JOINT)
    chunks = [chunk async for chunk, _ in graph.astream(ASKED, stream_mode="messages")]
    assert "".join(chunk.text for chunk in chunks) == f"True: {box(7)}"
    assert chunks[-1].response_metadata["ft_graph"]["verdict"] == "agree"
    assert sorted(body["reasoning_effort"] for body in server.asked) == ["high", "none"]


def test_tools_are_bound_without_losing_what_the_user_bound(server):
    def script(body, _):
        done = body["messages"][-1]["role"] == "tool"
        return [delta("stop", role="assistant", **{"content": "7"} if done else {"tool_calls": [SUM]})]

    server.script, chat = script, ChatFT(**pair(server), strategy="think")
    assert create_agent(chat, [calculator]).invoke(ASKED)["messages"][-1].text == "7"
    assert [body["reasoning_effort"] for body in server.asked] == ["high", "high"]
    assert 700 < chat.profile["max_input_tokens"] < 900


def test_reasoning_blocks_and_usage_are_passed_on_and_a_local_model_can_be_the_fast_one():
    thinker = ChatFT(scripted(box(7), thought="Add them."), strategy="think")
    reply = create_graph(thinker, fast_model=scripted(nothinking=box(7)), policy=JOINT).invoke(ASKED)[
        "messages"
    ][-1]
    assert reply.content_blocks[0]["reasoning"] == "Add them."
    tokens = reply.response_metadata["ft_graph"]["tokens"]
    assert tokens["thinking"] == thinker.invoke(ASKED["messages"]).usage_metadata["output_tokens"]


def test_one_chat_model_cannot_be_both_branches():
    chat = FakeListChatModel(responses=["7"])
    with pytest.raises(InputError, match="no switch"):
        create_graph(chat)
    with pytest.raises(InputError, match="are the same"):
        create_graph(chat, fast_model=chat)


def test_a_model_that_takes_no_tools_says_so():
    chat = ChatFT(FakeListChatModel(responses=["7"]), fast_model=FakeListChatModel(responses=["8"]))
    with pytest.raises(InputError, match="takes no tools"):
        chat.bind_tools([calculator]).invoke("Hi")
