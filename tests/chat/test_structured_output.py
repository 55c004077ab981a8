"""Structured output through `ChatFT`."""

from typing import Literal, TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.exceptions import OutputParserException
from pydantic import BaseModel, ConfigDict, field_validator

from ft_graph import ChatFT
from ft_graph.chat.structured_output import json_schema_of
from ft_graph.errors import InputError
from tests.hosts import ASKED, calculator, call
from tests.scripted import SMOL_135M, SMOL_360M, scripted


class Total(BaseModel):
    total: int

    @field_validator("total")
    @classmethod
    def is_lucky(cls, total):
        if total == 13:
            raise ValueError("unlucky")
        return total


class TotalDict(TypedDict):
    total: int


class Tree(BaseModel):
    children: list[Tree]


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")
    counts: dict[str, int]


class Pet(BaseModel):
    name: str
    kind: Literal["cat", "dog", "fish"]
    age: int


def saying(text):
    return ChatFT(scripted(text, text))


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        (Total, Total(total=7)),
        (TotalDict, {"total": 7}),
        ({"type": "object", "properties": {"total": {"type": "integer"}}}, {"total": 7}),
        ({"name": "sum", "parameters": Total.model_json_schema()}, {"total": 7}),
        (None, {"total": 7}),
    ],
)
def test_every_kind_of_schema_gives_its_kind_of_value(schema, expected):
    structured = saying('{"total": 7}').with_structured_output(schema)

    assert structured.invoke("3 + 4?") == expected
    assert list(structured.stream("3 + 4?")) == [expected]


def test_a_schema_is_found_inside_each_of_its_wrappers():
    plain = {"type": "object", "properties": {"total": {"type": "integer"}}}
    named, function = {"name": "sum", "schema": plain}, {"name": "sum", "parameters": plain}

    for wrapped in (
        named,
        {"type": "json_schema", "json_schema": named},
        {"type": "function", "function": function},
    ):
        assert json_schema_of(wrapped)["properties"] == plain["properties"]


def test_the_schema_holds_the_answer_and_not_the_reasoning():
    chat = ChatFT(model := scripted('{"total": 7}'), strategy="think")

    chat.with_structured_output(Total).invoke("3 + 4?")

    assert [request.schema for request in model.backend.requests] == [None, json_schema_of(Total)]


def test_objects_are_closed_unless_the_schema_leaves_them_open():
    combined = {"properties": {"a": {}}, "allOf": [{"required": ["b"]}]}
    nested = {"type": "array", "items": {"properties": {"inner": {"properties": {"a": {}}}}}}

    assert json_schema_of(Tree)["$defs"]["Tree"]["additionalProperties"] is False
    assert json_schema_of(nested)["items"]["properties"]["inner"]["additionalProperties"] is False
    assert json_schema_of(Open) == Open.model_json_schema()
    assert json_schema_of(combined) == combined


@pytest.mark.parametrize("schema", [Total, TotalDict])
def test_json_that_was_cut_off_is_an_error_and_is_never_mended(schema):
    structured = saying('{"total": 1234567}').with_structured_output(schema, max_tokens=4)

    with pytest.raises(OutputParserException, match="Raise max_tokens"):
        structured.invoke("3 + 4?")
    with pytest.raises(OutputParserException, match="Raise max_tokens"):
        list(structured.stream("3 + 4?"))


def test_include_raw_keeps_the_reply_beside_the_value_or_the_error():
    good, bad = (
        saying(f'{{"total": {total}}}').with_structured_output(Total, include_raw=True).invoke("3 + 4?")
        for total in (7, 13)
    )

    assert (good["raw"].text, good["parsed"], good["parsing_error"]) == ('{"total": 7}', Total(total=7), None)
    assert (bad["raw"].text, bad["parsed"]) == ('{"total": 13}', None)
    assert "unlucky" in str(bad["parsing_error"])


def test_an_agent_calls_its_tools_and_then_answers_in_its_response_format():
    model = scripted(nothinking=[call("3 + 4"), "It is seven.", '{"total": 7}'])
    agent = create_agent(ChatFT(model, strategy="fast"), [calculator], response_format=Total)

    result = agent.invoke(ASKED)

    assert [message.text for message in result["messages"][2:]] == ["7", '{"total": 7}']
    assert result["structured_response"] == Total(total=7)
    assert model.backend.requests[-1].schema["required"] == ["total"]


def test_a_schema_that_cannot_be_enforced_is_refused():
    structured = ChatFT(SMOL_135M, thinking_budget=2).with_structured_output({"type": "fraction"})

    with pytest.raises(InputError, match="cannot be enforced"):
        structured.invoke("A half.")


def test_a_live_model_keeps_to_the_schema_20_times_in_20():
    chat = ChatFT(SMOL_360M, strategy="joint", seed=0, thinking_budget=8, max_tokens=48)
    kinds = ["cat", "dog", "fish", "parrot"]
    pets = [
        f"{name} is a {kind}, aged {len(name)}."
        for name in ("Bo", "Rex", "Luna", "Oscar", "Zoë")
        for kind in kinds
    ]

    parsed = chat.with_structured_output(Pet).batch(pets)

    assert [type(each) for each in parsed] == [Pet] * 20
