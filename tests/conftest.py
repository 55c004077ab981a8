import gc
import os
import signal
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings

from ft_graph.backends.embedded import EmbeddedBackend

os.environ.update(LANGSMITH_TRACING="false", LANGSMITH_TRACING_V2="false", LANGCHAIN_TRACING_V2="false")
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already fill the cores
    os.environ.setdefault("OMP_NUM_THREADS", "1")

# A shell starts a background job with Ctrl-C ignored, and the job's own children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or each full collection, which training makes after every stage, would walk all of torch


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="module", autouse=True)
def engines_are_closed():
    """A process keeps every model that it has loaded, and the suite's would fill the machine."""
    backends, init = [], EmbeddedBackend.__init__

    def noted(backend, *args, **options):
        init(backend, *args, **options)
        backends.append(backend)

    with patch.object(EmbeddedBackend, "__init__", noted):
        yield
    for backend in backends:
        backend.close()


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data beside the checkout, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return folder


@pytest.fixture(scope="session")
def reasoner():
    """The small reasoner: SmolLM2-135M with an adapter that teaches it think markers on word problems."""
    return str(Path(__file__).parent / "fixtures/small-reasoner")
