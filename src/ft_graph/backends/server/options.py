"""A server backend's settings."""

import os
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, SecretStr, ValidationError, field_validator

from ft_graph.backends.server.requests import Kind
from ft_graph.errors import InputError, explain


class Settings(BaseModel):
    """What any server takes."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    base_url: HttpUrl
    api_key: SecretStr
    timeout: float = Field(default=300, gt=0)
    """Seconds that the server may stay silent, before the first token or between two."""
    max_retries: int = Field(default=3, ge=0)
    served_name: str | None = None
    """What the server calls the model, if not by its name."""
    context_window: int | None = Field(default=None, ge=1)
    """For a server that does not tell its own."""

    @classmethod
    def read(cls, given: dict[str, Any]) -> Self:
        """None stands for the default."""
        given = {
            name: value for name, value in given.items() if value is not None or name not in cls.model_fields
        }
        try:
            return cls.model_validate({"api_key": os.environ.get("FT_GRAPH_API_KEY", "")} | given)
        except ValidationError as error:
            problems = explain(error)
        # Raised out here, it has no link to pydantic's error, which holds the values.
        raise InputError(f"Bad options for a server: {problems}. It takes {', '.join(cls.model_fields)}.")

    @field_validator("base_url")
    @classmethod
    def _holds_no_secret(cls, url: HttpUrl) -> HttpUrl:
        if url.username or url.password or url.query:
            raise ValueError(
                "it appears in logs, so it may hold no password or query; give the key as api_key"
            )
        return url

    @field_validator("api_key")
    @classmethod
    def _fits_in_a_header(cls, key: SecretStr) -> SecretStr:
        text = key.get_secret_value().strip()  # one read from a file ends in a newline
        if not (text.isascii() and text.isprintable()):
            raise ValueError("it must be printable ASCII")
        return SecretStr(text)


class Options(Settings):
    server_kind: Kind | None = None
    """What runs behind a proxy that does not tell."""
