"""What the tests of running inside other programs have in common."""

import socket
import time

from langgraph.graph import START, MessagesState, StateGraph

from tests.scripted import box, scripted

ASKED = {"messages": [("user", "What is 3 + 4?")]}


def calculator(expression: str) -> str:
    """Works out a sum."""
    return str(sum(map(int, expression.replace("- ", "-").replace("+", "").split())))


def call(expression):
    return (
        f'<tool_call>\n{{"name": "calculator", "arguments": {{"expression": "{expression}"}}}}\n</tool_call>'
    )


def agreeing(**options):
    return scripted(box(7), box(7), **options)


def endless():
    """A model that would decode for minutes in both branches."""
    return scripted(nothinking="and on " * 9999, thought="on and " * 9999, delay=0.02)


def parent_of(node, state=MessagesState, context=None, **options):
    builder = StateGraph(state, context).add_node("reason", node).add_edge(START, "reason")
    return builder.compile(**options)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never came to hold"
        time.sleep(0.01)


def assert_decoding_stops(model):
    wait_until(lambda: model.backend.running == 0, seconds=10)
    spent = model.backend.tokens
    time.sleep(0.1)
    assert 0 < model.backend.tokens == spent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
