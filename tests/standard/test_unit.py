"""LangChain's own unit suite for chat models."""

from langchain_tests.unit_tests import ChatModelUnitTests

from ft_graph import ChatFT
from tests.scripted import SMOL_135M


class TestChatFT(ChatModelUnitTests):
    @property
    def chat_model_class(self):
        return ChatFT

    @property
    def chat_model_params(self):
        return {"model": SMOL_135M}
