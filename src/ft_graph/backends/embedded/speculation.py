"""Fills a step's spare rows with guessed tokens, as many as are worth their cost.

A guess is kept only if it is the very token that is then sampled, so guessing changes no output.
"""

import math
from collections import defaultdict, deque
from dataclasses import dataclass
from heapq import heappop, heappush
from weakref import WeakKeyDictionary, WeakValueDictionary

from torch import Tensor

from ft_graph.backends.embedded.guesses import KEPT, VOTES, Habits, Odds, Passages
from ft_graph.backends.embedded.sequence import Sequence

MOST_ROWS = 32  # of a step with guesses
MOST_GUESSES = 15  # for one sequence
MOST_LEARNERS = 8  # sequences; a larger batch gains too little from habits to pay for learning them
KEPT_TURNS = 32  # whose text outlives their requests, for those that follow
LEAST_CHANCE = 0.03
FEW_ROWS = 0.5  # the elasticity of a step of one or two sequences on a CPU, until it has been measured
JUDGED = 32  # steps over which a sequence's guesses are judged

Path = tuple[int, ...]
Tree = dict[Path, int]
"""The row of each path of guessed tokens, parents first. The empty path is the last real token, in row 0."""


class Pace:
    """Learns what a further row costs on this device, from how consecutive steps differ.

    A step's time is taken to grow as (rows + OVERHEAD) ** elasticity.
    """

    OVERHEAD, MEMORY = 8, 0.995
    PRIOR = 0.5  # the variance that the first estimate counts for

    def __init__(self, elasticity: float = 1.0) -> None:
        self.prior = elasticity
        self.last: tuple[float, float] | None = None
        self.covariance = self.variance = 0.0

    def record(self, rows: int, seconds: float) -> None:
        size, time = math.log(rows + self.OVERHEAD), math.log(seconds)
        if self.last:
            grown = size - self.last[0]
            expected = self.elasticity * grown
            surprise = max(-0.2, min(time - self.last[1] - expected, 0.2))  # a stall says nothing of rows
            self.covariance = self.MEMORY * self.covariance + grown * (expected + surprise)
            self.variance = self.MEMORY * self.variance + grown * grown
        self.last = size, time

    @property
    def elasticity(self) -> float:
        return (self.covariance + self.PRIOR * self.prior) / (self.variance + self.PRIOR)

    def price(self, rows: int) -> float:
        """The share by which one more row lengthens a step."""
        return max(self.elasticity, 0.0) / (rows + self.OVERHEAD)


@dataclass
class Record:
    """How a sequence's likeliest guesses have lately fared, whether or not they were given a row."""

    passages: Passages
    hits: float = 0.3
    expected: float = 0.3
    """The share that were right, and the share that their chances promised."""
    open: tuple[int, int | None, float] | None = None
    """The position, token and chance of the guess that is yet to be judged."""

    def judge(self, tokens: list[int], odds: Odds) -> None:
        if self.open and self.open[0] < len(tokens):
            position, token, chance = self.open
            self.hits += ((tokens[position] == token) - self.hits) / JUDGED
            self.expected += (chance - self.expected) / JUDGED
        self.open = len(tokens), max(odds, key=odds.__getitem__, default=None), max(odds.values(), default=0)

    @property
    def trust(self) -> float:
        return (self.hits + 0.02) / (self.expected + 0.02)


class Speculator:
    def __init__(self, vocabulary_size: int) -> None:
        self.vocabulary_size, self.habits = vocabulary_size, Habits()
        self.paces = defaultdict[int, Pace](Pace, {scale: Pace(FEW_ROWS) for scale in range(2)})
        self.records: WeakKeyDictionary[Sequence, Record] = WeakKeyDictionary()
        self.turns: WeakValueDictionary[str, Passages] = WeakValueDictionary()
        self.recent: deque[Passages] = deque(maxlen=KEPT_TURNS)

    def pace(self, sequences: int) -> Pace:
        """Rows are cheap while reading the weights bounds a step, so each scale of batch has its own."""
        return self.paces[(sequences - 1).bit_length()]

    def join(self, sequence: Sequence) -> None:
        """Lets the sequence and the others of its turn guess from one another's text."""
        if (passages := self.turns.get(turn := sequence.request.turn)) is None:
            passages = Passages()
            if turn:
                self.turns[turn] = passages
                self.recent.append(passages)
        passages.add(sequence.tokens)
        self.records[sequence] = Record(passages)

    def plan(self, sequences: list[Sequence], *, branching: bool) -> dict[Sequence, Tree]:
        """Adds the likeliest guess to its sequence's tree for as long as that raises the tokens a second."""
        trees: dict[Sequence, Tree] = {each: {(): 0} for each in sequences}
        if len(sequences) >= MOST_ROWS:
            return trees
        offers: list[tuple[float, int, Path]] = []

        def offer(number: int, path: Path, chance: float) -> None:
            sequence = sequences[number]
            record = self.records[sequence]
            odds = record.passages.odds([*sequence.tokens[-len(VOTES) :], *path], self.habits)
            if not path:
                record.judge(sequence.tokens, odds)
            for token, share in odds.items():
                joint = chance * min(share * record.trust, 0.95)
                if joint > LEAST_CHANCE and token < self.vocabulary_size:  # slots are never sampled
                    heappush(offers, (-joint, number, (*path, token)))

        for number, sequence in enumerate(sequences):
            self.records[sequence].passages.catch_up()
            offer(number, (), 1.0)
        rows, tokens, pace = len(sequences), float(len(sequences)), self.pace(len(sequences))
        while offers and rows < MOST_ROWS and -offers[0][0] > tokens * pace.price(rows):
            chance, number, path = heappop(offers)
            tree = trees[sequences[number]]
            if len(tree) <= min(sequences[number].spare, MOST_GUESSES) and (
                branching or len(path) == len(tree)
            ):
                tree[path] = len(tree)
                rows, tokens = rows + 1, tokens - chance
                offer(number, path, -chance)
        return trees

    def is_promising(self, sequences: list[Sequence]) -> bool:
        """Whether their guesses are worth coming back for after every token."""
        return len(sequences) < MOST_ROWS // 2 and any(self.records[each].hits > 0.2 for each in sequences)

    def learn(self, tokens: list[int], logits: Tensor, sequences: int) -> None:
        """From every row of a step, since a wrong guess still shows what would have followed it."""
        if sequences <= MOST_LEARNERS:
            top, followers = logits[:, : self.vocabulary_size].topk(KEPT)
            chances = top.float().softmax(-1)
            for token, *odds in zip(tokens, followers.tolist(), chances.tolist(), strict=True):
                self.habits.learn(token, dict(zip(*odds, strict=True)))
