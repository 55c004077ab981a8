"""HTTP to an OpenAI-compatible server: a pooled client, retries, and errors that never hold the key."""

import asyncio
import random
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

import openai

from ft_graph.backends.server.options import Settings
from ft_graph.backends.server.replies import Card, Chunk, Listing, Unfinished
from ft_graph.errors import BackendError, FTGraphError, InputError, ModelError, PromptTooLongError, explain

CONNECT_TIMEOUT = 5.0
FIRST_DELAY, LONGEST_DELAY, LONGEST_RETRY_AFTER = 0.5, 8.0, 60.0


class Api(NamedTuple):
    name: str
    path: str
    """From base_url, or a whole URL."""
    advice: str = "base_url usually ends in /v1"
    stream: type[openai.AsyncStream[object]] = openai.AsyncStream[object]


RAW = Api(
    "OpenAI's raw completions",
    "/completions",
    'base_url usually ends in /v1. Without raw completions, give backend="chat"',
)
CHAT = Api("OpenAI's chat completions", "/chat/completions")


class Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, Any]:
        """Without those from `OPENAI_*` variables, which are meant for OpenAI alone."""
        return {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": self.user_agent,
        }


class Connection:
    """Lives on the background loop."""

    def __init__(self, options: Settings, api: Api = RAW) -> None:
        self.options, self.api, self._key = options, api, options.api_key.get_secret_value()
        self.where = f"The server at {options.base_url}"
        self._client = Client(
            base_url=str(options.base_url),
            api_key=self._key or "none",  # given nothing, the client would send OPENAI_API_KEY
            timeout=openai.Timeout(None, connect=CONNECT_TIMEOUT),
            max_retries=0,  # its retries end when the headers arrive; ours go on to the first token
        )

    async def close(self) -> None:
        await self._client.close()

    async def models(self) -> list[Card]:
        async with asyncio.timeout(self.options.timeout):
            return Listing.model_validate(await self._client.get("/models", cast_to=object)).data

    async def page(self, url: str) -> str:
        """Its text, or nothing if the server has no such page for us."""
        with suppress(openai.APIStatusError):
            async with asyncio.timeout(self.options.timeout):
                return await self._client.get(url, cast_to=str, options={"follow_redirects": False})
        return ""

    async def complete(self, body: dict[str, Any], affinity: str) -> Chunk:
        async with asyncio.timeout(self.options.timeout):
            return Chunk.model_validate(await self._post(body, affinity))

    async def stream(self, body: dict[str, Any], affinity: str, receive: Callable[[object], None]) -> None:
        loop, patience = asyncio.get_running_loop(), self.options.timeout
        async with asyncio.timeout(patience) as deadline:  # not a read timeout: keep-alive lines renew that
            events = await self._post(body, affinity, stream=True, stream_cls=self.api.stream)
            async with events:
                async for event in events:
                    deadline.reschedule(loop.time() + patience)
                    receive(event)

    async def retry[T](self, attempt: Callable[[], Awaitable[T]], *, begun: Callable[[], bool] = bool) -> T:
        """Runs `attempt` until it succeeds, fails for good, or has `begun` to give text."""
        tries = 1
        while True:
            try:
                return await attempt()
            except FTGraphError:
                raise
            except (openai.APIError, TimeoutError, Unfinished, ValueError) as error:
                failure, delay = self._explain(error), delay_after(error, tries)
            # Raised out here, it has no link to the client's error, which holds the request's headers.
            if begun():
                raise BackendError(f"{failure} The answer was cut short.")
            if delay is None or tries > self.options.max_retries:
                raise type(failure)(f"{failure} Tried {tries} times.") if tries > 1 else failure
            await asyncio.sleep(delay)
            tries += 1

    async def _post(self, body: dict[str, Any], affinity: str, **streaming: Any) -> Any:
        """Untyped, since `completions.create` would walk every token id of the prompt in Python."""
        options = openai.RequestOptions(headers={"X-Session-ID": affinity} if affinity else {})
        return await self._client.post(self.api.path, body=body, cast_to=object, options=options, **streaming)

    def _explain(self, error: Exception) -> FTGraphError:
        kind: type[FTGraphError] = BackendError
        said = self._quote(error)
        match error, (status := status_of(error)):
            case TimeoutError(), _:
                cause = f"sent nothing for {self.options.timeout:g} seconds (timeout)"
            case openai.APIConnectionError(), _:
                cause = (
                    f"cannot be reached, or dropped the connection: {self._quote(error.__cause__ or error)}"
                )
            case ValueError(), _:
                cause = f"does not speak {self.api.name} API: {said}"
            case _, 401 | 403:
                fault = "refused the API key" if self._key else "wants an API key"
                cause = f"{fault} (HTTP {status}). Set api_key or FT_GRAPH_API_KEY"
            case _, 404 if re.search("model.*(does not exist|not found)", said):
                kind, cause = ModelError, f"does not serve the model: {said}"
            case openai.APIError(request=request), 404 | 405 | 501:
                cause = f"has no {request.url.path} (HTTP {status}). {self.api.advice}"
            case _, 400 | 413 | 422:
                too_long = re.search("context[ _](length|size|window)", said)
                kind, cause = PromptTooLongError if too_long else InputError, f"refused the request: {said}"
            case _, None:
                cause = f"failed: {said}"
            case _:
                cause = f"answered HTTP {status}: {said}"
        return kind(f"{self.where} {cause.rstrip('.')}.")

    def _quote(self, error: BaseException) -> str:
        """The server's own words, which may repeat the key."""
        match getattr(error, "body", None):
            case {"message": str(message)} | str(message) if message:
                error = Exception(message)
        said = explain(error) if isinstance(error, Exception) else type(error).__name__
        return (said.replace(self._key, "***") if self._key else said)[:500]


def status_of(error: Exception) -> int | None:
    """Once a stream has begun with 200, a server can give a status only in an error event."""
    match error:
        case openai.APIStatusError(status_code=status) | openai.APIError(body={"code": int(status)}):
            return status
    return None


def delay_after(error: Exception, tries: int) -> float | None:
    """How long to wait before trying again; None where that cannot help."""
    if isinstance(error, ValueError) or status_of(error) not in (None, 408, 429, 500, 502, 503, 504):
        return None
    delay = min(FIRST_DELAY * 2.0 ** min(tries - 1, 16), LONGEST_DELAY) * random.uniform(0.75, 1)
    asked = error.response.headers.get("retry-after", "") if isinstance(error, openai.APIStatusError) else ""
    return max(delay, min(float(asked), LONGEST_RETRY_AFTER)) if asked.isdecimal() else delay
