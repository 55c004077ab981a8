"""Real backends, started for the tests, with a look at what their engines are doing."""

import asyncio
import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from tempfile import TemporaryFile
from typing import NamedTuple
from urllib.request import urlopen

import pytest

from ft_graph import load_model
from ft_graph.backends.bridge import merge
from ft_graph.models.live import LiveModel

WINDOW = 1024
ENGINE = {"dtype": "float32", "enforce_eager": True, "max_model_len": WINDOW, "max_num_seqs": 64}
SMALL_STEPS = {
    "max_num_batched_tokens": 64,
    "block_size": 32,
}  # so that short prompts are chunked, and cached

needs_vllm = pytest.mark.skipif(not find_spec("vllm"), reason="needs vLLM")
slow = pytest.mark.skipif(not os.environ.get("FT_GRAPH_SLOW_TESTS"), reason="set FT_GRAPH_SLOW_TESTS=1")


class Deployment(NamedTuple):
    model: LiveModel
    running: Callable[[], float]
    """How many requests its engine is decoding."""
    cache_hits: Callable[[], float] | None = None
    url: str | None = None
    is_llama: bool = False

    @property
    def backend(self):
        return self.model.backend


async def collect(backend, request):
    """A whole stream, as one delta."""
    return merge([delta async for delta in backend.generate(request)])


async def eventually(condition, seconds=20):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.05)


@contextmanager
def embedded(name, checkpoint):
    model = load_model(name, checkpoint=checkpoint, dtype="float32", cache_tokens=4096)
    yield Deployment(model, lambda: len(model.backend.engine.get().scheduler.running))


@contextmanager
def vllm_in_process(name, checkpoint, **arguments):
    from prometheus_client import generate_latest

    arguments = ENGINE | SMALL_STEPS | {"disable_log_stats": False} | arguments
    model = load_model(name, backend="vllm", checkpoint=checkpoint, **arguments)
    try:
        yield Deployment(model, *vllm_gauges(generate_latest))
    finally:
        model.close()


@contextmanager
def vllm_serve(name, checkpoint, **arguments):
    command = [sys.executable, "-m", "ft_graph.cli", "serve", "--model", name]
    command += ["--checkpoint", checkpoint] if checkpoint else []
    with serving([*command, "--", *flags(ENGINE | SMALL_STEPS | arguments)]) as (_, url, metrics):
        model = load_model(name, checkpoint=checkpoint, base_url=url)
        yield Deployment(model, *vllm_gauges(metrics), url)


@contextmanager
def llama_server(name, gguf):
    settings = {"model": gguf, "alias": name, "ctx_size": WINDOW, "threads": 1, "metrics": True}
    with serving([os.environ["FT_GRAPH_LLAMA_SERVER"], *flags(settings)]) as (_, url, metrics):
        running = gauge(metrics, "llamacpp:requests_processing")
        yield Deployment(load_model(name, base_url=url), running, url=url, is_llama=True)


@contextmanager
def serving(command, health="health", env=None):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def get(path):
        with urlopen(f"http://127.0.0.1:{port}/{path}", timeout=60) as reply:
            return reply.read()

    def is_healthy():
        with suppress(OSError):
            return get(health) is not None

    with TemporaryFile("w+") as log:
        process = subprocess.Popen(
            [*command, "--port", str(port)], stdout=log, stderr=log, start_new_session=True, env=env
        )
        try:
            deadline = time.monotonic() + 900
            while not is_healthy():
                assert process.poll() is None and time.monotonic() < deadline, "the server did not start"
                time.sleep(0.5)
            yield process, f"http://127.0.0.1:{port}/v1", lambda: get("metrics")
        finally:
            kill(process)
            log.seek(0)
            print(log.read())


def kill(server):
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)
    server.wait()


def flags(settings):
    pairs = ((f"--{name.replace('_', '-')}", value) for name, value in settings.items())
    return [word for flag, value in pairs for word in ([flag] if value is True else [flag, str(value)])]


def vllm_gauges(metrics):
    return gauge(metrics, "vllm:num_requests_running"), gauge(metrics, "vllm:prefix_cache_hits_total")


def gauge(metrics, name):
    return lambda: float(re.search(rf"^{name}\b.* (\S+)$", metrics().decode(), re.MULTILINE)[1])


VLLM = {
    "vllm": (vllm_in_process, {}),
    "vllm-serve": (vllm_serve, {}),
    "vllm-tensor-parallel": (vllm_in_process, {"tensor_parallel_size": 3}),  # the model has 9 heads
}
ON_VLLM = [pytest.param(name, marks=[needs_vllm, slow] if VLLM[name][1] else needs_vllm) for name in VLLM]
