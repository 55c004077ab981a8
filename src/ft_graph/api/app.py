"""The routes."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Depends, FastAPI, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, StreamingResponse
from fastapi.sse import EventSourceResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from ft_graph.api import replies
from ft_graph.api.guard import Guard
from ft_graph.api.metrics import Metrics
from ft_graph.api.requests import ChatRequest
from ft_graph.errors import FTGraphError
from ft_graph.events import REASONS
from ft_graph.graph.builder import create_graph
from ft_graph.models import Model
from ft_graph.models.budgets import default_budgets, window_of
from ft_graph.models.loading import Name
from ft_graph.policy import Policy, Strategy


class PageMessage(BaseModel):
    role: Literal["user", "assistant"]
    content: str


class PageRequest(BaseModel, extra="forbid"):
    messages: list[PageMessage]
    strategy: Strategy | None = None


async def until_sent() -> AsyncIterator[AsyncExitStack]:
    """Closes a turn once its response has been sent, or given up."""
    async with AsyncExitStack() as stack:
        yield stack


def create_app(
    model: Model,
    *,
    fast_model: Model | None = None,
    policy: Policy | None = None,
    api_key: str = "",
    max_turns: int = 256,
    log: Name | None = None,
) -> FastAPI:
    """An ASGI app. `policy` holds the defaults, and its budgets are the most that a client can ask for."""
    policy, metrics = policy or Policy(), Metrics()
    graph = create_graph(model, fast_model=fast_model, policy=policy, log=log, checkpointer=False)
    app = FastAPI(openapi_url=None)  # FastAPI's documentation pages load from a CDN
    app.add_middleware(Guard, api_key=api_key, max_turns=max_turns)
    for kind in (FTGraphError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, lambda _, error: replies.failure(error))

    def turn(messages: list[Any], context: Policy, *modes: str) -> Any:
        modes = ("messages", *modes)
        return metrics.watch(graph.astream({"messages": messages}, context=context, stream_mode=[*modes]))

    @app.post("/v1/chat/completions")
    async def complete(asked: ChatRequest, stack: Annotated[AsyncExitStack, Depends(until_sent)]) -> Response:
        context = asked.under(policy, default_budgets((await model.capabilities()).markers))
        messages = [message.read() for message in asked.messages]
        if not asked.stream:
            *_, (_, state) = [part async for part in turn(messages, context, "values")]
            return JSONResponse(replies.whole(state["messages"][-1], model.name))
        parts = await stack.enter_async_context(aclosing(turn(messages, context)))
        first = await anext(parts)  # a refusal comes before it, while the status can still say so
        events = replies.streamed(first, parts, model.name, with_usage=asked.wants_usage)
        return StreamingResponse(
            events, media_type="text/event-stream", headers={"Cache-Control": "no-cache"}
        )

    @app.get("/v1/models")
    async def models() -> dict[str, Any]:
        card = {"id": model.name, "object": "model", "created": 0, "owned_by": "ft-graph"}
        window = await window_of(model, fast_model or model)
        return {"object": "list", "data": [card | {"max_model_len": window}]}

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics")
    async def scrape() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/")
    async def page() -> FileResponse:
        return FileResponse(Path(__file__).with_name("page.html"))

    @app.post("/chat", response_class=EventSourceResponse)
    async def chat(asked: PageRequest) -> AsyncIterator[dict[str, Any]]:
        """For the page: the graph's own events, the answer's text, then its totals."""
        context = Policy(**asked.model_dump(include={"strategy"}, exclude_none=True))
        try:
            async with aclosing(turn(asked.model_dump()["messages"], context, "custom")) as parts:
                async for mode, data in parts:
                    if mode == "custom":
                        yield data
                    elif (chunk := data[0]).chunk_position == "last":
                        why = REASONS[chunk.response_metadata["ft_graph"]["reason"]]
                        yield {"type": "done", "why": why, **chunk.response_metadata}
                    elif chunk.text:
                        yield {"type": "text", "text": chunk.text}
        except FTGraphError as error:
            yield {"type": "error", "message": str(error), "code": replies.code_of(error)}

    return app
