"""JointThinking beside one Thinking pass, two lanes and a vote, with the paper's measures of its check."""

import asyncio
from collections import Counter
from dataclasses import replace
from statistics import fmean

from benchmarks.savings.grading import final_answer, is_right
from benchmarks.savings.measure import Played, check, difference, on_record, play, replayed
from ft_graph.answers import answers_equal

LEAST = 20  # turns for a row
RIGHT = {
    (True, True): "both",
    (True, False): "Thinking",
    (False, True): "NoThinking",
    (False, False): "neither",
}


class Resampled:
    """A model that draws another sample of every pass."""

    def __init__(self, model, sample):
        self.model, self.sample, self.name, self.capabilities = model, sample, model.name, model.capabilities

    async def generate(self, ask, listen):
        return await self.model.generate(replace(ask, sample=self.sample), listen)


async def vote(model, turn):
    """Of three Thinking passes. The third counts only where the first two differ, and is drawn only then."""
    votes = list(await asyncio.gather(*(play(Resampled(model, n), turn, "think") for n in range(2))))
    steps, question = max(each.steps for each in votes), " ".join(text for _, text in turn.messages)

    def agree(*pair):
        one, other = (final_answer(each.reply.text, turn.gold, question) for each in pair)
        return bool(one and other) and answers_equal(one, other)

    winner = votes[0]
    if not agree(*votes):
        votes.append(await play(Resampled(model, 2), turn, "think"))
        winner, steps = votes[1] if agree(*votes[1:]) else winner, steps + votes[2].steps
    return Played(winner.reply, sum(each.tokens for each in votes), steps)


METHODS = {
    "`think`": lambda model, turn: play(model, turn, "think"),
    "`joint`": lambda model, turn: play(model, turn, "joint"),
    "two lanes": lambda model, turn: play(model, turn, "think", lanes=2),
    "vote of three": vote,
}


def report(model, turns):
    """A method counts up to its first turn that is not on record, beside `think` on the same turns."""
    print("\n| Method | Turns | Right | Against `think`, points | Tokens | Steps |\n|---|" + "--:|" * 5)
    played = {name: replayed(model, turns, method) for name, method in METHODS.items()}
    for name, results in played.items():
        count = on_record([results, played["`think`"]])
        if count >= min(LEAST, len(turns)):
            ours, theirs = results[:count], played["`think`"][:count]
            right = [
                [is_right(turn, one.reply) for turn, one in zip(turns, each, strict=False)]
                for each in (ours, theirs)
            ]
            costs = (
                fmean(getattr(each, cost) for each in ours) / fmean(getattr(each, cost) for each in theirs)
                for cost in ("tokens", "steps")
            )
            against = difference(*right) if name != "`think`" else ""
            cells = [name, count, sum(right[0]), against, *(f"{ratio:.2f}x" for ratio in costs)]
            print(f"| {' | '.join(map(str, cells))} |")


def report_check(model, turns):
    """The check's verdicts, by which of Thinking and NoThinking was right: the paper's Table 7."""
    verdicts = replayed(model, turns, check)
    pairs = (replayed(model, turns, play, strategy) for strategy in ("think", "fast"))
    cells = Counter(
        (verdict, RIGHT[is_right(turn, thinking.reply), is_right(turn, other.reply)])
        for turn, verdict, thinking, other in zip(turns, verdicts, *pairs, strict=True)
        if verdict and thinking and other
    )
    print(f"\n| Verdict | {' | '.join(f'{who} right' for who in RIGHT.values())} |\n|---|--:|--:|--:|--:|")
    for verdict in ("agree", "disagree", "incomparable"):
        print(f"| `{verdict}` | {' | '.join(str(cells[verdict, who]) for who in RIGHT.values())} |")
