"""Turns a model's name and where it runs into a model. Nothing heavy happens until it is first used."""

from functools import cache
from os import PathLike, fspath
from typing import Any, Literal, overload

from langchain_core.runnables import Runnable
from pydantic import TypeAdapter

from ft_graph._support import extras
from ft_graph._support.blocking import Lazy
from ft_graph._support.hub import canonical
from ft_graph.backends import Backend
from ft_graph.dialects import Dialect, Family
from ft_graph.errors import InputError
from ft_graph.latent.config import Located
from ft_graph.models.chat.langchain import LangChainChat, LangChainModel
from ft_graph.models.chat.model import ChatModel
from ft_graph.models.gate import Gate
from ft_graph.models.live import LiveModel
from ft_graph.models.raw_judge import RawJudge
from ft_graph.passes import Model

Name = str | PathLike[str]
AnyModel = Name | Model | LangChainModel

_gates: dict[object, Gate] = {}  # one a process for a model, since each finds its threshold on first use


@overload
def load_model(
    name: Name, *, backend: Literal["embedded", "vllm"] | None = None, **options: Any
) -> LiveModel: ...
@overload
def load_model(name: Name, *, backend: Literal["chat"], **options: Any) -> ChatModel: ...
def load_model(
    name: Name,
    *,
    backend: Literal["embedded", "vllm", "chat"] | None = None,
    base_url: str | None = None,
    checkpoint: Name | None = None,
    family: Family | dict[str, Any] | None = None,
    **options: Any,
) -> LiveModel | ChatModel:
    """A model for `create_graph`.

    Args:
        name: A hub name, a folder, or a PEFT adapter's folder. With `base_url`, only its tokenizer is read.
        backend: The runtime in this process, by default the embedded one; or `chat`, for a chat server.
        base_url: A server to use instead. It has raw completions, unless `backend` is `chat`.
        checkpoint: A codebook and router that were trained on this model.
        family: How it marks thinking and calls, if that cannot be told from its chat template.
        **options: The backend's settings. It refuses any that it does not know.
    """
    if backend == "chat":
        if checkpoint or family:
            raise InputError("A chat server has its own template, and cannot serve a checkpoint or a family.")
        from ft_graph.models.chat.server import ChatServer

        model = ChatModel(fspath(name), server := ChatServer(fspath(name), base_url=base_url, **options))
        model.gate = _gates.setdefault((model.name, server.options), model.gate)
        return model

    _require_runtime(backend, base_url)
    source, located = canonical(name), Located.load(checkpoint) if checkpoint else None
    dialect = _dialect(source, TypeAdapter(Family).validate_python(family) if family else None)
    served: Backend
    if base_url is not None and backend is None:
        from ft_graph.backends.server import ServerBackend

        served = ServerBackend(source, dialect, located, base_url=base_url, **options)
    elif base_url is not None:
        raise InputError(f"Give base_url for a server or backend={backend!r} for this process, not both.")
    elif backend == "vllm":
        from ft_graph.backends.vllm import VLLMBackend

        served = VLLMBackend(source, dialect, located, **options)
    elif backend in ("embedded", None):
        from ft_graph.backends.embedded import EmbeddedBackend

        served = EmbeddedBackend(source, dialect, located, **options)
    else:
        raise InputError(f"There is no backend {backend!r}. Choose embedded, vllm or chat.")
    gate = _gates.setdefault((dialect, backend, base_url, repr(options)), Gate(RawJudge(dialect, served)))
    return LiveModel(fspath(name), dialect, served, located.config if located else None, gate)


def load_models(
    model: AnyModel, fast_model: AnyModel | None, checkpoint: Name | None, options: dict[str, Any]
) -> tuple[Model, Model]:
    """The model that thinks and the one that answers fast. Under the same name they are one model."""
    if options and not any(isinstance(each, str | PathLike) for each in (model, fast_model, checkpoint)):
        raise InputError(f"Give {', '.join(options)} to load_model: the models here are already loaded.")
    if isinstance(model, Runnable) and model is fast_model:
        raise InputError("The two chat models are the same, so Thinking and NoThinking would be too.")
    if checkpoint and not fast_model:
        _require_runtime(options.get("backend"), options.get("base_url"))
        fast_model = Located.load(checkpoint).config.base.name

    if isinstance(fast_model, str | PathLike):
        same = isinstance(model, str | PathLike) and canonical(model) == canonical(fast_model)
        fast_model = load_model(fast_model, checkpoint=checkpoint, **options)
        model = fast_model if same else model
    elif checkpoint:
        raise InputError("Give the checkpoint to load_model: the fast model here is already loaded.")
    elif isinstance(fast_model, Runnable):
        fast_model = ChatModel((chat := LangChainChat(fast_model)).name, chat)

    if isinstance(model, str | PathLike):
        model = load_model(model, **options)
    elif isinstance(model, Runnable):
        if not fast_model:
            raise InputError(
                "A LangChain chat model has no switch for thinking. Give one that thinks as the model, "
                'and one that does not as fast_model; or name the model, with backend="chat".'
            )
        model = ChatModel((chat := LangChainChat(model)).name, chat, unthinking=fast_model)
    return model, fast_model or model


def _require_runtime(backend: str | None, base_url: str | None) -> None:
    """Before anything is downloaded, a checkpoint's description included."""
    runtimes = {None: extras.EMBEDDED, "embedded": extras.EMBEDDED, "vllm": extras.VLLM}
    if base_url is None and backend in runtimes:
        runtimes[backend].require()


@cache
def _dialect(name: str, family: Family | None) -> Lazy[Dialect]:
    return Lazy(lambda: Dialect.load(name, family))
