"""Guesses a sequence's next token from its turn's text, and from what the model tends to say."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from heapq import nlargest
from operator import itemgetter

from ft_graph.backends.embedded.cache import common_length

# Fitted on SmolLM3-3B's text, for the most tokens a second. Halving or doubling one costs about 1%.
VOTES = (0.0, 0.12, 0.3, 0.6, 0.9, 1.2, 1.5, 1.8, 2.1)  # of an occurrence, by how many tokens before it match
RECENT = 12  # occurrences that vote
AGEING = 0.85  # of an occurrence's vote, against the next more recent one's
FAITH_IN_TEXT, FAITH_IN_HABITS = 0.9, 0.6  # the rest is the chance of a token that neither foresees
KEPT = 8  # of a step's likeliest tokens
RARE = 2  # sightings up to which a token stands for those that have never been seen
UNSEEN = -1
LONGEST_MEMORY = 32  # sightings of a token that its followers are averaged over

Odds = dict[int, float]


class Habits:
    """For each token, what the model has lately put after it (token recycling).

    Every conversation shares this. So it knows single tokens alone, and never reads a prompt.
    """

    def __init__(self) -> None:
        self.followers: dict[int, Odds] = {}
        self.sightings = Counter[int]()

    def learn(self, token: int, odds: Odds) -> None:
        self._mix(token, odds, LONGEST_MEMORY)
        if self.sightings[token] <= RARE:
            self._mix(UNSEEN, odds, 8 * LONGEST_MEMORY)

    def after(self, token: int) -> Iterator[tuple[int, float]]:
        """Its followers and, while it is seldom seen, those of rare tokens: commas, "of" and the like."""
        yield from self.followers.get(token, {}).items()
        unknown = RARE / (self.sightings[token] + RARE)
        yield from ((each, unknown * chance) for each, chance in self.followers.get(UNSEEN, {}).items())

    def _mix(self, token: int, odds: Odds, memory: int) -> None:
        self.sightings[token] += 1
        share = 1 / min(self.sightings[token] + RARE, memory)  # the first few prove little
        mixed = {each: (1 - share) * chance for each, chance in self.followers.get(token, {}).items()}
        for each, chance in odds.items():
            mixed[each] = mixed.get(each, 0.0) + share * chance
        self.followers[token] = dict(nlargest(2 * KEPT, mixed.items(), key=itemgetter(1)))


class Passages:
    """The texts of one turn's requests, indexed by their tokens and pairs of tokens when first consulted."""

    def __init__(self) -> None:
        self.texts: list[list[int]] = []
        self.indexed: list[int] = []
        self.places: defaultdict[tuple[int, ...], list[tuple[list[int], int]]] = defaultdict(list)

    def add(self, text: list[int]) -> None:
        """Follows a list that may still grow. What it shares with an earlier one is counted once."""
        self.indexed.append(max([2, *(common_length(text, other) for other in self.texts)]))
        self.texts.append(text)

    def catch_up(self) -> None:
        for number, text in enumerate(self.texts):
            for place in range(self.indexed[number], len(text)):
                entry = text, place
                self.places[text[place - 1],].append(entry)
                self.places[text[place - 2], text[place - 1]].append(entry)
                self.indexed[number] = place + 1

    def odds(self, context: list[int], habits: Habits) -> Odds:
        """Each token's chance to follow, by a vote of the habits and of where the context occurred."""
        occurrences = self.places.get(tuple(context[-2:])) or self.places.get((context[-1],), [])
        votes, total, weight = defaultdict[int, float](float), 1.0, 1.0
        for text, place in reversed(occurrences[-RECENT:]):
            matched, most = 1, min(place, len(context), len(VOTES) - 1)
            while matched < most and text[place - matched - 1] == context[-matched - 1]:
                matched += 1
            votes[text[place]] += FAITH_IN_TEXT * weight * VOTES[matched]
            total += weight * VOTES[matched]
            weight *= AGEING
        for token, chance in habits.after(context[-1]):
            votes[token] += FAITH_IN_HABITS * chance
        return {token: vote / total for token, vote in votes.items()}
