"""Computes one step: a forward pass over the scheduled tokens, then a sample for each row that is due one."""

from itertools import accumulate

import torch

from ft_graph.backends.embedded.attention import Extent, RaggedLayout
from ft_graph.backends.embedded.network import Network
from ft_graph.backends.embedded.sampler import Sampler, Settings
from ft_graph.backends.embedded.scheduler import Row


class Runner:
    def __init__(self, network: Network, end_ids: frozenset[int]) -> None:
        self.network, self.end_ids, self.device = network, end_ids, network.device
        self.sampler = Sampler(end_ids, self.device)

    def step(self, rows: list[Row]) -> None:
        tokens, positions, extents = [], list[int](), []
        for sequence, length in rows:
            done = len(sequence.span.tokens)
            tokens += sequence.tokens[done : done + length]
            positions += range(done, done + length)
            extents.append(Extent(sequence.span.start, done + length, length))
        inputs = torch.tensor([tokens, positions], device=self.device)
        states = self.network.states(inputs[0], inputs[1], RaggedLayout(extents, self.device))

        due = {}  # each sequence that has read all its tokens, and the place of its last
        for (sequence, length), end in zip(rows, accumulate(row.length for row in rows), strict=True):
            sequence.span.tokens += tokens[end - length : end]
            if not sequence.pending:
                due[sequence] = end - 1
        if not due:
            return

        last = torch.tensor(list(due.values()), device=self.device)
        logits = self.network.head(states[last])
        for row, sequence in enumerate(due):
            if sequence.grammar:
                forbidden = torch.from_numpy(sequence.grammar.forbidden(logits.shape[1]))
                logits[row].masked_fill_(forbidden.to(self.device), -torch.inf)
        sampled = self.sampler(logits, Settings.of(list(due), self.device), inputs[1][last] + 1)
        for sequence, token in zip(due, sampled.tolist(), strict=True):
            sequence.append(token, self.end_ids)
