from uuid import uuid4

import pytest

from ft_graph.backends.server import connection
from tests.backends.server.mock import MockServer


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(connection, "FIRST_DELAY", 0.01)
    monkeypatch.delenv("FT_GRAPH_API_KEY", raising=False)
    server = MockServer(uuid4().hex)
    yield server
    server.stop()
