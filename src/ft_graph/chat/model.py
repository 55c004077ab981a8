"""`ChatFT`: the graph behind LangChain's chat model interface."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from functools import partial
from os import PathLike, fspath
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel, LangSmithParams, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, RunnableBinding, RunnableLambda
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.types import StreamMode
from pydantic import ConfigDict, Field, PrivateAttr, SecretStr, field_serializer

from ft_graph._support.blocking import blocking
from ft_graph._support.defaults import DEFAULT_MODEL
from ft_graph.chat.arguments import SHORTHANDS, apply_arguments, function_schemas
from ft_graph.chat.profile import profile_of
from ft_graph.chat.structured_output import Schema, json_schema_of, parse_keeping_reply, parse_reply
from ft_graph.graph.batching import BatchedSequence, Batches
from ft_graph.graph.builder import create_graph
from ft_graph.graph.compiled import ReasoningGraph
from ft_graph.models.chat.langchain import LangChainChat
from ft_graph.models.live import LiveModel
from ft_graph.models.loading import AnyModel, Name, load_models
from ft_graph.passes import Model
from ft_graph.policy import Policy
from ft_graph.relay import in_own_task, on_background_loop


class ChatFT(Batches, BaseChatModel):
    """A chat model that answers fast, or thinks and checks.

    It takes the arguments of `create_graph`, any field of `Policy`, and LangChain's usual settings below.
    Any other keyword is an option of the backend, which refuses those that it does not know.
    """

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    model: Any
    fast_model: Any = None
    checkpoint: Any = None
    compare: Callable[[str, str], bool] | None = Field(default=None, exclude=True)
    router: Any = Field(default=None, exclude=True)
    log: Any = Field(default=None, exclude=True)
    policy: Policy = Policy()
    overrides: dict[str, Any] = Field(default_factory=dict)
    """The policy's fields that were given as keywords. They outrank `temperature` and the like."""
    options: dict[str, Any] = Field(default_factory=dict, exclude=True, repr=False)
    """Where named models run. It is never shown, since a backend's option can hold a secret."""

    temperature: float | None = None
    """For Thinking and NoThinking alike."""
    top_p: float | None = None
    max_tokens: int | None = None
    """The answer's budget. Reasoning has its own, `thinking_budget`."""
    stop: list[str] | str | None = None
    timeout: float | None = Field(default=None, gt=0)
    """Seconds for a whole call, after which its decoding stops and it raises `TimeoutError`."""
    streaming: bool | None = None

    api_key: SecretStr | None = Field(default=None, exclude=True, repr=False)
    """For the server at `base_url`, like `max_retries`. A model in this process needs neither."""
    max_retries: int | None = Field(default=None, ge=0)

    _models: tuple[Model, Model] = PrivateAttr()
    _graph: ReasoningGraph = PrivateAttr()

    def __init__(
        self, model: AnyModel = DEFAULT_MODEL, *, policy: Policy | Name | None = None, **settings: Any
    ) -> None:
        fields = {name: settings.pop(name) for name in settings.keys() & type(self).model_fields.keys()}
        overrides = {name: settings.pop(name) for name in settings.keys() & Policy.model_fields.keys()}
        policy = Policy.of(policy)
        fields["overrides"] = fields.get("overrides", {}) | overrides
        fields["options"] = fields.get("options", {}) | settings
        fields.update(model=model, policy=policy)
        super().__init__(**fields)
        self._policy_of_call()  # a bad setting is refused now, not at the first call

        options = {name: value for name, value in self.options.items() if value is not None}
        if "base_url" in options:
            connection = {"api_key": self.api_key, "max_retries": self.max_retries, "timeout": self.timeout}
            options |= {name: value for name, value in connection.items() if value is not None}
        thinker, fast = self._models = load_models(model, self.fast_model, self.checkpoint, options)
        self.profile = self.profile or profile_of(thinker, fast)
        self._graph = create_graph(
            thinker,
            fast_model=fast,
            router=self.router,
            compare=self.compare,
            log=self.log,
            checkpointer=False,
        )

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: str | bool | dict[str, Any] | None = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """Offers tools. `tool_choice` is `auto` or `none`, or forces a call: `any`, or a tool's name."""
        arguments = {"tools": function_schemas(tools), "tool_choice": tool_choice, **kwargs}
        self._policy_of_call(**arguments)
        return self.bind(**arguments)

    def with_structured_output(
        self,
        schema: Schema = None,
        *,
        include_raw: bool = False,
        method: Literal["json_schema", "function_calling", "json_mode"] = "json_schema",
        strict: bool | None = None,
        **kwargs: Any,
    ) -> Runnable[LanguageModelInput, Any]:
        """Holds the answer to a schema while it is decoded. Every `method` does, `strict` or not."""
        arguments = {"response_schema": json_schema_of(schema), **kwargs}
        self._policy_of_call(**arguments)
        traced = {"kwargs": {"method": method, "strict": strict}, "schema": schema or {}}
        parse = partial(parse_keeping_reply if include_raw else parse_reply, schema=schema)
        constrained = self.bind(**arguments, ls_structured_output_format=traced)
        return BatchedSequence(first=constrained, last=RunnableLambda(parse, name="parse_reply"))

    def get_token_ids(self, text: str) -> list[int]:
        """Counts with the model's own tokenizer, as `trim_messages` needs. LangChain would fetch GPT-2's."""
        if self.custom_get_token_ids or not isinstance(model := self._models[0], LiveModel):
            return super().get_token_ids(text)
        vocabulary = model.dialect.get().vocabulary
        return vocabulary.encode(vocabulary.quote(text))

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        return blocking(self._agenerate)(messages, *args, **kwargs)

    async def _agenerate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        run = self._run(messages, self._policy_of_call(*args, **kwargs), "values")
        states = [state async for state in in_own_task(run)]
        return ChatResult(generations=[ChatGeneration(message=states[-1]["messages"][-1])])

    def _stream(
        self, messages: list[BaseMessage], *args: Any, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        return on_background_loop(self._chunks(messages, self._policy_of_call(*args, **kwargs)))

    def _astream(
        self, messages: list[BaseMessage], *args: Any, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        return in_own_task(self._chunks(messages, self._policy_of_call(*args, **kwargs)))

    async def _chunks(
        self, messages: list[BaseMessage], policy: Policy
    ) -> AsyncIterator[ChatGenerationChunk]:
        async for chunk, _ in self._run(messages, policy, "messages"):
            yield ChatGenerationChunk(message=chunk)

    async def _run(self, messages: list[BaseMessage], policy: Policy, mode: StreamMode) -> AsyncIterator[Any]:
        """Streams the graph as a root. It changes its context, so it needs a task of its own."""
        var_child_runnable_config.set(None)  # as the caller's child, it would stream them the reply twice
        # The graph would merge messages that share an id.
        turn: Any = {"messages": [message.model_copy(update={"id": None}) for message in messages]}
        async with asyncio.timeout(self.timeout):
            async for part in self._graph.astream(turn, context=policy, stream_mode=mode):
                yield part

    def _policy_of_call(
        self,
        stop: list[str] | None = None,
        run_manager: object = None,
        *,
        stream: bool = False,
        **kwargs: Any,
    ) -> Policy:
        """`run_manager` and `stream` are LangChain's own, and it has acted on them."""
        own = self.model_dump(include={*SHORTHANDS, "stop"}) | self.overrides
        return apply_arguments(apply_arguments(self.policy, **own), stop=stop, **kwargs)

    @property
    def _llm_type(self) -> str:
        return "ft-graph"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        """What traces show, and what tells one cached reply from another."""
        models = self.model_dump(include={"model", "fast_model", "checkpoint"}, exclude_none=True)
        own = {name: repr(each) for name in ("compare", "router") if (each := getattr(self, name))}
        return models | own | self._policy_of_call().settings

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        params = super()._get_ls_params(stop or list(self._policy_of_call().stop), **kwargs)
        params["ls_provider"] = "ft_graph"
        params.setdefault("ls_model_name", self._models[0].name)
        return params

    @field_serializer("model", "fast_model", "checkpoint", when_used="unless-none")
    def _name(self, model: AnyModel) -> str:
        if isinstance(model, str | PathLike):
            return fspath(model)
        return (
            LangChainChat(model).settings
            if isinstance(model, BaseChatModel | RunnableBinding)
            else model.name
        )
