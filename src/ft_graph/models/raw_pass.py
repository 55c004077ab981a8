"""One pass on raw tokens: the reasoning, then the answer, each a request that continues the last."""

from typing import Any, NamedTuple

from ft_graph.answers import extract_answer
from ft_graph.backends import Delta
from ft_graph.dialects import Dialect, prompts
from ft_graph.dialects.families import JSON_CALLS
from ft_graph.dialects.replies import ReplyReader
from ft_graph.dialects.schemas import most_calls, offered_tools, required_call
from ft_graph.dialects.tool_calls import CallReader, Calls
from ft_graph.models import boxes
from ft_graph.models.budgets import Budgets
from ft_graph.models.cursor import Cursor, Decoded
from ft_graph.models.loops import LoopWatch
from ft_graph.models.statements import Pause, is_given_in, state_answer
from ft_graph.models.transcript import Transcript
from ft_graph.passes import Draft, Listener, Pass, Statement

FORCED_REPLY = 32  # tokens


class Answer(NamedTuple):
    """How an answer ended. Its text has gone to the transcript."""

    calls: Calls = Calls([], [])
    reached_budget: bool = False


class RawPass:
    def __init__(self, ask: Pass, dialect: Dialect, budgets: Budgets, listen: Listener) -> None:
        self.ask, self.policy, self.dialect, self.budgets = ask, ask.policy, dialect, budgets
        self.family, self.out = dialect.family, Transcript(listen)
        tools = offered_tools(ask.policy)
        self.calls = CallReader(self.family.calls, tools) if tools else None
        self.wants_a_box = ask.policy.task in ("math", "choice") and ask.policy.response_schema is None

    async def run(self, start: Cursor) -> Draft:
        ask, answer, thought, stated = self.ask, Answer(), Decoded(), None
        at = start.then(self.dialect.vocabulary.quote(ask.thought))
        if ask.goal == "statement":
            stated = await self.restate(at)
        elif ask.mode != "thinking":
            answer = await self.answer(at)
        else:
            thought = await self.think(at, self.budgets.thinking - (start.room - at.room))
            if ask.goal == "interim":
                stated = await state_answer(self.at_text(self.closed(at, thought)), self.out.count)
            else:
                answer = await self.conclude(at, thought)
        calls, most = answer.calls, most_calls(self.policy)
        return Draft(
            reasoning=self.out.reasoning.text,
            text=self.out.text.text,
            tool_calls=calls.valid[:most],
            invalid_tool_calls=calls.invalid[:most],
            finish_reason="length" if answer.reached_budget else "tool_calls" if calls.valid else "stop",
            cut_off=thought.finish == "length",
            input_tokens=len(start.request.prompt),
            looped=thought.finish == "halted",
            late=thought.finish == "late",
            paused=thought.finish == "paused",
            stated=stated,
        )

    async def think(self, start: Cursor, budget: int) -> Decoded:
        """Reasons until the closing marker, the model's end, the budget, a loop or a pause that is due."""
        loops, pause = LoopWatch(), Pause(self.ask.thought) if self.ask.goal == "interim" else None
        if loops.feed(self.ask.thought):
            return Decoded(finish="halted")
        if self.ask.is_late:
            return Decoded(finish="late")

        def hear(delta: Delta) -> bool:
            self.out.write("reasoning", pause.feed(delta.text) if pause else delta.text, delta.tokens)
            return loops.feed(delta.text) or bool(pause and pause.reached) or self.ask.is_late

        self.out.write("reasoning", self.dialect.opening(self.ask))
        stop = (self.family.end_think.strip(),) if self.dialect.thinks else ()
        thought = await start.decode(hear, budget, stop=stop)
        if pause and pause.reached:
            return Decoded(pause.passed, thought.ids, "paused")
        return thought._replace(finish="late") if thought.finish == "halted" and self.ask.is_late else thought

    def closed(self, start: Cursor, thought: Decoded) -> Cursor:
        """The place after the reasoning, where the answer begins."""
        thought = boxes.without_cut_number(thought)
        return start.then(self.dialect.closing(self.ask, thought.text or self.ask.thought), after=thought)

    async def restate(self, start: Cursor) -> Statement | None:
        """The answer that a finished reply gives."""
        at = self.at_text(self.closed(start, Decoded()) if self.ask.mode == "thinking" else start)
        reply = self.dialect.vocabulary.quote(self.ask.reply)
        stated = await state_answer(at.then(f"{reply}\n\n"), self.out.count)
        return stated if stated and is_given_in(self.ask.reply, stated["answer"]) else None

    async def conclude(self, start: Cursor, thought: Decoded) -> Answer:
        """The answer that follows the reasoning."""
        may_call = thought.finish == "stop" and not required_call(self.policy)
        if self.calls and may_call and (calls := self.calls.ending(thought.text)):
            return Answer(calls)
        # A plain model's working lacks only the box, so no second turn is asked for.
        only_box = self.wants_a_box and not self.dialect.thinks and not self.calls
        if only_box and await self.add_box(start, thought):
            return Answer()
        return await self.answer(self.closed(start, thought))

    async def answer(self, start: Cursor) -> Answer:
        if self.calls and (schema := required_call(self.policy)):
            return await self.force_call(start, self.calls, schema)
        if self.policy.response_schema is not None:
            return await self.answer_in_json(start, self.policy.response_schema)

        written, calls = await self.answer_freely(start)
        if not calls and self.wants_a_box and self.lacks_a_box(written):
            await self.add_box(start, written)
        if not calls and not self.out.text.text:
            written = await self.force_reply(self.at_text(start))
        return Answer(calls, written.finish == "length")

    async def answer_freely(self, start: Cursor) -> tuple[Decoded, Calls]:
        reader = ReplyReader(self.family, self.calls)

        def hear(delta: Delta) -> bool:
            *parts, last = [*reader.feed(delta.text)] or [(reader.kind, "")]
            for part in parts:
                self.out.write(*part)
            self.out.write(*last, delta.tokens)
            return False

        written = await start.decode(hear, self.budgets.answer, stop=self.policy.stop)
        held, calls = reader.finish()
        self.out.write(*held)
        return written, calls

    async def force_call(self, start: Cursor, calls: CallReader, schema: dict[str, Any]) -> Answer:
        """Only JSON can be held to a schema, so a family with a syntax of its own writes the call as text."""
        lead = f"{JSON_CALLS.start}\n" if self.family.calls.start == JSON_CALLS.start else ""
        written = (
            await self.at_text(start).then(lead).decode(self.out.hide, self.budgets.answer, schema=schema)
        )
        return Answer(calls.parse(written.text.strip()), written.finish == "length")

    async def answer_in_json(self, start: Cursor, schema: dict[str, Any]) -> Answer:
        if self.calls:  # the schema would forbid a call, so the model is first left free to make one
            written = await start.decode(self.out.hide, self.budgets.answer)
            # A model may put the answer itself between a call's markers.
            if self.calls.names_a_tool(calls := self.calls.read(written.text)):
                return Answer(calls, written.finish == "length")
        settings = {"schema": schema, "stop": self.policy.stop}
        written = await self.at_text(start).decode(self.out.show, self.budgets.answer, **settings)
        return Answer(reached_budget=written.finish == "length")

    def lacks_a_box(self, written: Decoded) -> bool:
        """A reply that was cut off while giving its answer gets no other, nor does one that asks back."""
        text = self.out.text.text
        was_answering = written.finish == "length" and "\\boxed" in text
        return not (was_answering or text.endswith("?") or extract_answer(text))

    async def add_box(self, start: Cursor, written: Decoded) -> bool:
        """Asks for the final answer, where the user posed a problem or the box repeats what was written."""
        written = boxes.without_cut_number(written)
        posed = boxes.poses_a_problem(self.ask.messages, written)
        if not (posed or boxes.numbers_in(written.text)):
            return False
        opened = start.then(("\n\n" if written.text.strip() else "") + prompts.FINAL_ANSWER, after=written)
        answer = await boxes.fill_box(opened, self.out.count, self.policy.stop)
        if answer is None or not (posed or boxes.restates(answer, written.text)):
            return False
        self.out.write("text", f"\n\n{prompts.FINAL_ANSWER}{answer}}}")
        return True

    async def force_reply(self, start: Cursor) -> Decoded:
        """Starts the model's sentence for it, since a reply is never empty."""
        greedy = {"min_tokens": 1, "temperature": 0.0, "stop": self.policy.stop}
        written = await start.then(prompts.ANY_ANSWER).decode(self.out.show, FORCED_REPLY, **greedy)
        if not self.out.text.text:
            self.out.write("text", prompts.ANY_ANSWER)
        return written

    def at_text(self, start: Cursor) -> Cursor:
        """With tools on offer, the model was left to choose between text and a call. This chooses text."""
        return start.then(self.family.answer) if self.calls else start
