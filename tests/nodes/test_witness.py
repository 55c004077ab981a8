"""The default without a checkpoint: the gate, brief thinking, and the draft as witness."""

import re

import pytest
from langchain_core.messages import AIMessage

from ft_graph import ChatFT, Policy, create_graph
from ft_graph.dialects import prompts
from ft_graph.evaluation.clock import run_virtually
from ft_graph.evaluation.recording import Recording
from ft_graph.evaluation.replay import RecordedModel
from tests.hosts import calculator, call
from tests.scripted import SMOL_135M, box, dialect_of, scripted_model

HARD = "What is 3 + 4?"
PROSE = "So, she has 7 pens."


def paragraph(number, answer, confidence=0.99):
    """Long enough to be paused after. The scripted model states the last answer that it finds in its text."""
    return f"Step {number}: " + " ".join(f"w{number}x{n}" for n in range(70)) + f" <{answer}|{confidence}>"


def model_that(
    *steps, draft=PROSE, full_reply="Written in full: 8.", lean=0.0, logprobs=True, same="No", **options
):
    paragraphs = [paragraph(number, *step) for number, step in enumerate(steps)]

    def likely(prompt):
        if prompts.GATE in prompt:
            said = "".join(re.findall(r"user\n(.*?)<\|im_end", prompt, re.DOTALL)[:-1])
            yes = 0.4 if "3 + 4" in said or said in prompts.HARD_TURNS else 0.01
            return {"Yes": yes + lean, " no": 1 - yes - lean}
        before, opened, written = prompt.rpartition(prompts.FINAL_ANSWER)
        if not opened:
            return {"<tool_call>": 0.99} if "Add" in prompt else {"I": 0.9}
        found = re.findall(r"<(\w+)\|([\d.]+)>", before) or [("7", 0.9)]
        return {"}": 1.0} if written else {found[-1][0]: float(found[-1][1])}

    def script(prompt):
        turn = prompt.rpartition("<|im_start|>assistant\n")[2]
        if "give the same answer?" in prompt:
            return same
        if prompts.GATE in prompt or prompts.FINAL_ANSWER in turn:
            chances = likely(prompt)
            return (
                max(chances, key=chances.get)
                if prompts.GATE not in prompt
                else "Yes"
                if chances["Yes"] > 0.3
                else "No"
            )
        if turn.startswith("<think>\n\n</think>") or not turn:
            return draft
        if "</think>" in turn:
            return full_reply
        return "\n\n".join(paragraphs[turn.count("Step ") :]) + "\n</think>"

    return scripted_model(script, gated=True, likely=likely if logprobs else None, width=4, **options)


def ask(model, messages=HARD, **settings):
    chunks = list(ChatFT(model, **settings).stream(messages))
    reply = ChatFT(model, **settings).invoke(messages)
    assert sum(chunks[1:], chunks[0]).content_blocks == reply.content_blocks or reply.tool_calls
    details = reply.response_metadata["ft_graph"]
    return reply, details["path"], details["reason"]


def reasoning_of(reply):
    return "\n\n".join(block["reasoning"] for block in reply.content_blocks if block["type"] == "reasoning")


@pytest.mark.parametrize("options", [{}, {"lean": 0.55}, {"logprobs": False}], ids=str)
def test_the_gate_finds_its_threshold_however_readily_the_model_says_yes(options):
    model = model_that((7,), **options)
    assert ask(model, "Hello!")[1:] == ("fast", "easy")
    assert ask(model)[1] == "thinking"


def test_the_gate_reads_the_whole_conversation():
    assert ask(model_that((7,)), [HARD, AIMessage("7."), "And with more?"])[1] == "thinking"


def test_a_model_that_cannot_tell_easy_from_hard_thinks():
    model = scripted_model(
        lambda prompt: "Hi.", dialect_of(SMOL_135M), gated=True, likely=lambda _: {"No": 0.9}
    )
    reply, path, reason = ask(model, "Hello!")
    assert (path, reason) == ("thinking", "unscored")
    assert reply.usage_metadata == ask(model, "Hello!", strategy="think")[0].usage_metadata


def test_a_plain_call_is_made_fast_and_a_hard_turn_with_tools_gets_no_draft():
    chat = ChatFT(model_that((7,), draft=call("3 + 4"))).bind_tools([calculator])
    assert list(chat.invoke("Add 3 + 4.").response_metadata["ft_graph"]["tokens"]) == ["fast_answer"]
    assert list(chat.invoke(HARD).response_metadata["ft_graph"]["tokens"]) == ["thinking"]


def test_thinking_stops_where_it_arrives_at_the_drafts_answer():
    reply, *taken = ask(model_that((2, 0.4), (7,), (7,), (7,)))
    assert (reply.text, *taken) == (PROSE, "thinking", "draft confirmed")
    assert reasoning_of(reply) == f"{paragraph(0, 2, 0.4)}\n\n{paragraph(1, 7)}"
    assert reply.response_metadata["ft_graph"]["answer"] == "7"


def test_an_early_wrong_answer_only_delays_the_draft():
    reply, *taken = ask(model_that((2,), (7,), (7,)))
    assert (reply.text, *taken) == (PROSE, "second_thinking", "draft confirmed")
    assert "Step 2" not in reasoning_of(reply)


def test_a_draft_that_is_never_confirmed_gives_way_to_full_thinking_and_its_full_reply():
    model = model_that((8,), (8,), (8,))
    reply, *taken = ask(model, [("system", "Be kind."), HARD])
    assert (reply.text, *taken) == ("Written in full: 8.", "second_thinking", "draft not confirmed")
    assert reasoning_of(reply).count("Step ") == 3
    assert any(f"Be kind.\n\n{prompts.BRIEFLY}" in prompt for prompt in model.backend.prompts)
    assert prompts.BRIEFLY not in model.backend.prompts[-1]


@pytest.mark.parametrize(
    ("answer", "draft"),
    [("B", box("B")), (7, " ".join(map(str, range(500))) + f"\n{box(7)}")],
    ids=["letter", "long"],
)
def test_a_guess_confirms_nothing_where_it_could_match_by_chance(answer, draft):
    reply, *_ = ask(model_that((answer, 0.7), (8,), draft=draft))
    assert reply.text == "Written in full: 8."


@pytest.mark.parametrize(
    "draft",
    [RuntimeError("lost"), "Roses are red.", box(7) + str(list(range(2000)))],
    ids=["failed", "poem", "cut"],
)
def test_a_draft_that_failed_has_no_answer_or_was_cut_is_never_the_reply(draft):
    assert ask(model_that((7,), (7,), draft=draft))[0].text == "Written in full: 8."


def test_without_log_probabilities_only_finished_thinking_confirms_the_draft():
    reply, *_ = ask(model_that((7,), (7,), logprobs=False))
    assert (reply.text, reasoning_of(reply).count("Step ")) == (PROSE, 2)


def test_both_kinds_of_thinking_share_one_budget():
    reply, *_ = ask(model_that(*[(8,)] * 9), thinking_budget=500)
    assert reply.response_metadata["ft_graph"]["thinking_cut_off"]
    assert reply.usage_metadata["output_token_details"]["reasoning"] <= 500


def test_every_sampled_token_is_counted():
    model = model_that((2,), (7,), logprobs=False)
    ChatFT(model).invoke("Hello!")  # so that the gate has seen its examples
    before = model.backend.tokens
    assert (
        ChatFT(model).invoke(HARD).usage_metadata["output_tokens"] == model.backend.tokens - before - 1
    )  # the gate's


@pytest.mark.parametrize(("thought", "verdict"), [(7, "agree"), (8, "disagree")])
def test_joint_asks_the_model_for_an_answer_that_the_rules_cannot_read(thought, verdict):
    reply = ChatFT(
        model_that((thought,), full_reply=f"She ends up with {thought} pens."), strategy="joint"
    ).invoke(HARD)
    details = reply.response_metadata["ft_graph"]
    assert (details["verdict"], details["candidates"]) == (verdict, [str(thought), "7"])
    assert "boxed" not in reply.text


@pytest.mark.parametrize("marked", ["7%", "**7%**"])
def test_stated_answers_do_not_agree_where_the_words_around_them_conflict(marked):
    model = model_that((7,), draft=f"Rent rose {marked}.", full_reply=f"Rent fell {marked}.")
    assert ChatFT(model, strategy="joint").invoke(HARD).response_metadata["ft_graph"]["verdict"] != "agree"


@pytest.mark.parametrize(
    ("strategy", "text", "reason"),
    [
        ("auto", PROSE, "deadline took the draft"),
        ("think", "Written in full: 8.", "deadline closed the thinking"),
        ("joint", "Written in full: 8.", "deadline closed the thinking"),
    ],
)
def test_a_deadline_still_gets_an_answer(monkeypatch, strategy, text, reason):
    model = model_that(*[(8,)] * 20)
    monkeypatch.setattr("time.time", lambda: model.backend.tokens / 100)  # a clock of 100 tokens a second
    reply = ChatFT(model, strategy=strategy, deadline=9).invoke(HARD)
    assert (reply.text, reply.response_metadata["ft_graph"]["reason"]) == (text, reason)
    assert 600 <= reply.usage_metadata["output_tokens"] < 900


def test_a_turns_requests_share_an_id_that_no_other_turn_has():
    model = model_that((2,), (7,))
    replies = [ChatFT(model).invoke(HARD) for _ in range(2)]
    assert {request.turn for request in model.backend.requests} == {reply.id for reply in replies}


def test_a_users_router_takes_the_gates_place():
    class ByLength:
        async def score(self, ask):
            return len(ask.messages[-1]["content"]) - 20.0

    graph = create_graph(model_that((7,)), router=ByLength(), policy=Policy(escalation="think"))
    replies = [
        graph.invoke({"messages": [text]})["messages"][-1] for text in (HARD, "Hello there, my good friend!")
    ]
    assert [reply.response_metadata["ft_graph"]["reason"] for reply in replies] == ["easy", "hard"]


def test_the_default_replays_from_a_recording(tmp_path):
    from benchmarks.savings.measure import Recorder

    live, path = model_that((2,), (7,)), tmp_path / "recording.jsonl"
    recorded = RecordedModel.around(live, Recording(path))
    first = ChatFT(Recorder(recorded)).invoke(HARD)
    replayed = create_graph(RecordedModel(Recording(path), recorded.identity))
    again = run_virtually(replayed.ainvoke({"messages": [HARD]}))["messages"][-1]
    assert (again.content, again.usage_metadata) == (first.content, first.usage_metadata)


@pytest.mark.parametrize(("same", "reason"), [("Yes", "draft confirmed"), ("No", "draft not confirmed")])
def test_the_model_judges_equal_values_whose_words_the_rules_doubt(same, reason):
    model = model_that((7,), draft="So he went down the slide 7 times.", same=same)
    reply, _, why = ask(model)
    assert why == reason
    assert same not in reply.text + reasoning_of(reply)


@pytest.mark.parametrize(("same", "verdict"), [("Yes", "incomparable"), ("**No**", "disagree")])
def test_the_model_can_find_a_conflict_but_cannot_make_different_values_agree(same, verdict):
    model = model_that((7,), draft=box("B"), full_reply=box(36), same=same)
    assert ask(model, strategy="joint")[0].response_metadata["ft_graph"]["verdict"] == verdict


def test_the_gate_asks_again_when_the_model_answers_in_another_language():
    def likely(prompt):
        yes = 0.9 if any(each in prompt for each in (*prompts.HARD_TURNS, "Combien")) else 0.1
        is_english = prompt.endswith(prompts.IN_ENGLISH) or " ?" not in prompt
        return {"Yes": yes, "No": 1 - yes} if is_english else {"Oui": yes, "Non": 0.99 - yes, "No": 0.01}

    chat = ChatFT(scripted_model(lambda _: "Bien.", gated=True, likely=likely), escalation="think")
    replies = map(chat.invoke, ["Ça va ?", "Combien font 3 et 4 ?"])
    assert [each.response_metadata["ft_graph"]["reason"] for each in replies] == ["easy", "hard"]


@pytest.mark.parametrize(("hard_said", "reason"), [("Yes", "easy"), ("No", "unscored")])
def test_with_no_chances_told_the_gate_may_err_on_an_easy_example_but_not_on_a_hard_one(hard_said, reason):
    said = dict.fromkeys(prompts.HARD_TURNS, "Yes") | {prompts.HARD_TURNS[0]: hard_said}
    said |= {prompts.EASY_TURNS[0]: "Yes", prompts.EASY_TURNS[1]: "Sure"}
    model = scripted_model(
        lambda prompt: next((said[each] for each in said if each in prompt), "No"), gated=True
    )
    assert ChatFT(model).invoke("Hello!").response_metadata["ft_graph"]["reason"] == reason
