"""A completions server on a real socket, which fails as it is told to."""

import json
import select
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pydantic import ValidationError

from tests.backends.server.declared import REQUESTS
from tests.scripted import SMOL_135M


def chunk(text, finish=None, ids=(7,)):
    return {"choices": [{"text": text, "token_ids": ids, "finish_reason": finish}]}


def says(*words):
    """As a stream or whole, whichever was asked for, and with no log-probabilities."""
    streamed = streams(*map(chunk, words), chunk("", "stop"), "[DONE]")
    whole = replies(chunk("".join(words), "stop"))
    return lambda handler: (streamed if handler.body.get("stream") else whole)(handler)


def streams(*events, then="end"):
    """After the events it can `end` the body, `die`, `stall`, or stall and `ping`."""

    def act(handler):
        handler.start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for event in events:
            handler.send_chunk(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n")
        if then == "end":
            handler.send_chunk("")
            return
        handler.close_connection = True
        while then != "die" and not select.select([handler.connection], [], [], 0.02)[0]:
            if then == "ping":
                handler.send_chunk(": still here\n\n")

    return act


def replies(body, status=200, headers=None):
    def act(handler):
        content = json.dumps(body).encode()
        handler.start(
            status, {"Content-Type": "application/json", "Content-Length": len(content), **(headers or {})}
        )
        handler.wfile.write(content)

    return act


def fails(status, message="No.", headers=None):
    return replies({"error": {"message": message}}, status, headers)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.headers.append(self.headers)
        self.server.listings += 1
        cards = [{"owned_by": self.server.kind} | card for card in self.server.cards]
        found = replies({"data": cards}) if self.path.endswith("/v1/models") else self.server.elsewhere
        (self.server.on_listing or found)(self)

    def do_POST(self):
        server = self.server
        server.headers.append(self.headers)
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.bodies.append(self.body)
        server.peers.add(self.client_address)
        act = server.acts.pop(0) if len(server.acts) > 1 else server.acts[0]
        try:
            REQUESTS[server.kind].model_validate(self.body)
        except ValidationError as error:
            act = fails(400, str(error))
        with suppress(ConnectionError):
            act(self)
        server.released.release()

    def start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send_chunk(self, text):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(text.encode()), text.encode()))

    def log_message(self, *_):
        pass


class MockServer(ThreadingHTTPServer):
    """Each completion takes the next of `acts`, and the last repeats. A body that `kind` refuses gets 400."""

    request_queue_size = 128

    def __init__(self, route):
        """`route` makes the URL unique: a port may be used again, and backends remember a URL's model."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/{route}/v1"
        self.cards, self.on_listing = [{"id": SMOL_135M, "max_model_len": 1024}], None
        self.kind, self.elsewhere = "vllm", fails(404)
        self.acts = [says("Hello", " there")]
        self.bodies, self.headers, self.peers, self.listings = [], [], set(), 0
        self.released = threading.Semaphore(0)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.socket.close()
