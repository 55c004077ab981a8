"""Reads a log of conversations: rows of `messages` and `tools`, with no answer that is known to be right."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, convert_to_messages

from ft_graph.chat.arguments import apply_arguments
from ft_graph.dialects.wire import written
from ft_graph.errors import InputError, explain
from ft_graph.evaluation.problems.cells import Row
from ft_graph.evaluation.problems.columns import usual_names
from ft_graph.evaluation.problems.problem import Problem
from ft_graph.evaluation.problems.tables import Numeral
from ft_graph.nodes.conversation import read_conversation
from ft_graph.nodes.log import VERSION
from ft_graph.policy import Policy

ARGUMENTS = {"tools": "tools", "toolchoice": "tool_choice", "responseformat": "response_format"}


def is_log(rows: Sequence[Row], given: Mapping[str, str]) -> bool:
    """`--column answer=` says that a column which looks like one of answers is none."""
    names = {name for row in rows for name in row.cells}
    has_answers = given.get("answer", names & usual_names("answer", "accepted", "solution", "tests"))
    return "messages" in names and not has_answers and "question" not in given


def as_turn(row: Row, number: int) -> Problem:
    """The reply that ends a row is no reference, and is not sent."""
    cells = {name: _typed(value) for name, value in row.cells.items()}
    if isinstance(version := cells.get("ftgraphlog"), int) and version > VERSION:
        raise InputError(f"its format is version {version}; upgrade ft-graph to read it")
    try:
        if not isinstance(listed := _unpacked(cells.get("messages")), list):
            raise InputError("its messages are not a list")
        history = convert_to_messages([_spelled(each) for each in listed])
        while history and isinstance(history[-1], AIMessage):
            history.pop()
        messages = list(written(read_conversation(history), "reasoning_content"))
        arguments: Any = {name: _unpacked(cells.get(cell)) or None for cell, name in ARGUMENTS.items()}
        settings = apply_arguments(Policy(), **arguments).settings
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, NotImplementedError) as error:  # LangChain's
        raise InputError(
            f"it is not a conversation in OpenAI's form: {explain(error).splitlines()[0]}"
        ) from error

    lines = [f"{each['role']}: {each['content']}{each.get('tool_calls', '')}" for each in messages]
    whole = "\n".join([*lines, json.dumps(settings)] if settings else lines)
    return Problem(
        str(cells.get("id") or number), whole, "", "auto", messages=tuple(messages), settings=settings
    )


def _typed(value: Any) -> Any:
    match value:
        case Numeral():
            return json.loads(value)
        case list():
            return [_typed(each) for each in value]
        case dict():
            return {name: _typed(each) for name, each in value.items()}
    return value


def _unpacked(cell: Any) -> Any:
    """A spreadsheet or a database holds a list as its JSON."""
    return json.loads(cell) if isinstance(cell, str) and cell.lstrip()[:1] in ("[", "{") else cell


def _spelled(message: Any) -> dict[str, Any]:
    if not isinstance(message, dict):
        raise InputError("a message is not an object with a role and content")
    fields = {name.lower(): value for name, value in message.items() if value is not None}
    role = str(fields.get("role", "")).strip().lower()
    content = content if isinstance(content := fields.get("content", ""), str | list) else json.dumps(content)
    return ({"tool_call_id": ""} if role == "tool" else {}) | fields | {"role": role, "content": content}
