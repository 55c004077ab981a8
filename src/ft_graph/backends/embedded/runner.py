"""Computes one step: a forward pass over the scheduled tokens, then samples for each row that is due any."""

import logging
import time
from itertools import accumulate

import torch
from torch import Tensor

from ft_graph.backends.embedded.arena import CpuArena
from ft_graph.backends.embedded.attention import Extent, Layout
from ft_graph.backends.embedded.fixed_step import BURST, CaptureError, FixedSteps
from ft_graph.backends.embedded.network import SCRATCH, Adapted, Network
from ft_graph.backends.embedded.sampler import Sampler, Settings
from ft_graph.backends.embedded.scheduler import Row
from ft_graph.backends.embedded.sequence import Sequence
from ft_graph.backends.embedded.shared_prefixes import WORTH_MERGING, SharedLayout, parts_of
from ft_graph.backends.embedded.speculation import Path, Speculator, Tree
from ft_graph.dialects.vocabulary import Vocabulary

ROOT: Tree = {(): 0}


class Runner:
    def __init__(self, network: Network, vocabulary: Vocabulary, *, speculation: bool) -> None:
        self.network, self.end_ids, self.device = network, vocabulary.end_ids, network.device
        self.sampler = Sampler(vocabulary.tokenizer.get_vocab_size(), self.end_ids, self.device)
        self.speculator = Speculator(self.sampler.vocabulary_size) if speculation else None
        self.fixed: FixedSteps | None = None

    def step(self, rows: list[Row]) -> None:
        decoding = [sequence for sequence, _ in rows if self.fixed and sequence.only_decodes]
        if others := [row for row in rows if row.sequence not in decoding]:
            self._ragged_step(others)
        if self.fixed and decoding:
            try:
                self._fixed_step(self.fixed, decoding)
            except CaptureError as error:  # nothing has been decoded, so the next step takes these rows
                logging.getLogger("ft_graph").warning("Decoding goes on with the eager step. %s", error)
                self.fixed = None

    def _fixed_step(self, fixed: FixedSteps, sequences: list[Sequence]) -> None:
        """One step with a chain of guesses for each sequence or, while guesses fail, a burst without any."""
        start, speculator = time.perf_counter(), self.speculator
        trees = speculator.plan(sequences, branching=False) if speculator else {}
        if not (speculator and speculator.is_promising(sequences)):
            bursts, _ = fixed.decode([(each, ()) for each in sequences], BURST)
            for sequence, burst in zip(sequences, bursts, strict=True):
                for token in burst:
                    self._advance(sequence, token)
            return
        rows = [(sequence, path) for sequence, tree in trees.items() for path in tree]
        sampled, logits = fixed.decode(rows, 1)
        speculator.learn([(path or each.tokens)[-1] for each, path in rows], logits, len(sequences))
        kept: dict[Sequence, Path] = dict.fromkeys(sequences, ())
        for (sequence, path), (token,) in zip(rows, sampled, strict=True):
            if path == kept[sequence]:
                kept[sequence] = (*path, token)
                self._advance(sequence, token)
        speculator.pace(len(sequences)).record(len(rows), time.perf_counter() - start)

    def _advance(self, sequence: Sequence, token: int) -> None:
        if not sequence.finish:
            sequence.span.tokens.append(sequence.tokens[-1])
            sequence.append(token, self.end_ids)

    def _ragged_step(self, rows: list[Row]) -> None:
        start, shared = time.perf_counter(), self._shared_layout(rows)
        decodes = all(row.sequence.pending == 1 and not row.sequence.is_scored for row in rows)
        speculator = self.speculator if decodes and not shared else None
        branching = self.device.type == "cpu"
        trees = speculator.plan([row.sequence for row in rows], branching=branching) if speculator else {}

        tokens, positions, sizes = list[int](), list[int](), list[int]()
        for sequence, length in rows:
            done, guesses = len(sequence.span.tokens), list(trees.get(sequence, ROOT))[1:]
            tokens += [*sequence.tokens[done : done + length], *(path[-1] for path in guesses)]
            positions += [*range(done, done + length), *(done + len(path) for path in guesses)]
            sizes.append(length + len(guesses))
        # oneDNN compiles and keeps a kernel for each count of tokens, so large counts are rounded up.
        padding = -len(tokens) % SCRATCH if len(tokens) > 4 * SCRATCH else 0
        padding = max(padding, self.network.least_rows - len(tokens))
        ids, places = torch.tensor([tokens + [0] * padding, positions + [0] * padding], device=self.device)
        layouts = [shared] * self.network.depth if shared else self._layouts(rows, trees, padding)
        states = self.network.states(ids, places, layouts, self._adapted(rows, sizes, tokens, padding))

        due, read = dict[Sequence, int](), list[int]()  # those that have read all their tokens; their states
        for (sequence, length), first in zip(rows, accumulate(sizes, initial=0), strict=False):
            sequence.span.tokens += tokens[first : first + length]
            if sequence.is_scored:
                self._score(sequence, states[first : first + length])
            elif not sequence.pending:
                due[sequence] = len(read)
                read += [first + length - 1 + row for row in trees.get(sequence, ROOT).values()]
        if due:
            padded = read + [0] * (self.network.least_rows - len(read))
            logits = self.network.head(states[torch.tensor(padded, device=self.device)])[: len(read)]
            if speculator:
                speculator.learn(tokens, logits, len(rows))
            self._follow(due, trees, logits)
        if speculator:
            speculator.pace(len(rows)).record(len(tokens), time.perf_counter() - start)

    def _shared_layout(self, rows: list[Row]) -> Layout | None:
        if self.device.type == "cpu" and all(length == 1 and not each.hidden for each, length in rows):
            spans = [row.sequence.span for row in rows]
            parts = parts_of(spans)
            if sum(part.length for part in parts) < WORTH_MERGING * sum(len(span.tokens) for span in spans):
                return SharedLayout(spans, parts)
        return None

    def _layouts(self, rows: list[Row], trees: dict[Sequence, Tree], padding: int) -> list[Layout]:
        """A layout for each layer. They differ only where `paper` hides its slots."""
        by_layer = list(zip(*(row.sequence.unseen(self.network.depth) for row in rows), strict=True))
        layouts: dict[tuple[int, ...], Layout] = {}
        for unseen in set(by_layer):
            extents = []
            for (sequence, length), hidden in zip(rows, unseen, strict=True):
                seen, tree = len(sequence.span.tokens) + length - hidden, trees.get(sequence, ROOT)
                extents += [
                    Extent(sequence.span.start, seen + len(path), length, detour(tree, path)) for path in tree
                ]
            extents += [Extent(self.network.capacity, padding, padding)] if padding else []
            layouts[unseen] = self.network.layout(extents)
        return [layouts[unseen] for unseen in by_layer]

    def _adapted(self, rows: list[Row], sizes: list[int], tokens: list[int], padding: int) -> list[Adapted]:
        adapted = []
        owners = [row.sequence.adapter for row, size in zip(rows, sizes, strict=True) for _ in range(size)]
        for adapter in {each for each in owners if each}:
            own, slot_ids = [each is adapter for each in owners], set(adapter.slot_ids)
            slots = [place for place, token in enumerate(tokens) if own[place] and token in slot_ids]
            mask = torch.tensor(own + [False] * padding, device=self.device)[:, None]
            adapted.append(Adapted(adapter, mask, torch.tensor(slots, device=self.device) if slots else None))
        return adapted

    def _follow(self, due: dict[Sequence, int], trees: dict[Sequence, Tree], logits: Tensor) -> None:
        """Samples down each tree while the sampled token was guessed, and keeps that path's cache."""
        paths: dict[Sequence, Path] = dict.fromkeys(due, ())
        arena = self.network.arena
        while paths:
            rows = [due[each] + trees.get(each, ROOT)[path] for each, path in paths.items()]
            self._sample(list(paths), logits if len(rows) == len(logits) else logits[rows])
            for sequence, path in list(paths.items()):
                tree, token = trees.get(sequence, ROOT), sequence.tokens[-1]
                if (*path, token) in tree and not sequence.finish:
                    paths[sequence] = (*path, token)
                    sequence.span.tokens.append(token)
                    continue
                del paths[sequence]
                if (shifts := detour(tree, path)) and isinstance(arena, CpuArena):
                    end = sequence.span.start + len(sequence.span.tokens)
                    arena.close_up([end - n for n in sequence.unseen(self.network.depth)], shifts)

    def _sample(self, sequences: list[Sequence], logits: Tensor) -> None:
        for row, sequence in enumerate(sequences):
            if sequence.wanted_logprobs:
                sequence.logprobs = self.sampler.likeliest(logits[row], sequence.wanted_logprobs)
            if sequence.grammar:
                forbidden = torch.from_numpy(sequence.grammar.forbidden(logits.shape[1]))
                logits[row].masked_fill_(forbidden.to(self.device), -torch.inf)
        settings = Settings.of(sequences, self.device)
        positions = torch.tensor([len(each.tokens) for each in sequences], device=self.device)
        sampled = self.sampler(logits, settings, positions, self.sampler.present(sequences))
        for sequence, token in zip(sequences, sampled.tolist(), strict=True):
            sequence.append(token, self.end_ids)

    def _score(self, sequence: Sequence, states: Tensor) -> None:
        sequence.states.append(states)
        if sequence.scorer and not sequence.pending:
            sequence.score = sequence.scorer.checkpoint.score(torch.cat(sequence.states)[None]).item()
            sequence.finish = "stop"


def detour(tree: Tree, path: Path) -> tuple[int, ...]:
    """How far past its place in the text each token of the path lies, from the first that does."""
    return tuple(shift for depth in range(1, len(path) + 1) if (shift := tree[path[:depth]] - depth))
