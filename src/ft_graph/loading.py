"""Turns a model's name and where it runs into a model. Nothing heavy happens until it is first used."""

from functools import cache
from os import PathLike, fspath
from typing import Any, Literal

from ft_graph.backends import Backend
from ft_graph.blocking import Lazy
from ft_graph.dialects import Dialect
from ft_graph.errors import InputError
from ft_graph.model import LiveModel
from ft_graph.passes import Model

Name = str | PathLike[str]
BackendName = Literal["embedded", "vllm", "server"]


def load_model(
    name: Name,
    *,
    backend: BackendName | None = None,
    base_url: str | None = None,
    checkpoint: Name | None = None,
    **options: Any,
) -> LiveModel:
    """A model for `create_graph`. `options` go to its backend, which refuses any that it does not know."""
    name = fspath(name)
    dialect = _dialect(name)
    served: Backend
    match backend or ("server" if base_url else "embedded"), base_url:
        case "embedded", None:
            from ft_graph.backends.embedded import EmbeddedBackend

            served = EmbeddedBackend(name, dialect, **options)
        case _:
            raise InputError(f"There is no backend {backend!r}.")
    return LiveModel(name, dialect, served)


def load_models(
    model: Name | Model, fast_model: Name | Model | None, checkpoint: Name | None, options: dict[str, Any]
) -> tuple[Model, Model]:
    """The model that thinks and the one that answers fast."""
    if options and not any(isinstance(each, str | PathLike) for each in (model, fast_model, checkpoint)):
        raise InputError(f"Give {', '.join(options)} to load_model: the models here are already loaded.")
    if isinstance(model, str | PathLike):
        model = load_model(model, **options)
    if isinstance(fast_model, str | PathLike):
        fast_model = load_model(fast_model, **options)
    return model, fast_model or model


@cache
def _dialect(name: str) -> Lazy[Dialect]:
    return Lazy(lambda: Dialect.load(name))
