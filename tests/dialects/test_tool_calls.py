import pytest
from hypothesis import given
from hypothesis import strategies as st

from ft_graph.dialects.tool_calls import read_calls, write_call

PARAMETERS = {"properties": {"n": {"type": "integer"}, "code": {"type": "string"}, "tags": {"type": "array"}}}
TOOLS = [{"type": "function", "function": {"name": "run", "parameters": PARAMETERS}}]
FRAGMENTS = [
    "<tool_call>",
    "</tool_call>",
    "<function=run>",
    "</function>",
    "<parameter=n>",
    "</parameter>",
    *'{}":\n1',
]

awkward = st.lists(st.sampled_from([*FRAGMENTS, '"name"', '"run"', "é"])).map("".join)


@given(st.lists(st.dictionaries(st.text(max_size=3), awkward | st.integers() | st.none()), max_size=3))
def test_written_calls_read_back(arguments):
    calls = read_calls("\n".join(write_call({"name": "run", "arguments": each}) for each in arguments), TOOLS)
    assert ([call["args"] for call in calls.valid], calls.invalid, calls.text.strip()) == (arguments, [], "")


@given(awkward)
def test_anything_after_an_opening_marker_is_reported(text):
    calls = read_calls(f"<tool_call>{text}", TOOLS)
    assert calls.valid or calls.invalid


def test_tagged_arguments_take_their_types_from_the_schema():
    text = (
        "<tool_call>\n<function=run>\n<parameter=n>\n7\n</parameter>\n"
        "<parameter=code>\n  007\nx\n</parameter>\n"
        '<parameter=tags>\n["a"]\n</parameter>\n</function>\n</tool_call>'
    )
    assert [call["args"] for call in read_calls(text, TOOLS).valid] == [
        {"n": 7, "code": "  007\nx", "tags": ["a"]}
    ]


@pytest.mark.parametrize(
    "body",
    [
        '{"name": "run", "arguments": {"n":',
        '{"name": "run", "arguments": [1]}',
        '{"name": "run", "arguments": {}} {"name": "run", "arguments": {}}',
        "<function=run>\n<parameter=n>\n7",
        "<function=run>\n<parameter=n>\n7\n</function>",
    ],
)
def test_a_call_that_does_not_parse_is_kept_as_invalid(body):
    calls = read_calls(f"<tool_call>\n{body}", TOOLS)
    assert (calls.valid, [(call["name"], call["args"]) for call in calls.invalid]) == ([], [("run", body)])
