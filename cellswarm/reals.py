"""What the methods share that search real genes by averaging them."""

from cellswarm.coding import Coding, real_coding
from cellswarm.compiling import kernel
from cellswarm.method import Supports
from cellswarm.problem import Problem

ORDERED = Supports(many_choices=False, all_bits=False)
"""The problems in which a point between two others has a meaning."""


def ordered_coding(problem: Problem) -> Coding:
    """One float per gene. Raises BadInput for a problem that is not ORDERED, whatever the method has declared."""
    ORDERED.check(problem)
    return real_coding(problem.space, problem.starts)


@kernel(inline=True)
def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
