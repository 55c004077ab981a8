import random

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from ft_graph.backends.embedded.arena import CpuArena
from ft_graph.backends.embedded.attention import Extent
from ft_graph.backends.embedded.cpu_attention import CpuLayout, Store
from ft_graph.backends.embedded.runner import detour

GROUPS, HEADS, SIZE, ROOM = 2, 6, 32, 500


def arena_of(dtype):
    """Places that nothing has written hold NaN, as fresh memory may."""
    arena = CpuArena(1, (8 * ROOM, GROUPS, SIZE), dtype)
    keys, values = arena.layers[0]
    keys[:-1], values[:] = torch.nan, torch.nan
    return arena


def exactly(q, k, v):
    mask = torch.ones(len(q), len(k)).tril(len(k) - len(q)) > 0
    q, k, v = (each.double().transpose(0, 1) for each in (q, k, v))
    return scaled_dot_product_attention(q, k, v, mask, scale=0.25, enable_gqa=True).transpose(0, 1)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("dtype", "bias", "tolerance"),
    [(torch.float32, 0, 1e-5), (torch.bfloat16, 0, 0.01), (torch.bfloat16, 128, 0.02)],
)
def test_rows_of_any_shape_attend_exactly_wherever_they_have_been_moved(dtype, bias, tolerance, seed):
    """With a bias, scores near 500 would be rounded to the nearest 2 if they were not centred."""
    rng, arena = random.Random(seed), arena_of(dtype)
    torch.manual_seed(seed)
    extents, rows, expected = [], [], []
    for row in range(6):
        new = rng.choice([1, 1, 2, 9, 150])
        start, length = row * ROOM + rng.randrange(50), new + rng.choice([1, 127, 128, 250])
        q, (k, v) = torch.randn(new, HEADS, SIZE).to(dtype), torch.randn(2, length, GROUPS, SIZE).to(dtype)
        q[..., 0], k[..., 0] = 16, bias
        first = rng.choice([start + 7, 7 * ROOM])
        Store(torch.arange(first, first + length - new))(k[:-new], v[:-new], *arena.layers[0])
        arena.copy(first, start, length - new)
        extents.append(Extent(start, length, new))
        rows.append((q, k[-new:], v[-new:]))
        expected.append(exactly(q, k, v))
    outputs = CpuLayout(extents).attend(*map(torch.cat, zip(*rows, strict=True)), *arena.layers[0], 0.25)
    assert (outputs - torch.cat(expected)).norm() < tolerance * torch.cat(expected).norm()


@pytest.mark.parametrize(("length", "looked_up"), [(40, True), (900, False)])
def test_a_guess_sees_its_ancestors_and_no_other_guess(length, looked_up):
    tree = {path: row for row, path in enumerate([(), (1,), (2,), (1, 3), (2, 4), (2, 4, 5)])}
    torch.manual_seed(0)
    arena, q = arena_of(torch.float32), torch.randn(len(tree), HEADS, SIZE)
    k, v = torch.randn(2, length + len(tree), GROUPS, SIZE)
    Store(torch.arange(9, 9 + length))(k[:length], v[:length], *arena.layers[0])
    layout = CpuLayout([Extent(9, length + 1 + len(path), 1, detour(tree, path)) for path in tree])
    outputs = layout.attend(q, k[length:], v[length:], *arena.layers[0], 0.25)
    assert bool(layout.lookups) == looked_up
    for path, row in tree.items():
        seen = [*range(length), *(length + tree[path[:depth]] for depth in range(len(path) + 1))]
        assert torch.allclose(outputs[row].double(), exactly(q[row, None], k[seen], v[seen])[0], atol=1e-5)
