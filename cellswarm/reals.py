"""What the methods share that search real genes by averaging them."""

from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.coding import Coding, real_coding
from cellswarm.compiling import kernel
from cellswarm.errors import BadInput
from cellswarm.problem import Problem
from cellswarm.space import CHOICE, Space

_TILE_GENES = 400  # so that a tile's arrays stay in the first-level cache


def ordered_coding(problem: Problem) -> Coding:
    """One float per gene. Raises BadInput where a point between two others has no meaning."""
    space = problem.space
    if space.all_bits:
        raise BadInput("it searches numbers, and these variables are all bits; use 'auto', 'la-pso' or 'cla-ec'")
    for slot in space.free[np.flatnonzero((space.kinds == CHOICE) & (space.levels > 2))]:
        raise BadInput(f"it averages values, and the choices of {space.name_of(slot)!r} have no order; use 'auto'")
    return real_coding(space, problem.starts)


class Tile(NamedTuple):
    """A few cells' rows taken as one long row, so that loops vectorise however few genes a cell has."""

    cells: int
    low: Floats  # the box, once for each cell
    high: Floats


def tile_for(space: Space, cells: int) -> Tile:
    cells = min(cells, -(-_TILE_GENES // space.genes))
    return Tile(cells, np.tile(space.low, cells), np.tile(space.high, cells))


@kernel(inline=True)
def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
