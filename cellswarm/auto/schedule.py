"""A finite automaton that shares the budget among the stages."""

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.search.state import Stateful

_REWARD = 0.3
_FIXED = 0.5


class Schedule(Stateful):
    """Linear reward and inaction. The stages differ too much in cost to be drawn by chance: the one whose spending
    is furthest behind its probability goes next. Part of the first probabilities stays, so that no stage starves.
    """

    def __init__(self, shares: Floats) -> None:
        self._first = shares / shares.sum()
        self.probabilities = self._first.copy()
        self.debts = np.where(shares > 0, 0.0, np.inf)
        """Each stage's evaluations, divided by its probability at the time."""

    def choose(self) -> int:
        return int(self.debts.argmin())

    def charge(self, stage: int, evaluations: int) -> None:
        self.debts[stage] += evaluations / (_FIXED * self._first[stage] + (1 - _FIXED) * self.probabilities[stage])

    def reward(self, stage: int) -> None:
        self.probabilities *= 1 - _REWARD
        self.probabilities[stage] += _REWARD
