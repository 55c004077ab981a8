"""Starts vLLM's `AsyncLLM`, and speaks its language. Only this module and `model` import vLLM."""

import atexit
import threading
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import fields
from multiprocessing import spawn
from typing import Any
from uuid import uuid4

from vllm import AsyncEngineArgs, CompletionOutput, SamplingParams
from vllm.exceptions import VLLMClientError, VLLMError
from vllm.lora.request import LoRARequest
from vllm.sampling_params import RequestOutputKind, StructuredOutputsParams
from vllm.v1.engine.async_llm import AsyncLLM

from ft_graph.backends.vllm.arguments import engine_arguments, lora_folder
from ft_graph.backends.vllm.checkpoint import ServedCheckpoint
from ft_graph.errors import BackendError, InputError, ModelError, explain

_starting = threading.Lock()  # vLLM sizes its cache by the memory that it finds free


class Engine:
    def __init__(self, name: str, checkpoint: ServedCheckpoint | None, given: dict[str, Any]) -> None:
        """Blocks until the engine is ready."""
        if unknown := given.keys() - ({field.name for field in fields(AsyncEngineArgs)} - {"model"}):
            raise InputError(f"vLLM has no engine argument {', '.join(sorted(unknown))}.")
        arguments = {"disable_log_stats": True} | engine_arguments(name, checkpoint, given)
        self.lora = None
        if checkpoint and checkpoint.lora_name:
            self.lora = LoRARequest(checkpoint.lora_name, 1, lora_folder(checkpoint))
        try:
            with _starting, main_script_not_rerun():
                self.llm = AsyncLLM.from_engine_args(AsyncEngineArgs(**arguments))
        except Exception as error:  # its checks and its workers raise errors of every kind
            raise ModelError(f"vLLM cannot start {name!r}: {explain(error)}") from error
        self.window: int = self.llm.model_config.max_model_len
        atexit.register(self.close)

    def close(self) -> None:
        atexit.unregister(self.close)
        self.llm.shutdown(timeout=30)  # killed sooner, several workers leave their shared memory behind
        self.llm.shutdown = lambda: None  # its `__del__` calls this again, and raises if Python is exiting

    async def run(
        self,
        prompt: list[int],
        sampling: dict[str, Any],
        *,
        codebook: bool,
        schema: dict[str, Any] | None = None,
    ) -> AsyncGenerator[CompletionOutput]:
        """Closing it aborts the request."""
        try:
            grammar = None if schema is None else StructuredOutputsParams(json=schema)
            params = SamplingParams(
                **sampling, structured_outputs=grammar, output_kind=RequestOutputKind.DELTA
            )
            lora = self.lora if codebook else None
            (rendered,) = await self.llm.renderer.render_cmpl_async([{"prompt_token_ids": prompt}])
            outputs = self.llm.generate(rendered, params, uuid4().hex, lora_request=lora)
            async with aclosing(outputs):
                async for output in outputs:
                    yield output.outputs[0]
        except (VLLMClientError, ValueError) as error:
            raise InputError(f"vLLM refused the request: {explain(error)}") from error
        except VLLMError as error:
            cause = error.__cause__ if isinstance(error.__cause__, Exception) else error
            raise BackendError(f"vLLM failed: {explain(cause)}") from error

    async def logprobs(
        self, prompt: list[int], sampling: dict[str, Any], *, codebook: bool
    ) -> dict[int, float]:
        """By token id, for a request of one token."""
        tops = [
            top async for output in self.run(prompt, sampling, codebook=codebook) for top in output.logprobs
        ]
        return {token: each.logprob for top in tops for token, each in top.items()}


@contextmanager
def main_script_not_rerun() -> Iterator[None]:
    """A spawned worker would first run the user's script again, unless that has a `__main__` guard."""
    prepare, starter = spawn.get_preparation_data, threading.current_thread()

    def without_main(name: str) -> dict[str, Any]:
        ours = threading.current_thread() is starter
        return {
            key: each for key, each in prepare(name).items() if not (ours and key.startswith("init_main"))
        }

    spawn.get_preparation_data = without_main
    try:
        yield
    finally:
        spawn.get_preparation_data = prepare
