"""The box cut along its real genes, and the slopes measured there."""

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.search.context import Asking, SearchContext

EPSILON = float(np.finfo(float).eps)


class Section:
    """The discrete genes stay as they are in `base`."""

    def __init__(self, context: SearchContext, base: Floats) -> None:
        self.context, self._base, self._reals = context, base, context.box.reals
        self.start, self.low, self.high = (whole[self._reals] for whole in (base, context.box.low, context.box.high))

    def whole(self, points: Floats) -> Floats:
        if len(self._reals) == len(self._base):
            return points
        whole = np.tile(self._base, (len(points), 1))
        whole[:, self._reals] = points
        return whole

    def evaluate(self, points: Floats) -> Asking[Floats]:
        return self.context.evaluate(self.whole(points))

    def clipped(self, points: Floats) -> Floats:
        return np.fmin(np.fmax(points, self.low), self.high)

    def axis_steps(self, point: Floats, relative: float = 3e-8, floor: float = 0.1) -> Floats:
        """A short step along each axis that stays in the box."""
        size = np.abs(point)
        steps = np.maximum(relative * np.clip(size, floor, 1.0), np.where(size > 1, np.sqrt(EPSILON * size), 0.0))
        return np.where(point + steps > self.high, -steps, steps)

    def slopes(self, point: Floats, outcome: Floats, steps: Floats) -> Asking[Floats]:
        """A row per axis: how each column of the outcome changes along it."""
        moved = point + steps
        outcomes = yield from self.context.evaluate_singly(self.whole(point[None])[0], self._reals, moved)
        return (outcomes - outcome) / (moved - point)[:, None]


def is_lost_in_rounding(step: Floats, point: Floats) -> bool:
    return not (np.abs(step) > 4 * EPSILON * np.abs(point) + 1e-25).any()
