"""The account of a run: its counts, its best point, its history and its failures."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cellswarm.arrays import Floats, Ints
from cellswarm.compiling import kernel
from cellswarm.scores import CAUSES, CELL, COUNT, FAILURES, VALUE, VIOLATION, better

HISTORY_ROWS = 2000
_ROWS_PER_E_FOLD = 80  # the history keeps the last improvement in each 1.25% of the evaluations so far
SAMPLES_PER_CAUSE = 5


@kernel
def _absorb(summaries: Floats, nit: int, nfev: int, best: Floats, history: Floats, failures: Ints) -> tuple[int, int]:
    """Return the new nfev, and the last generation that improved the best, or -1."""
    improved = -1
    for step, summary in enumerate(summaries):
        if better(summaries, step, best, 0):
            improved = step
            best[0, VIOLATION], best[0, VALUE] = summary[VIOLATION], summary[VALUE]
            evaluation = nfev + summary[CELL] + 1
            row = history[min(int(_ROWS_PER_E_FOLD * np.log(evaluation)), HISTORY_ROWS - 1)]
            row[0], row[1], row[2], row[3] = evaluation, nit + step + 1, summary[VIOLATION], summary[VALUE]
        nfev += int(summary[COUNT])
        for cause in range(len(failures)):
            failures[cause] += int(summary[FAILURES + cause])
    return nfev, improved


@dataclass
class Tally:
    point: Floats
    """The best point."""
    nit: int = 0
    nfev: int = 0
    seconds: float = 0.0
    score: Floats = field(default_factory=lambda: np.full((1, 2), np.inf))
    margins: Floats = field(default_factory=lambda: np.empty(0))
    """The best point's margins from the objective itself, under `labels`."""
    labels: list[str] = field(default_factory=list)
    history: Floats = field(default_factory=lambda: np.zeros((HISTORY_ROWS, 4)))
    """nfev, nit, violation and value; a row of zeros where nothing improved."""
    failures: Ints = field(default_factory=lambda: np.zeros(len(CAUSES), np.int64))
    samples: list[dict[str, Any]] = field(default_factory=list)
    """The first failures: cause, point (a list) and message."""

    @property
    def found(self) -> bool:
        return bool(self.score[0, VALUE] < np.inf)

    def absorb(self, summaries: Floats) -> bool:
        """Count generations. If they improved the best, return True: the caller then sets `point`."""
        self.nfev, improved = _absorb(summaries, self.nit, self.nfev, self.score, self.history, self.failures)
        self.nit += len(summaries)
        return bool(improved >= 0)

    def keep_sample(self, cause: str, point: Floats, message: str) -> None:
        """Without a message, a second sample would tell nothing new."""
        if sum(sample["cause"] == cause for sample in self.samples) < (SAMPLES_PER_CAUSE if message else 1):
            self.samples.append({"cause": cause, "point": point.tolist(), "message": message})
