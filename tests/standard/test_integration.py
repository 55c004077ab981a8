"""LangChain's own integration suite for chat models, on SmolLM2-360M with both branches running."""

import re

import pytest
from langchain_tests.integration_tests import ChatModelIntegrationTests

from ft_graph import ChatFT
from tests.scripted import SMOL_360M

NEEDS_A_WHOLE_ANSWER = re.compile("structured_output|json_mode|tool_call|tool_choice|as_tools|agent_loop")


class TestChatFT(ChatModelIntegrationTests):
    @pytest.fixture(autouse=True)
    def budget(self, request):
        self.max_tokens = 128 if NEEDS_A_WHOLE_ANSWER.search(request.node.name) else 6

    @property
    def chat_model_class(self):
        return ChatFT

    @property
    def chat_model_params(self):
        budgets = {"thinking_budget": 4, "max_tokens": self.max_tokens}
        sampling = {"temperature": 0, "presence_penalty": 1.0}  # or so small a model may tell a joke for ever
        return {"model": SMOL_360M, "strategy": "joint", **sampling, **budgets}

    @property
    def supports_json_mode(self):
        return True

    @property
    def supports_anthropic_inputs(self):
        return True

    @property
    def supports_model_override(self):
        return False

    @property
    def supported_usage_metadata_details(self):
        return {"invoke": ["reasoning_output"], "stream": ["reasoning_output"]}

    def invoke_with_reasoning_output(self, *, stream=False):
        return ChatFT(**self.chat_model_params).invoke("Hello", stream=stream)

    @pytest.mark.xfail(
        reason="needs a stronger model: SmolLM2 describes the weather itself, and calls no tool",
        raises=AssertionError,
    )
    def test_agent_loop(self, model):
        super().test_agent_loop(model)
