"""Random numbers for every gene of every cell, at a fraction of the cost of making each.

A *deck* is two rows of numbers, made afresh in each generation, and alike in every block. A cell *cuts* it: it reads
each row from a random place on. So a cell's draws have exactly their law, and are independent of each other and of all
other generations'. Only the cells of one generation have numbers in common, mostly at different genes. Normals are
also mixed, with random signs, as in Wallace's generator (1996), which leaves any two cells' draws uncorrelated.
"""

from typing import Any, NamedTuple

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array
from cellswarm.block import Block
from cellswarm.compiling import kernel

_LEAST_CUTS, _MOST_CUTS = 256, 16_384
_READINGS = 32  # of each number, between those limits
_HALF_ROOT = np.float32(np.sqrt(0.5))


class Cut(NamedTuple):
    first: Array
    second: Array
    cosine: np.float32
    sine: np.float32


def deck_for(cells: int, genes: int) -> Array:
    """`cells` are those of the whole run."""
    return np.empty((2, genes + min(max(cells * genes // _READINGS, _LEAST_CUTS), _MOST_CUTS)), np.float32)


@kernel(inline=True)
def cut_of(deck: Array, block: Block, cell: int, key: np.uint64) -> Cut:
    """`key` is the one under which the deck was filled."""
    word, cuts = rng.bits(key, 1 + block.first + cell), np.uint64(deck.shape[1] - block.trials.shape[1])
    first = (word & np.uint64(0xFFFFFF)) * cuts >> np.uint64(24)
    second = (word >> np.uint64(40)) * cuts >> np.uint64(24)
    cosine = _HALF_ROOT if word & np.uint64(1 << 30) else -_HALF_ROOT
    return Cut(deck[0][first:], deck[1][second:], cosine, _HALF_ROOT if word & np.uint64(1 << 31) else -_HALF_ROOT)


@kernel(inline=True)
def normal_pair(cut: Cut, j: Any) -> tuple[Any, Any]:
    a, b = cut.first[j] * cut.cosine, cut.second[j] * cut.sine
    return a + b, a - b
