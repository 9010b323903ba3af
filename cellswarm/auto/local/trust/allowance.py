"""Which jobs get descents on models, and for how many evaluations.

A step on models takes a hundred times the CPU of a finite difference. So they serve where the budget shows that
evaluations are dear, and under constraints, where they save the most.
"""

import math

from cellswarm.arrays import Arrays
from cellswarm.search.context import SearchContext
from cellswarm.search.state import Stateful

_MOST_GENES, _MOST_RESPONSES = 30, 100
_SMALL_BUDGET = 1000


class Allowance(Stateful):
    saved = ("spent", "withheld")

    def __init__(self, context: SearchContext) -> None:
        self._context, self.spent = context, 0
        self.withheld = False
        """For a run of format 1. It stored values without their points, which only its own opening asks for again."""

    def restore(self, arrays: Arrays) -> None:
        self.withheld = not arrays
        if arrays:
            super().restore(arrays)

    @property
    def suits(self) -> bool:
        """A repaired or projected point is not the one that was asked for, and workers have a descent of their own."""
        context, box = self._context, self._context.box
        if self.withheld or context.workers or context.noisy or context.calibration.present:
            return False
        small = 0 < len(box.reals) <= _MOST_GENES and context.archive.outcomes.shape[1] <= _MOST_RESPONSES
        return small and not (context.repairs or box.space.structured)

    @property
    def suits_the_opening(self) -> bool:
        return self.suits and not len(self._context.box.discrete)

    def for_one_descent(self) -> int:
        context, genes = self._context, len(self._context.box.reals)
        if not self.suits:
            return 0
        if context.constrained:
            each, in_all = 15 * genes + 30, 60 * genes + 400
        elif (context.stated_budget or math.inf) <= _SMALL_BUDGET:
            each, in_all = 40 * genes, 300  # later, finite differences and the samplers do as well
        else:
            return 0
        return max(min(each, in_all - self.spent), 0)
