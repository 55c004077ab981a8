"""How a model's raw output becomes a draft, whatever the chunks that it arrives in."""

import pytest

from ft_graph import Policy
from ft_graph.passes import Pass
from tests.scripted import SMOL_135M, dialect_of, scripted_model

TOOL = {
    "type": "function",
    "function": {"name": "add", "parameters": {"properties": {"a": {"type": "integer"}}}},
}
CALL = '<tool_call>\n{"name": "add", "arguments": {"a": 1}}\n</tool_call>'


@pytest.fixture(params=[1, 4, 999], ids=lambda width: f"{width} characters a token")
def run(request):
    async def run(*outputs, mode="thinking", dialect=None, width=request.param, **policy):
        """The draft of a model that continues its prompts with `outputs`, in order."""
        remaining, pieces = list(outputs), []
        model = scripted_model(lambda prompt: remaining.pop(0), dialect, width=width)
        draft = await model.generate(
            Pass([{"role": "user", "content": "Q"}], mode, Policy(**policy)), pieces.append
        )
        assert not remaining
        for kind in ("reasoning", "text"):
            assert "".join(piece.text for piece in pieces if piece.kind == kind) == draft[kind]
        calls = [(call["name"], call["args"]) for call in draft["tool_calls"]]
        return draft | {"calls": calls, "prompts": model.backend.prompts, "requests": model.backend.requests}

    return run


async def test_reasoning_ends_at_the_marker_that_the_prompt_opened(run):
    draft = await run("r\n</think>unread", "\n\na\n")
    assert (draft["reasoning"], draft["text"], draft["finish_reason"]) == ("r", "a", "stop")
    assert draft["prompts"][1].endswith("assistant\n<think>\nr\n</think>\n\n")


async def test_with_thinking_off_all_is_text(run):
    draft = await run("a", mode="nothinking")
    assert (draft["reasoning"], draft["text"]) == ("", "a")


async def test_thinking_that_is_cut_off_is_closed_and_made_to_answer(run):
    draft = await run("abcdefgh", "a", thinking_budget=3, width=2)
    assert (draft["reasoning"], draft["text"], draft["cut_off"]) == ("abcdef", "a", True)
    assert draft["prompts"][1].endswith("abcdef\n</think>\n\n")


async def test_an_answer_that_reaches_its_budget_says_so(run):
    draft = await run("r</think>", "abcdefgh", answer_budget=3, width=2)
    assert (draft["text"], draft["finish_reason"]) == ("abcdef", "length")


async def test_a_call_straight_after_the_reasoning_is_parsed_and_the_reasoning_kept(run):
    draft = await run(f"r</think>{CALL}", CALL, tool_schemas=[TOOL])
    assert (draft["reasoning"], draft["text"], draft["calls"]) == ("r", "", [("add", {"a": 1})])
    assert draft["finish_reason"] == "tool_calls"


async def test_calls_that_end_the_think_block_are_not_lost(run):
    draft = await run(
        f"Maybe {CALL.replace('1', '9')}? No.\n{CALL}\n{CALL.replace('1', '2')}", tool_schemas=[TOOL]
    )
    assert draft["calls"] == [("add", {"a": 1}), ("add", {"a": 2})]


async def test_text_around_a_call_is_kept(run):
    draft = await run(f"One <tool moment.\n{CALL} Done.", mode="nothinking", tool_schemas=[TOOL])
    assert (draft["text"], draft["calls"]) == ("One <tool moment.\n Done.", [("add", {"a": 1})])


async def test_without_tools_a_call_is_text(run):
    assert (await run(CALL, mode="nothinking"))["text"] == CALL


async def test_a_second_closing_marker_is_text(run):
    draft = await run("r</think>", "use </think>")
    assert (draft["reasoning"], draft["text"]) == ("r", "use </think>")


async def test_what_only_begins_like_a_marker_is_not_swallowed(run):
    draft = await run("a </thin b </</think>", "c <tool_", tool_schemas=[TOOL])
    assert (draft["reasoning"], draft["text"]) == ("a </thin b </", "c <tool_")


async def test_a_stop_string_applies_to_the_answer_only(run):
    draft = await run("one STOP two</think>", "three STOP four", stop=["STOP"])
    assert (draft["reasoning"], draft["text"]) == ("one STOP two", "three")


async def test_a_schema_applies_to_the_answer_only(run):
    draft = await run("r</think>", "{}", response_schema={"type": "object"})
    assert [request.schema for request in draft["requests"]] == [None, {"type": "object"}]


async def test_a_schema_does_not_forbid_a_tool_call(run):
    settings = {"mode": "nothinking", "tool_schemas": [TOOL], "response_schema": {"type": "object"}}
    assert (await run(CALL, **settings))["calls"] == [("add", {"a": 1})]
    assert (await run("Prose.", "{}", **settings))["text"] == "{}"


@pytest.mark.parametrize("task", ["math", "choice"])
async def test_a_missing_answer_is_asked_for(run, task):
    draft = await run("Hard to say.", "\\frac{1}{2}} and so on", mode="nothinking", task=task)
    assert draft["text"] == "Hard to say.\n\nFinal answer: \\boxed{\\frac{1}{2}}"
    assert draft["prompts"][1].endswith("Hard to say.\n\nFinal answer: \\boxed{")


@pytest.mark.parametrize(
    ("forced", "box"), [("42", "42"), ("\\sqrt{2} \nSo", "\\sqrt{2}"), ("\\sqrt{2", "\\sqrt{2}")]
)
async def test_a_box_that_the_model_leaves_open_is_closed(run, forced, box):
    draft = await run("Hm.", forced, mode="nothinking", task="math")
    assert draft["text"] == f"Hm.\n\nFinal answer: \\boxed{{{box}}}"


@pytest.mark.parametrize("first", ["1 + " * 40, "}", "your answer}", "\n"])
@pytest.mark.parametrize(("task", "bare", "box"), [("math", "-4.5", "-4.5"), ("choice", '"C"', "C")])
async def test_a_forced_box_with_no_answer_is_followed_by_one_that_must_hold_one(run, first, task, bare, box):
    draft = await run("Hm.", first, bare, mode="nothinking", task=task, width=3)
    assert draft["text"] == f"Hm.\n\nFinal answer: \\boxed{{{box}}}"
    assert [request.schema is not None for request in draft["requests"]] == [False, False, True]


async def test_a_box_that_a_stop_string_cut_short_is_not_closed_on_half_a_value(run):
    draft = await run("Hm", "1/2}", "0.5", mode="nothinking", task="math", stop=["/"])
    assert draft["text"] == "Hm\n\nFinal answer: \\boxed{0.5}"


@pytest.mark.parametrize(("forced", "text"), [(" Yes.", "Yes."), ("\n", "Answer:")])
async def test_a_reply_is_never_empty(run, forced, text):
    assert (await run("r</think>", " \n", forced))["text"] == text


async def test_a_plain_model_thinks_aloud_and_then_answers(run):
    draft = await run("2 and 2 make 4.", "Four.", dialect=dialect_of(SMOL_135M))
    assert (draft["reasoning"], draft["text"]) == ("Let's think step by step.\n2 and 2 make 4.", "Four.")
    assert draft["prompts"][1].endswith(
        "make 4.<|im_end|>\n<|im_start|>user\nNow give me only your final reply.<|im_end|>\n"
        "<|im_start|>assistant\n"
    )


async def test_a_plain_model_ends_its_working_with_the_box(run):
    draft = await run("2 and 2 make 4.", "4}.", dialect=dialect_of(SMOL_135M), task="math")
    assert draft["text"] == "Final answer: \\boxed{4}"
