"""Decoding on a CPU, where reading the cache is most of a step: a prefix that rows share is read once.

A turn's lanes share their prompt, and an agent's turns their system prompt. Each row attends to its
cache in parts, and the parts are weighed by their softmax denominators, which gives the same result.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from ft_graph.backends.embedded.attention import Extent
from ft_graph.backends.embedded.cache import Span, common_length
from ft_graph.backends.embedded.cpu_attention import Lookups, Store, centred, multiply

WORTH_SHARING = 4000  # tokens that must be spared to pay for the merge; a shared read costs two plain ones
WORTH_MERGING = 2 / 3  # the most of a step's reading that may be left, since attending in parts is slower


class Part(NamedTuple):
    start: int
    length: int
    rows: list[int]
    level: int
    """How many parts its rows have before it."""


def parts_of(spans: list[Span]) -> list[Part]:
    """Cuts the spans, each with one new token after it, along the tree of their prefixes."""

    def cut(rows: list[int], done: int, level: int) -> Iterator[Part]:
        first, last = spans[rows[0]], spans[rows[-1]]  # sorted, so all share what these two do
        if len(rows) == 1:
            yield Part(first.start + done, len(first.tokens) + 1 - done, rows, level)
            return
        common = common_length(first.tokens, last.tokens)
        if (common - done) * (len(rows) - 2) >= WORTH_SHARING:
            yield Part(first.start + done, common - done, rows, level)
            done, level = common, level + 1
        for following, branch in groupby(rows, lambda row: spans[row].tokens[common : common + 1]):
            for each in [list(branch)] if following else [[row] for row in branch]:
                yield from cut(each, done, level)

    order = sorted(range(len(spans)), key=lambda row: (id(spans[row].adapter), spans[row].tokens))
    alike = groupby(order, lambda row: spans[row].adapter)
    return [part for _, rows in alike for part in cut(list(rows), 0, 0)]


class SharedLayout:
    """One new token a row. Any tokens past the rows are padding, and attend to nothing."""

    def __init__(self, spans: list[Span], parts: list[Part]) -> None:
        self.shared = [(torch.tensor(part.rows), part) for part in parts if len(part.rows) > 1]
        own = sorted((part for part in parts if len(part.rows) == 1), key=lambda part: part.rows)
        self.extents = [Extent(part.start, part.length, 1) for part in own]
        self.levels = 1 + max(part.level for part in parts)
        self.store = Store(torch.tensor([span.start + len(span.tokens) for span in spans]))
        reads = [*own, *(part for _, part in self.shared)]
        self.row, self.level = torch.tensor([(row, part.level) for part in reads for row in part.rows]).T
        self.lookups: Lookups | None = None

    def attend(self, q: Tensor, k: Tensor, v: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        rows, heads = len(self.extents), q.shape[1]
        self.store(k[:rows], v[:rows], keys, values)
        queries = centred(q[:rows], k[:rows], scale)
        self.lookups = self.lookups or Lookups(self.extents, queries, keys, values)
        own, own_scores = self.lookups(queries, keys, values)
        shared = [multiply(queries[readers], keys, values, *part[:2]) for readers, part in self.shared]
        outputs = torch.cat([own, *(output for output, _ in shared)])  # [reads, heads, size]
        scores = [*own_scores, *(each for _, each in shared)]
        log_sums = torch.cat([log_sum(each).reshape(-1, heads, 1) for each in scores])

        table = log_sums.new_full((rows, self.levels, heads, 1), -torch.inf)
        weights = table.index_put_((self.row, self.level), log_sums).softmax(1)[self.row, self.level]
        return weights.new_zeros(q.shape).index_add_(0, self.row, outputs * weights).to(q.dtype)


def log_sum(scores: Tensor) -> Tensor:
    """`logsumexp`, from the fused softmax, which is several times as fast."""
    return scores[..., 0] - scores.log_softmax(-1, dtype=torch.float32)[..., 0]
