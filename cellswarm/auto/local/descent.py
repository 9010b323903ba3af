"""What the local searches share: where one stands, and when it gives up."""

import math
from enum import Enum, auto

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.local.section import Section
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.arena import Asking

_HOPELESS = 10  # a descent ends when it trails the best by this many times its latest gains
_LATEST = 4


class End(Enum):
    CONVERGED = auto()
    STALLED = auto()
    """Short of a minimum, as on a ridge or at the edge of failures."""
    RUGGED = auto()
    """The slope said nothing about the land beyond."""
    HOPELESS = auto()


class Descent:
    """One local search, from the section's start. It is a single step of `auto`, so it has no state to save."""

    def __init__(self, section: Section) -> None:
        self.section, self.point = section, section.start
        self.values: list[float] = []
        self.stride = 0.0
        """The typical length of the latest steps."""

    def run(self) -> Asking[End]:
        outcome = (yield from self.section.evaluate(self.point[None]))[0]
        if outcome[VALUE] == np.inf:
            return End.HOPELESS
        self.values.append(float(outcome[VALUE]))
        return (yield from self._descend(outcome))

    def _descend(self, outcome: Floats) -> Asking[End]:
        raise NotImplementedError

    def _room(self) -> tuple[Floats, Floats]:
        """How far each gene may move down and up."""
        return self.section.low - self.point, self.section.high - self.point

    def _arrive(self, point: Floats, value: float) -> None:
        self.point, self.stride = point, 0.8 * self.stride + 0.2 * math.dist(point, self.point)
        self.values.append(value)

    def _hopeless(self, latest: int = _LATEST, factor: float = 1.0) -> bool:
        values, best = self.values, self.section.arena.best_score
        if len(values) <= latest or best[VIOLATION] > 0:
            return False
        return bool(values[-1] - best[VALUE] > factor * _HOPELESS * np.ptp(values[-1 - latest :]))
