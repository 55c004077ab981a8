"""200 concurrent streams through the endpoint, on a backend that keeps a fixed pace.

python -m benchmarks.endpoint
"""

import asyncio
import json
import multiprocessing
import socket
from statistics import median

from benchmarks.overhead import paced, seconds
from ft_graph.api import create_app
from ft_graph.api.server import serve

STREAMS, TOKENS, INTERVAL = 200, 100, 0.02
BODY = json.dumps(
    {"messages": [{"role": "user", "content": "Hi"}], "stream": True, "reasoning_effort": "none"}
)
REQUEST = (
    "POST /v1/chat/completions HTTP/1.0\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    f"Content-Length: {len(BODY)}\r\n\r\n{BODY}"
)


async def stream(address):
    """On a bare socket, since a full client would take longer than the server."""
    reader, writer = await asyncio.open_connection(*address)
    writer.write(REQUEST.encode())
    reply = await reader.read()
    writer.close()
    assert reply.count(b"word") == TOKENS - 1 and b"[DONE]" in reply, reply[-500:]


async def measure(address):
    async def all_streams():
        await asyncio.gather(*(stream(address) for _ in range(STREAMS)))

    await stream(address)
    taken, ideal = median([await seconds(all_streams) for _ in range(3)]), TOKENS * INTERVAL
    print(f"{STREAMS} streams of {TOKENS} tokens: {taken / ideal:.2f}x the ideal {ideal:g} s")


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0), backlog=STREAMS) as listener:
        (model := paced(TOKENS, INTERVAL)).dialect.get()
        settings = {"app": create_app(model), "fd": listener.fileno(), "log_level": "warning"}
        multiprocessing.get_context("fork").Process(target=serve, kwargs=settings, daemon=True).start()
        asyncio.run(measure(listener.getsockname()))
