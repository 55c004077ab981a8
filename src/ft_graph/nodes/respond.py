"""Makes the turn's one assistant message, and streams whatever of it has not been streamed."""

import asyncio
import json
from typing import Any, get_args

from langchain_core.messages import AIMessage, AIMessageChunk, UsageMetadata
from langchain_core.messages.tool import tool_call_chunk

from ft_graph.events import Branch, Reason
from ft_graph.nodes.branch import reasoning_block, text_block
from ft_graph.nodes.comparing import answer_of
from ft_graph.nodes.state import VERSION, Result, State, Update
from ft_graph.nodes.turn import Turn
from ft_graph.passes import Draft

PATHS: dict[Branch, str] = {
    "second_thinking": "second_thinking",
    "thinking": "thinking",
    "fast_answer": "fast",
}


async def respond(state: State, turn: Turn) -> Update:
    ran: dict[Branch, Any] = {name: state.get(name) for name in get_args(Branch)}
    results: dict[Branch, Result] = {name: result for name, result in ran.items() if result}
    drafts = {name: draft for name, result in results.items() if (draft := result["draft"])}
    adopted = next(name for name in PATHS if name in drafts)
    draft, check = drafts[adopted], state["check"]

    details: dict[str, Any] = {
        "id": turn.message_id,
        "usage_metadata": usage(results, input_tokens=drafts.get("thinking", draft)["input_tokens"]),
        "response_metadata": {
            "model_name": (turn.setup.fast_model if adopted == "fast_answer" else turn.setup.model).name,
            "finish_reason": draft["finish_reason"],
            "output_version": "v1",
            "ft_graph": {
                "version": VERSION,
                "path": PATHS[adopted],
                "reason": reason(state, draft),
                "verdict": check["verdict"] if check else None,
                "candidates": check["answers"] if check else [],
                "answer": answer_of(turn, draft),
                "router_score": state["plan"]["router_score"],
                "thinking_cut_off": draft["cut_off"],
                "thinking_looped": draft.get("looped", False),
                "tokens": {name: result["tokens"] for name, result in results.items()},
            },
        },
    }

    if unsaid := draft["text"][results[adopted]["released"] :]:
        turn.say(text_block(unsaid))
    turn.push(last_chunk(draft, details))

    thoughts = {name: each["reasoning"] for name, each in drafts.items() if name != "nothinking"}
    content = [reasoning_block(name, thought) for name, thought in thoughts.items() if thought]
    content += [text_block(draft["text"])] if draft["text"] else []
    reply = AIMessage(
        [*content, *call_blocks(draft)],
        tool_calls=draft["tool_calls"],
        invalid_tool_calls=draft["invalid_tool_calls"],
        **details,
    )
    if log := turn.setup.log:
        await asyncio.to_thread(log.add, turn.messages, turn.policy, draft)
    return {"messages": [reply]}


def reason(state: State, draft: Draft) -> Reason | None:
    """Why the turn took its path. A turn that was begun under version 1 does not say."""
    witness = state["nothinking"] if state["plan"]["route"] == "witness" else None
    is_witness = witness and witness["draft"] and witness["draft"]["text"] == draft["text"]
    if draft.get("late"):
        return "deadline took the draft" if is_witness else "deadline closed the thinking"
    if witness:
        return "draft confirmed" if is_witness else "draft not confirmed"
    return state["plan"].get("reason")


def usage(results: dict[Branch, Result], input_tokens: int) -> UsageMetadata:
    """Every token that was sampled. The prompt counts once, since the branches share it."""
    spent = sum(result["tokens"] for result in results.values())
    return UsageMetadata(
        input_tokens=input_tokens,
        output_tokens=spent,
        total_tokens=input_tokens + spent,
        output_token_details={"reasoning": sum(result["reasoning_tokens"] for result in results.values())},
    )


def call_blocks(draft: Draft) -> list[dict[str, Any]]:
    return [dict(call) for call in (*draft["tool_calls"], *draft["invalid_tool_calls"])]


def last_chunk(draft: Draft, details: dict[str, Any]) -> AIMessageChunk:
    """Closes the stream with the calls, the usage and the metadata."""
    chunks = [
        tool_call_chunk(name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=index)
        for index, call in enumerate(draft["tool_calls"], start=3)
    ]
    # LangChain mends broken JSON as it joins chunks. A lead that is not JSON keeps an invalid call invalid.
    chunks += [
        tool_call_chunk(name=call["name"], args=f"<tool_call>{call['args']}", id=call["id"], index=index)
        for index, call in enumerate(draft["invalid_tool_calls"], start=3 + len(chunks))
    ]
    return AIMessageChunk(
        content=[dict(each) for each in chunks], tool_call_chunks=chunks, chunk_position="last", **details
    )
