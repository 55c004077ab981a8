"""Writes replies and errors in OpenAI's shapes."""

import json
import time
from collections.abc import AsyncIterator
from typing import Any

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from langchain_core.messages import AIMessage
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from ft_graph.errors import FTGraphError, InputError, PromptTooLongError


def whole(reply: AIMessage, model: str) -> dict[str, Any]:
    thoughts = [block["reasoning"] for block in reply.content_blocks if block["type"] == "reasoning"]
    message = {"role": "assistant", "content": reply.text or None, **_reasoning("\n\n".join(thoughts))}
    choice = {"message": message | _calls(reply), "finish_reason": _finish_reason(reply)}
    return _completion("chat.completion", reply, model, choice) | _totals(reply) | _usage(reply)


async def streamed(
    first: Any, parts: AsyncIterator[Any], model: str, *, with_usage: bool
) -> AsyncIterator[str]:
    """Server-sent events for the parts of a `messages` stream, of which `first` has been read."""

    def event(delta: dict[str, Any], finish_reason: str | None = None, **more: Any) -> str:
        choice = {"delta": delta, "finish_reason": finish_reason}
        return _event(_completion("chat.completion.chunk", chunk, model, choice) | more)

    part, block = first, None
    chunk = first[1][0]
    yield event({"role": "assistant", "content": ""})
    try:
        while part and (chunk := part[1][0]).chunk_position != "last":
            for each in chunk.content:
                gap, block = "" if block in (None, each["index"]) else "\n\n", each["index"]
                yield event(
                    {"content": each["text"]} if "text" in each else _reasoning(gap + each["reasoning"])
                )
            part = await anext(parts, None)
    except FTGraphError as error:
        yield _event(_error(str(error), _status(error)))
        return
    if calls := _calls(chunk):
        yield event({"tool_calls": [{"index": n} | call for n, call in enumerate(calls["tool_calls"])]})
    yield event({}, _finish_reason(chunk), **_totals(chunk))
    if with_usage:
        yield event({}, choices=[], **_usage(chunk))
    yield "data: [DONE]\n\n"


def failure(error: Exception) -> JSONResponse:
    match error:
        case RequestValidationError():
            faults = (
                f"{'.'.join(map(str, each['loc'][1:])) or 'body'}: {each['msg']}" for each in error.errors()
            )
            return refusal(400, "; ".join(faults))
        case HTTPException():
            return refusal(error.status_code, error.detail)
    return refusal(_status(error), str(error), code_of(error))


def code_of(error: Exception) -> str | None:
    return "context_length_exceeded" if isinstance(error, PromptTooLongError) else None


def refusal(status: int, message: str, code: str | None = None, **headers: str) -> JSONResponse:
    return JSONResponse(_error(message, status, code), status, headers)


def _status(error: Exception) -> int:
    return 400 if isinstance(error, InputError) else 503


def _error(message: str, status: int, code: str | None = None) -> dict[str, Any]:
    kind = (
        "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
    )
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def _event(data: dict[str, Any]) -> str:
    return f"data: {to_json(data).decode()}\n\n"


def _completion(kind: str, reply: AIMessage, model: str, choice: dict[str, Any]) -> dict[str, Any]:
    choices = [{"index": 0, "logprobs": None, **choice}]
    return {"id": reply.id, "object": kind, "created": int(time.time()), "model": model, "choices": choices}


def _reasoning(text: str) -> dict[str, str]:
    """vLLM's and Ollama's clients read the first field, and llama.cpp's and DeepSeek's the second."""
    return {"reasoning": text, "reasoning_content": text} if text else {}


def _calls(reply: AIMessage) -> dict[str, Any]:
    """A call that did not parse is sent as it was written, for the client's own parser to refuse."""
    written: list[Any] = [(call, json.dumps(call["args"])) for call in reply.tool_calls]
    written += [
        (call, f"<tool_call>{(call['args'] or '').removeprefix('<tool_call>')}")
        for call in reply.invalid_tool_calls
    ]
    calls = [
        {
            "id": call["id"],
            "type": "function",
            "function": {"name": call["name"] or "", "arguments": arguments},
        }
        for call, arguments in written
    ]
    return {"tool_calls": calls} if calls else {}


def _finish_reason(reply: AIMessage) -> str:
    reason: str = reply.response_metadata["finish_reason"]
    return "tool_calls" if reason == "stop" and reply.invalid_tool_calls else reason


def _totals(reply: AIMessage) -> dict[str, Any]:
    return {"ft_graph": reply.response_metadata["ft_graph"]}


def _usage(reply: AIMessage) -> dict[str, Any]:
    counts: Any = reply.usage_metadata
    usage = {
        "prompt_tokens": counts["input_tokens"],
        "completion_tokens": counts["output_tokens"],
        "total_tokens": counts["total_tokens"],
        "completion_tokens_details": {"reasoning_tokens": counts["output_token_details"]["reasoning"]},
    }
    return {"usage": usage}
