from uuid import uuid4

import pytest

from ft_graph.backends.server import connection
from tests.backends.server import mock


def delta(finish=None, usage=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}], "usage": usage}


class ChatMock(mock.MockServer):
    """Answers with `script(body, thinks)`: a list of events, or an act. It passes the switch's trial."""

    def __init__(self):
        super().__init__(uuid4().hex)
        self.kind, self.acts, self.asked = "any", [self.answer], []
        self.script = lambda body, thinks: [*[delta(reasoning="Hm.")] * thinks, delta("stop", content="Hi.")]

    def answer(self, handler):
        body = handler.body
        thinks = body.get("reasoning_effort") == "high" or body.get("chat_template_kwargs") == {
            "enable_thinking": True
        }
        if "Mia has 17" in body["messages"][0]["content"]:
            said = [delta("stop", **{"reasoning" if thinks else "content": "43"})]
        else:
            self.asked.append(body)
            said = self.script(body, thinks)
        (said if callable(said) else mock.streams(*said, "[DONE]"))(handler)


@pytest.fixture
def server(monkeypatch):
    from pydantic import BaseModel

    monkeypatch.setattr(connection, "FIRST_DELAY", 0.01)
    monkeypatch.setattr(
        mock, "REQUESTS", dict.fromkeys(["any", "vllm", "system"], type("Any", (BaseModel,), {}))
    )
    server = ChatMock()
    yield server
    server.stop()
