"""A chat page that shows the graph at work, on http://127.0.0.1:8000.

python examples/chat_page/app.py [MODEL] [--port PORT]
"""

from argparse import ArgumentParser
from collections.abc import AsyncIterator
from contextlib import aclosing
from pathlib import Path
from typing import Literal

import uvicorn
from fastapi import FastAPI
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import FileResponse
from fastapi.sse import EventSourceResponse
from langgraph.pregel import Pregel
from pydantic import BaseModel

from ft_graph import DEFAULT_MODEL, create_graph
from ft_graph.errors import FTGraphError
from ft_graph.policy import Strategy


class Message(BaseModel):
    role: Literal["user", "assistant"]
    content: str


class Chat(BaseModel, extra="forbid"):
    messages: list[Message]
    strategy: Strategy = "auto"


def create_app(graph: Pregel) -> FastAPI:
    app = FastAPI(openapi_url=None)  # FastAPI's documentation pages load from a CDN
    # Another site could otherwise reach this one, by pointing a name of its own at 127.0.0.1.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])

    @app.get("/")
    def page() -> FileResponse:
        return FileResponse(Path(__file__).with_name("index.html"))

    @app.post("/chat", response_class=EventSourceResponse)
    async def chat(request: Chat) -> AsyncIterator[dict]:
        """The graph's own events, the answer's text, then its totals. A client that leaves stops the run."""
        parts = graph.astream(
            request.model_dump(include={"messages"}),
            context={"strategy": request.strategy},
            stream_mode=["messages", "custom"],
            version="v2",
        )
        try:
            async with aclosing(parts):
                async for part in parts:
                    if part["type"] == "custom":
                        yield part["data"]
                    elif (chunk := part["data"][0]).chunk_position == "last":
                        yield {"type": "done", **chunk.response_metadata}
                    elif chunk.text:
                        yield {"type": "text", "text": chunk.text}
        except FTGraphError as error:
            yield {"type": "error", "message": str(error)}

    return app


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=DEFAULT_MODEL)
    parser.add_argument("--port", type=int, default=8000)
    arguments = parser.parse_args()
    uvicorn.run(create_app(create_graph(arguments.model)), host="127.0.0.1", port=arguments.port)
