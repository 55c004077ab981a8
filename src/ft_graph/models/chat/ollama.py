"""Ollama's own chat API. Over OpenAI's, it silently drops whatever does not fit its context."""

import json
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any
from urllib.parse import urljoin

import openai
from langchain_core.messages.tool import ToolCallChunk, tool_call_chunk
from pydantic import BaseModel

from ft_graph.backends.server.connection import Api, Connection
from ft_graph.backends.server.replies import Unfinished
from ft_graph.dialects.tool_calls import new_id
from ft_graph.dialects.wire import Json
from ft_graph.errors import PromptTooLongError
from ft_graph.models.chat.chunks import Position, Usage
from ft_graph.models.chat.kinds import Kind
from ft_graph.models.chat.protocol import Said
from ft_graph.models.chat.served import Served
from ft_graph.passes import Pass

KIND = Kind(on={"think": True}, off={"think": False}, reasoning="thinking", max_tokens="num_predict")
OPTIONS = ("num_predict", "temperature", "top_p", "top_k", "min_p", "presence_penalty", "seed")
FIELDS = ("model", "tools", "think", "logprobs", "top_logprobs")


class Ollama(Served):
    @classmethod
    async def instead_of(cls, served: Served) -> Served:
        """If it is Ollama, which lists a model's publisher where other servers name themselves."""
        connection = served.connection
        root = urljoin(str(connection.options.base_url).rstrip("/"), ".")
        if await connection.retry(partial(connection.page, root)) != "Ollama is running":
            return served
        connection.api = Api("Ollama's chat", f"{root}api/chat", "A proxy must pass that on too", Lines)
        window = await connection.retry(partial(window_of, served.model, connection, root))
        return cls(connection, served.model, KIND, window)

    def _body(self, ask: Pass, logprobs: bool) -> Json:
        return translated(super()._body(ask, logprobs)) | {"truncate": False, "shift": False}

    def _read(self, event: Any) -> Said:
        return Line.model_validate_json(event).read()

    async def _converse(self, body: Json, affinity: str, emit: Callable[[Said], None]) -> None:
        try:
            await super()._converse(body, affinity, emit)
        except PromptTooLongError as error:
            raise PromptTooLongError(f"{error} OLLAMA_CONTEXT_LENGTH sets that length.") from None


async def window_of(model: str, connection: Connection, root: str) -> int | None:
    """It is told only for a model that is loaded, which an empty request sees to."""
    await connection.stream({"model": model}, "", lambda _: None)
    loaded = Loaded.model_validate_json(await connection.page(f"{root}api/ps") or "{}").models
    return next((each.context_length for each in loaded if each.name in (model, f"{model}:latest")), None)


def translated(body: Json) -> Json:
    """A request in OpenAI's words, in Ollama's. Its messages are changed in place."""
    messages, names = body["messages"], {}
    for message in messages:
        for call in message.get("tool_calls", ()):
            function = call["function"]
            names[call["id"]], function["arguments"] = function["name"], json.loads(function["arguments"])
        if message["role"] == "tool":
            message["tool_name"] = names[message["tool_call_id"]]
    request = {name: body[name] for name in FIELDS if name in body}
    request |= {"messages": messages, "options": {name: body[name] for name in OPTIONS if name in body}}
    if demanded := body.get("response_format"):
        request["format"] = demanded["json_schema"]["schema"]
    return request


class Lines(openai.AsyncStream[object]):
    """A body's lines, where OpenAI's API has server-sent events."""

    async def __stream__(self) -> AsyncIterator[bytes]:
        rest = b""
        try:
            async for chunk in self.response.aiter_bytes():  # `aiter_lines` also breaks at U+0085
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    yield line
        except Exception as error:
            raise openai.APIConnectionError(request=self.response.request) from error
        if rest:
            yield rest


class Function(BaseModel):
    name: str
    arguments: dict[str, Any] | None = None


class Call(BaseModel):
    id: str | None = None
    function: Function

    def read(self) -> ToolCallChunk:
        arguments = json.dumps(self.function.arguments or {})
        return tool_call_chunk(name=self.function.name, args=arguments, id=self.id or new_id())


class Delta(BaseModel):
    content: str = ""
    thinking: str = ""
    tool_calls: list[Call] = []


class Line(BaseModel):
    message: Delta = Delta()
    logprobs: list[Position] = []
    done_reason: str | None = None
    prompt_eval_count: int = 0
    eval_count: int = 0
    error: str | None = None

    def read(self) -> Said:
        if self.error:
            raise Unfinished(self.error)
        usage = Usage(prompt_tokens=self.prompt_eval_count, completion_tokens=self.eval_count)
        return Said(
            reasoning=self.message.thinking,
            text=self.message.content,
            calls=[call.read() for call in self.message.tool_calls],
            finish=self.done_reason,
            usage=usage.read() if self.done_reason else None,
            likeliest=[position.read() for position in self.logprobs],
        )


class Running(BaseModel):
    name: str
    context_length: int | None = None


class Loaded(BaseModel):
    models: list[Running] = []
