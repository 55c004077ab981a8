"""What pydantic really emits, held while a real model decodes."""

import enum
from datetime import date

import pytest
from pydantic import BaseModel, Field, create_model

from ft_graph import ChatFT
from ft_graph.errors import InputError
from tests.hosts import agreeing
from tests.scripted import SMOL_135M


class Size(enum.Enum):
    small = "small"
    large = "large"


class Parcel(BaseModel):
    size: Size
    due: date


class Order(BaseModel):
    parcel: Parcel
    spare: Parcel | None = None


class Chain(BaseModel):
    size: Size
    links: list[Chain] = Field(max_length=1)


@pytest.fixture(scope="module")
def chat():
    return ChatFT(SMOL_135M, strategy="fast", temperature=0, max_tokens=100)


def test_nested_and_optional_fields_enums_and_dates_are_held(chat):
    asked = "Order one small parcel for 2027-03-01."
    assert isinstance(chat.with_structured_output(Order).invoke(asked).parcel.due, date)
    (call,) = chat.bind_tools([Order], tool_choice="any").invoke(asked).tool_calls
    assert isinstance(Order.model_validate(call["args"]).parcel.size, Size)


def test_a_recursive_tool_is_held_at_every_depth():
    model = agreeing()
    ChatFT(model, strategy="fast").bind_tools([Chain], tool_choice="any").invoke("Go.")
    definitions = model.backend.requests[0].schema["$defs"]
    inner = definitions["tool0"]["properties"]["links"]["items"]["$ref"].rpartition("/")[2]
    assert definitions[inner]["required"] == ["size", "links"]


@pytest.mark.parametrize("order", [1, -1])
def test_two_tools_keep_their_own_definitions_of_one_name(chat, order):
    def tool(name):
        parameters = create_model(name, item=enum.Enum("Item", {name: name})).model_json_schema()
        return {"type": "function", "function": {"name": name, "parameters": parameters}}

    (call,) = (
        chat.bind_tools([tool("tea"), tool("jam")][::order], tool_choice="any").invoke("Tea.").tool_calls
    )
    assert call["args"] == {"item": call["name"]}


def test_a_schema_that_cannot_be_enforced_is_refused_before_anything_is_decoded():
    model, tags = agreeing(), create_model("Tags", tags=set[str])
    for bound in (
        ChatFT(model).with_structured_output(tags),
        ChatFT(model).bind_tools([tags], tool_choice="any"),
    ):
        with pytest.raises(InputError, match="uniqueItems"):
            bound.invoke("Go.")
    assert not model.backend.requests
