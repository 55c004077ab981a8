"""Decoding on a CPU, where reading the cache is most of a step: a prefix that rows share is read once.

A turn's branches share their prompt, and an agent's turns their system prompt. Each row attends to its
cache in parts, and the parts are weighed by their softmax denominators, which gives the same result.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from ft_graph.backends.embedded.cache import Span, common_length

WORTH_SHARING = 512  # tokens that must be spared to pay for one more call and the merge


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
        if (common - done) * (len(rows) - 1) >= WORTH_SHARING:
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
        self.parts, self.levels = parts, 1 + max(part.level for part in parts)
        self.write = torch.tensor([span.start + len(span.tokens) for span in spans])
        self.row, self.level = torch.tensor([(row, part.level) for part in parts for row in part.rows]).T

    def attend(self, q: Tensor, k: Tensor, v: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        rows, groups = len(self.write), k.shape[1]
        keys = keys.index_copy_(0, self.write, k[:rows]).transpose(0, 1)[None]
        values = values.index_copy_(0, self.write, v[:rows]).transpose(0, 1)[None]
        (_, heads, size), sharing = q.shape, q.shape[1] // groups

        # All the heads that read a part's key, of all its rows, act as the positions of one query.
        queries = q[self.row].view(-1, groups, sharing, size).transpose(0, 1).reshape(1, groups, -1, size)
        by_part = queries.split_with_sizes([len(part.rows) * sharing for part in self.parts], 2)
        results = [
            torch._scaled_dot_product_flash_attention_for_cpu(
                query, keys.narrow(2, start, length), values.narrow(2, start, length), scale=scale
            )
            for (start, length, *_), query in zip(self.parts, by_part, strict=True)
        ]
        outputs, log_sums = (
            torch.cat(each, 2).view(groups, len(self.row), sharing, -1).transpose(0, 1).flatten(1, 2)
            for each in zip(*results, strict=True)
        )  # [reads, heads, size] and [reads, heads, 1]

        table = log_sums.new_full((rows, self.levels, heads, 1), -torch.inf)
        weights = table.index_put_((self.row, self.level), log_sums).softmax(1)[self.row, self.level]
        return weights.new_zeros(q.shape).index_add_(0, self.row, outputs * weights).to(q.dtype)
