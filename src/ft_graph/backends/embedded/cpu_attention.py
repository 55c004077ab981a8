"""Attention on a CPU, where PyTorch's own kernel reads the cache at a fifth of the memory's speed.

Two faster kernels take its place: look-ups for one token, and matrix products for several. Both sum in
float32 but round the scores, so a query's score for its own key is taken off inside the sum. That changes
no softmax, and keeps the scores small in models whose keys have a large bias.
"""

from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ft_graph.backends.embedded.arena import BLOCK, blocks_of, side_by_side
from ft_graph.backends.embedded.attention import Extent
from ft_graph.backends.embedded.products import multiplied_as

QUERIES = 64  # tokens of a prompt whose scores are held at once
WORTH_A_PRODUCT = 2000  # places that a sequence's guesses would look up again


def centred(q: Tensor, k: Tensor, scale: float) -> Tensor:
    """[tokens, groups, heads of a group, size + 1]: scaled queries, then minus their own keys' scores."""
    q = q.unflatten(1, (k.shape[1], -1)) * scale
    return torch.cat([q, (q * k[:, :, None]).sum(-1, keepdim=True).neg_()], -1)


class Lookups:
    """Attends from one token to each of many stretches of the cache, in two calls for them all.

    A score is a weighted sum of the keys' channels, and an output one of values. That is what
    `embedding_bag` computes, with a kernel that prefetches and needs no fixed shape.
    """

    def __init__(self, extents: list[Extent], q: Tensor, keys: Tensor, values: Tensor) -> None:
        groups, places, size = values.shape
        self.heads = groups * q.shape[2]
        group = np.arange(self.heads, dtype=np.int32)[:, None] // q.shape[2]
        channels = group[:, None] * size + np.arange(size + 1, dtype=np.int32)  # [heads, 1, size + 1]

        key_rows, value_rows, askers, self.windows, done = [], [], [], [], 0
        targets, sources = [], []
        for row, extent in enumerate(extents):
            (start, length, _, detour), read = extent, places_read(extent)
            blocks = np.r_[blocks_of(start, int(read[-1]) + 1 - start)].astype(np.int32)
            key_rows.append((channels + blocks[:, None] * groups * size).reshape(-1, size + 1))
            key_rows[-1][:, -1] = (len(keys) - 1) * groups * size  # the ones
            askers.append(np.arange(row * self.heads, (row + 1) * self.heads).repeat(len(blocks)))
            value_rows.append(group * places + read)
            width = len(blocks) * BLOCK
            self.windows.append(((self.heads, length), (width, 1), done + start % BLOCK))
            if detour:
                ends = done + start % BLOCK + length + width * np.arange(self.heads)[:, None]
                targets.append(ends + np.arange(-len(detour), 0))
                sources.append(targets[-1] + detour)
            done += self.heads * width
        self.key_rows, self.value_rows, self.askers = map(joined, (key_rows, value_rows, askers))
        self.moves = (joined(targets), joined(sources)) if targets else None
        self.key_bags = torch.arange(0, len(self.key_rows) + 1, size + 1, dtype=torch.int32)
        lengths = np.repeat([each.length for each in extents], self.heads)
        self.value_bags = torch.from_numpy(np.append(0, lengths).cumsum(dtype=np.int32))

    def __call__(self, q: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Outputs [tokens, heads, size] for centred queries, and each one's scores [heads, length]."""
        weights = q.flatten(0, 2).index_select(0, self.askers).view(-1)
        blocks = weighted_sums(keys, self.key_rows, self.key_bags, weights)
        if self.moves:  # a guess's scores are put in the text's order
            blocks.put_(self.moves[0], blocks.take(self.moves[1]))
        scores = [blocks.as_strided(*window) for window in self.windows]
        weights = torch.cat([each.softmax(-1).view(-1) for each in scores])
        outputs = weighted_sums(values, self.value_rows, self.value_bags, weights)
        return outputs.view(len(q), self.heads, -1), scores


def places_read(extent: Extent) -> NDArray[np.int32]:
    places = np.arange(extent.start, extent.start + extent.length, dtype=np.int32)
    places[extent.length - len(extent.detour) :] += np.array(extent.detour, np.int32)
    return places


def tree_mask(tree: list[Extent]) -> Tensor:
    """True where a token or one of its guesses does not see another of them."""
    mask, root = np.ones((len(tree), len(tree)), bool), tree[0]
    for row, extent in enumerate(tree):
        mask[row, places_read(extent)[root.length - 1 :] - root.places[0]] = False
    return torch.from_numpy(mask)


def joined(arrays: list[NDArray[Any]]) -> Tensor:
    return torch.from_numpy(np.concatenate(arrays, axis=None))


def weighted_sums(table: Tensor, rows: Tensor, bags: Tensor, weights: Tensor) -> Tensor:
    return torch.embedding_bag(table.flatten(0, -2), rows, bags, False, 0, False, weights, True)[0]


def multiply(
    q: Tensor, keys: Tensor, values: Tensor, start: int, length: int, mask: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Outputs [tokens, heads, size] and scores [tokens, groups, heads of a group, length] of one stretch.

    `mask` is [tokens, n], and true where a token does not see one of the last n keys.
    """
    tokens, groups, sharing, _ = q.shape
    wide = multiplied_as(q.dtype)
    q = q.transpose(0, 1).flatten(1, 2).to(wide)  # the heads that share a key act as one query's positions
    scores = torch.baddbmm(q[..., -1:], q[..., :-1], side_by_side(keys, start, length).to(wide))
    scores = scores.narrow(2, start % BLOCK, length)
    by_token = scores.view(groups, tokens, sharing, -1).transpose(0, 1)
    if mask is not None:
        by_token[..., -mask.shape[1] :].masked_fill_(mask[:, None, None], -torch.inf)
    outputs = torch.bmm(scores.softmax(-1), values.narrow(1, start, length).to(wide)).to(values.dtype)
    return outputs.view(groups, tokens, sharing, -1).transpose(0, 1).flatten(1, 2), by_token


class Store:
    """Writes a step's keys and values to their places."""

    def __init__(self, places: Tensor) -> None:
        self.places, self.blocks, self.columns = places, places // BLOCK, places % BLOCK

    def __call__(self, k: Tensor, v: Tensor, keys: Tensor, values: Tensor) -> None:
        keys[self.blocks, :, :, self.columns] = k
        values.index_copy_(1, self.places, v.transpose(0, 1))


class CpuLayout:
    """Rows of any lengths, prompts and decoding mixed, with no padding."""

    def __init__(self, extents: list[Extent]) -> None:
        places, singles = list[int](), list[int]()
        self.extents: list[Extent] = []  # those that are looked up
        self.chunks: list[tuple[slice, int, int, Tensor]] = []  # tokens, their stretch and their mask
        for tree in (list(each) for _, each in groupby(extents, attrgetter("start"))):
            first, (start, length, new, _), guesses = len(places), tree[0], len(tree) - 1
            places += [place for each in tree for place in each.places]
            if guesses > 1 and guesses * length >= WORTH_A_PRODUCT:
                self.chunks.append((slice(first, len(places)), start, length + guesses, tree_mask(tree)))
            elif new == 1:
                self.extents += tree
                singles += range(first, len(places))
            else:
                for done in range(0, new, QUERIES):
                    count = min(QUERIES, new - done)
                    tokens, later = (
                        slice(first + done, first + done + count),
                        torch.ones(count, count).triu(1),
                    )
                    self.chunks.append((tokens, start, length - new + done + count, later > 0))
        self.store, self.singles = Store(torch.tensor(places)), torch.tensor(singles)
        self.lookups: Lookups | None = None

    def attend(self, q: Tensor, k: Tensor, v: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        self.store(k, v, keys, values)
        queries = centred(q, k, scale)
        if self.extents and not self.lookups:
            self.lookups = Lookups(self.extents, queries, keys, values)
        if self.lookups and not self.chunks:
            return self.lookups(queries, keys, values)[0]
        outputs = q.new_empty(q.shape)
        if self.lookups:
            outputs[self.singles] = self.lookups(queries[self.singles], keys, values)[0]
        for tokens, start, length, mask in self.chunks:
            outputs[tokens] = multiply(queries[tokens], keys, values, start, length, mask)[0]
        return outputs
