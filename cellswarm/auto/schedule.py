"""A finite automaton that shares the budget among the stages."""

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.search.state import Stateful

_REWARD = 0.3
_FIXED = 0.5  # of the first probabilities, so that no stage starves
_MOST_DOUBT, _RELIEF = 30, 4


class Schedule(Stateful):
    """Linear reward and inaction.

    Spells differ too much in cost to be drawn by chance: the stage whose spending is furthest behind goes next.
    """

    saved = ("probabilities", "debts", "doubts")

    def __init__(self, shares: Floats) -> None:
        self._first = shares / shares.sum()
        self.probabilities = self._first.copy()
        self.debts = np.array([1 / share if share else np.inf for share in self._first])
        """Each stage's evaluations, divided by its share at the time."""
        self.doubts = np.ones(len(shares))
        """A stage's share is divided by this, which grows with each futile spell, and falls with any other."""

    def choose(self) -> int:
        return int(self.debts.argmin())

    def share(self, stage: int) -> float:
        return float(_FIXED * self._first[stage] + (1 - _FIXED) * self.probabilities[stage]) / self.doubts[stage]

    def charge(self, stage: int, evaluations: float) -> None:
        self.debts[stage] += evaluations / self.share(stage)

    def order(self) -> list[int]:
        """The stages that have a share, the one that is furthest behind first."""
        return [stage for stage in self.debts.argsort(kind="stable").tolist() if self._first[stage]]

    def serve(self, stage: int, cost: float, credit: int) -> None:
        """Charge for one evaluation. Stages that were passed over save up no more than the credit."""
        np.maximum(self.debts, self.debts[stage] - credit, out=self.debts)
        self.charge(stage, cost)

    def reward(self, stage: int, among: int | None = None) -> None:
        """At the cost of the others, or only of those with a number below `among`."""
        whole = 1.0 if among is None else self._first[:among].sum()
        self.probabilities[:among] *= 1 - _REWARD
        self.probabilities[stage] += _REWARD * whole
        self.doubts[stage] = 1

    def note(self, stage: int, *, futile: bool) -> None:
        self.doubts[stage] = (
            min(1.5 * self.doubts[stage], _MOST_DOUBT) if futile else max(self.doubts[stage] / _RELIEF, 1)
        )
