"""What LangChain's agents and middleware read of a model's abilities and its window."""

from collections.abc import Sequence
from typing import Any, cast

from langchain_core.language_models import ModelProfile

from ft_graph._support.blocking import blocking
from ft_graph.models.budgets import LEAST_ROOM, RESERVE, window_of
from ft_graph.passes import Model

ABILITIES = ModelProfile(
    text_inputs=True,
    image_inputs=False,
    reasoning_output=True,
    tool_calling=True,
    tool_choice=True,
    structured_output=True,
)
WINDOW = "max_input_tokens"


class Profile(dict[str, Any]):
    """The window depends on the free memory or on a server, so it is found only when it is looked up."""

    def __init__(self, abilities: Any = (), models: Sequence[Model] = ()) -> None:
        super().__init__(abilities)
        self._unasked = models

    def __missing__(self, key: str) -> Any:
        if key in self:
            return self[key]
        raise KeyError(key)

    def __contains__(self, key: object) -> bool:
        if key == WINDOW and self._unasked:
            if window := blocking(window_of)(*self._unasked):
                self[WINDOW] = window - RESERVE - LEAST_ROOM
            self._unasked = ()
        return super().__contains__(key)

    def get(self, key: str, default: Any = None, /) -> Any:
        return self[key] if key in self else default


def profile_of(*models: Model) -> ModelProfile:
    return cast(ModelProfile, Profile(ABILITIES, models))
