"""What the local searches share: where one stands, and when it gives up."""

import math
from enum import Enum, auto

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.local.section import Section
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.context import Asking, score_of


class End(Enum):
    CONVERGED = auto()
    STALLED = auto()
    """It stopped short of a minimum, as on a ridge or at the edge of failures."""
    RUGGED = auto()
    """The function is so rugged that its slope did not predict the values along the first steps."""
    HOPELESS = auto()
    UNFINISHED = auto()
    """It has spent the evaluations that it was given."""


class Descent:
    """One local search, from the section's start. It is a single step of `auto`, so it has no state to save."""

    def __init__(self, section: Section) -> None:
        self.section, self.point = section, section.start
        self._rival = score_of(section.context.best_score)
        self.values: list[float] = []
        self.outcome = np.full(2, np.inf)
        """At its point."""
        self.stride = 0.0
        """The typical length of the latest steps."""

    def run(self) -> Asking[End]:
        self.outcome = outcome = (yield from self.section.evaluate(self.point[None]))[0]
        if outcome[VALUE] == np.inf:
            return End.HOPELESS
        self.values.append(float(outcome[VALUE]))
        return (yield from self._descend(outcome))

    def again(self) -> Asking[End]:
        """Go on from where it ended, without what it had learned."""
        self.values = self.values[-1:]
        return self._descend(self.outcome)

    def leads(self) -> bool:
        """Whether the best point has improved since it began, and not by another stage."""
        return score_of(self.section.context.best_score) < self._rival and self.section.context.holds_best

    def retraced(self) -> bool:
        """Whether it has come to the best point, or to one just as good."""
        context = self.section.context
        return self.values[-1:] == [context.best_score[VALUE]] or context.is_at_best(
            self.section.whole(self.point[None])
        )

    def _descend(self, outcome: Floats) -> Asking[End]:
        raise NotImplementedError

    def _room(self) -> tuple[Floats, Floats]:
        """How far each gene may move down and up."""
        return self.section.low - self.point, self.section.high - self.point

    def _arrive(self, point: Floats, value: float) -> None:
        self.point, self.stride = point, 0.8 * self.stride + 0.2 * math.dist(point.tolist(), self.point.tolist())
        self.values.append(value)

    def _hopeless(self, latest: int = 4, factor: float = 10.0) -> bool:
        """Whether it is back at the best point, or trails it by `factor` times the gain of its latest steps."""
        context, values = self.section.context, self.values
        gap = values[-1] - context.best_score[VALUE]
        if len(values) <= latest or context.best_score[VIOLATION] > 0 or gap <= 0 or self.leads():
            return False
        recent = values[-1 - latest :]
        return gap > factor * (max(recent) - min(recent)) or self.retraced()
