from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware

from ft_graph import ChatFT
from tests.scripted import scripted


def test_middleware_summarises_at_a_share_of_the_window():
    chat = ChatFT(scripted(nothinking="Noted.", window=1000), strategy="fast")
    summariser = SummarizationMiddleware(chat, trigger=("fraction", 0.3), keep=("messages", 1))
    agent = create_agent(chat, middleware=[summariser])
    short, long = (
        [("user", "word " * words), ("assistant", "Yes."), ("user", "Go on.")] for words in (9, 300)
    )
    assert [len(agent.invoke({"messages": each})["messages"]) for each in (short, long)] == [4, 3]


def test_a_prompt_of_the_stated_length_fits():
    chat = ChatFT(scripted(nothinking="Noted.", window=1000), strategy="fast")
    room = chat.profile["max_input_tokens"] - chat.invoke("a").usage_metadata["input_tokens"]
    assert chat.invoke("a" + " a" * room).usage_metadata["input_tokens"] == chat.profile["max_input_tokens"]


def test_abilities_are_told_without_loading_the_model():
    chat = ChatFT("no/such-model")
    assert chat.profile.get("structured_output")
    assert chat.model_copy().profile["tool_calling"]
