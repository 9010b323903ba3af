"""Random numbers for every gene of every cell, at a fraction of the cost of making each.

In each generation, every block fills the same *table*: two rows of random numbers. A cell reads each row from a random
position on. So a cell's draws have exactly their distribution, and are independent of each other and of all other
generations' draws. Only the cells of one generation have numbers in common, mostly at different genes. Normals are
also mixed with random signs, as in Wallace's generator (1996), which leaves any two cells' draws uncorrelated.
"""

from typing import Any, NamedTuple

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array
from cellswarm.block import Block
from cellswarm.compiling import kernel

_FEWEST_POSITIONS, _MOST_POSITIONS = 256, 16_384
_READINGS = 32  # how often each number is read, in a table whose size is between those limits
_WEIGHTS = np.array([-np.sqrt(0.5), np.sqrt(0.5)], np.float32)  # looked up, since a branch would be mispredicted
# One random word gives a cell two positions of 24 bits, from its two ends, and two signs.
_POSITION_BITS, _POSITION_MASK, _TO_SECOND_POSITION = np.uint64(24), np.uint64(2**24 - 1), np.uint64(64 - 24)
_FIRST_SIGN, _SECOND_SIGN = np.uint64(30), np.uint64(31)


class Draws(NamedTuple):
    """A cell's part of the table: two numbers per gene, and the weights with which `normal_pair` mixes them."""

    first: Array
    second: Array
    first_weight: np.float32
    second_weight: np.float32


def empty_table(cells: int, genes: int) -> Array:
    """`cells` counts the cells of the whole run."""
    positions = min(max(cells * genes // _READINGS, _FEWEST_POSITIONS), _MOST_POSITIONS)
    return np.empty((2, genes + positions), np.float32)


@kernel(inline=True)
def draws_of(table: Array, block: Block, cell: int, key: np.uint64) -> Draws:
    """`key` is the one under which the table was filled."""
    word, positions = rng.bits(key, 1 + block.first + cell), np.uint64(table.shape[1] - block.trials.shape[1])
    first = ((word & _POSITION_MASK) * positions) >> _POSITION_BITS
    second = ((word >> _TO_SECOND_POSITION) * positions) >> _POSITION_BITS
    first_weight = _WEIGHTS[(word >> _FIRST_SIGN) & np.uint64(1)]
    second_weight = _WEIGHTS[(word >> _SECOND_SIGN) & np.uint64(1)]
    return Draws(table[0][first:], table[1][second:], first_weight, second_weight)


@kernel(inline=True)
def normal_pair(draws: Draws, j: Any) -> tuple[Any, Any]:
    """Two independent standard normals for gene j, from a table of normals."""
    a, b = draws.first[j] * draws.first_weight, draws.second[j] * draws.second_weight
    return a + b, a - b
