import random

import pytest
import torch

from ft_graph.backends.embedded.arena import CpuArena
from ft_graph.backends.embedded.attention import Extent
from ft_graph.backends.embedded.cache import Span
from ft_graph.backends.embedded.cpu_attention import CpuLayout, Store
from ft_graph.backends.embedded.shared_prefixes import SharedLayout, parts_of

ROOM = 2000


@pytest.fixture(autouse=True)
def _short_prefixes_are_shared(monkeypatch):
    monkeypatch.setattr("ft_graph.backends.embedded.shared_prefixes.WORTH_SHARING", 512)


def spans_of(*rows, adapters=None):
    return [
        Span(place * ROOM, ROOM, adapters and adapters[place], tokens) for place, tokens in enumerate(rows)
    ]


def test_a_system_prompt_and_each_turns_prompt_are_read_once():
    system, first, second = [1] * 300, [2] * 600, [3] * 700
    spans = spans_of(*([*system, *turn, lane] for turn in (first, second) for lane in (7, 8, 9)))
    reads = {tuple(part.rows): part.length for part in parts_of(spans)}
    assert reads == {(0, 1, 2, 3, 4, 5): 300, (0, 1, 2): 600, (3, 4, 5): 700} | {(n,): 2 for n in range(6)}


def test_nothing_is_shared_between_adapters_or_where_it_would_not_pay():
    apart = spans_of(*[[1] * 900] * 3, adapters=[None, None, object()])
    for spans in (apart, spans_of(*[[1] * 90] * 3)):
        assert sorted(part.rows for part in parts_of(spans)) == [[0], [1], [2]]


@pytest.mark.parametrize("seed", range(8))
def test_attending_in_parts_equals_attending_whole(seed):
    rng, rows = random.Random(seed), [[1] * 600] * 3
    for _ in range(rng.randrange(8)):  # equal rows, prefixes of others and strangers
        stem = rng.choice(rows)[: rng.choice([0, 100, 600, 900, 1200])]
        rows.append(stem + [rng.randrange(3)] * rng.choice([0, 1, 300, 600]))
    spans, torch_rng = spans_of(*rows), torch.Generator().manual_seed(seed)

    by_token = torch.randn(2, 3, ROOM, 2, 8, generator=torch_rng)
    (arena,) = CpuArena(1, (len(rows) * ROOM, 2, 8), torch.float32).layers
    for span in spans:
        positions = torch.arange(len(span.tokens))
        Store(span.start + positions)(*by_token[:, span.tokens, positions], *arena)
    q, k, v = (torch.randn(len(rows) + 3, heads, 8, generator=torch_rng) for heads in (6, 2, 2))

    whole = CpuLayout([Extent(span.start, len(span.tokens) + 1, 1) for span in spans])
    expected = whole.attend(q[:-3], k[:-3], v[:-3], *map(torch.clone, arena), 0.7)
    padded = SharedLayout(spans, parts_of(spans)).attend(q, k, v, *arena, 0.7)
    torch.testing.assert_close(padded, torch.cat([expected, torch.zeros(3, 6, 8)]))
