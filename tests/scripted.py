"""A backend that says what it is told to, under a real tokenizer and template: for forcing paths."""

import asyncio
from functools import cache
from math import log
from pathlib import Path

from ft_graph._support.blocking import Lazy
from ft_graph.backends import Delta
from ft_graph.dialects import Dialect
from ft_graph.dialects.splitter import Splitter
from ft_graph.models.gate import Gate
from ft_graph.models.live import LiveModel
from ft_graph.models.raw_judge import RawJudge

SMOL_135M = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOL_360M = "HuggingFaceTB/SmolLM2-360M-Instruct"
REASONER = str(Path(__file__).parent / "fixtures/small-reasoner")

dialect_of = cache(Dialect.load)


def box(answer):
    return f"The answer is \\boxed{{{answer}}}."


class ScriptedBackend:
    """Continues each prompt with `script(prompt_text)`, `width` characters to a token."""

    def __init__(self, script, dialect, *, width=3, delay=0.0, window=40960, likely=None):
        self.script, self.dialect, self.width, self.delay, self.window = script, dialect, width, delay, window
        self.likely, self.requests, self.prompts = likely, [], []
        self.running = self.tokens = 0

    async def context_window(self):
        return self.window

    async def logprobs(self, request):
        """`likely(prompt_text)` gives the next token's chances. Without it, none are told."""
        chances = self.likely and self.likely(self.dialect.vocabulary.decode(request.prompt))
        return chances and {token: log(chance) for token, chance in chances.items()}

    async def generate(self, request):
        self.requests.append(request)
        self.prompts.append(prompt := self.dialect.vocabulary.decode(request.prompt))
        text, stops = self.script(prompt), Splitter(request.stop)
        self.running += 1
        try:
            await asyncio.sleep(self.delay)
            if isinstance(text, Exception):
                raise text
            for count, start in enumerate(range(0, len(text) + self.width, self.width), start=1):
                await asyncio.sleep(self.delay)
                self.tokens += 1
                shown = stops.feed(text[start : start + self.width])
                finish = "stop" if stops.rest or start >= len(text) else None
                finish = finish or ("length" if count == request.max_tokens else None)
                yield Delta(shown + (stops.flush() if finish else ""), 1, finish=finish)
                if finish:
                    return
        finally:
            self.running -= 1


def scripted_model(script, dialect=None, *, gated=False, **options):
    """Unless it is `gated` it has no router, so that `auto` is `joint`."""
    dialect = dialect or dialect_of(REASONER)
    lazy, backend = Lazy(lambda: dialect), ScriptedBackend(script, dialect, **options)
    return LiveModel("scripted", lazy, backend, gate=Gate(RawJudge(lazy, backend)) if gated else None)


def scripted(thinking="", nothinking="", second="", *, thought="Let me see.", forced="7}", **options):
    """A model with a fixed answer in each mode. A list is used up in order, and an exception is raised."""

    def script(prompt):
        turn = prompt.rpartition("<|im_start|>assistant\n")[2]
        if turn.endswith(("\\boxed{", "Answer:")):
            reply = forced
        elif turn.startswith("<think>\n\n</think>"):
            reply = nothinking
        elif "</think>" not in turn:
            reply = thought
        else:
            reply = second if "two candidate answers" in turn else thinking
        return reply.pop(0) if isinstance(reply, list) else reply

    return scripted_model(script, **options)
