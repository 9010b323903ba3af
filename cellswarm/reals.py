"""What the methods share that search real genes by averaging them."""

import numpy as np

from cellswarm.coding import Coding, real_coding
from cellswarm.compiling import kernel
from cellswarm.errors import BadInput
from cellswarm.problem import Problem
from cellswarm.space import CHOICE


def ordered_coding(problem: Problem) -> Coding:
    """One float per gene. Raises BadInput where a point between two others has no meaning."""
    space = problem.space
    if space.all_bits:
        raise BadInput("it searches numbers, and these variables are all bits; use 'auto', 'la-pso' or 'cla-ec'")
    for slot in space.free[np.flatnonzero((space.kinds == CHOICE) & (space.levels > 2))]:
        raise BadInput(f"it averages values, and the choices of {space.name_of(slot)!r} have no order; use 'auto'")
    return real_coding(space, problem.starts)


@kernel(inline=True)
def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
