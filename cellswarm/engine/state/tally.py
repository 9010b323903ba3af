"""The account of a run: its counts, its best point, its history and its failures."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.compiling import kernel
from cellswarm.engine.state.growth import Growth
from cellswarm.record.front import Front
from cellswarm.scores import CAUSES, CELL, COUNT, FAILURES, VALUE, VIOLATION, better

HISTORY_ROWS = 2000
_ROWS_PER_E_FOLD = 80  # the history keeps the last improvement in each 1.25% of the evaluations so far
SAMPLES_PER_CAUSE = 5
NO_TRIAL = -1


class Best(NamedTuple):
    point: Array
    margins: Floats = np.empty(0)
    outputs: dict[str, Any] = {}
    trial: int = NO_TRIAL
    residuals: Floats = np.empty(0)
    values: tuple[float, ...] = ()


class Evaluated(Protocol):
    """Evaluations to be counted: a batch, a single trial, or a window of the fused loop."""

    @property
    def summaries(self) -> Floats:
        """A row per generation, as `scores.judge` writes it."""

    def best(self) -> Best: ...

    def feasible(self) -> Front | None:
        """With several objectives: the feasible trials, if they were kept."""

    def failed(self) -> Iterable[tuple[str, Array, str]]:
        """The cause, point and message of the failures, or at least of the first of each cause, in their order."""


@kernel
def _absorb(
    summaries: Floats, nit: int, nfev: int, best: Floats, history: Floats, failures: Ints
) -> tuple[int, bool, bool]:
    """Return the new nfev, whether the best has improved, and whether anything failed."""
    improved = failed = False
    for step, summary in enumerate(summaries):
        if better(summaries, step, best, 0):
            improved = True
            best[0, VIOLATION], best[0, VALUE] = summary[VIOLATION], summary[VALUE]
            evaluation = nfev + summary[CELL] + 1
            row = history[min(int(_ROWS_PER_E_FOLD * np.log(evaluation)), HISTORY_ROWS - 1)]
            row[0], row[1], row[2], row[3] = evaluation, nit + step + 1, summary[VIOLATION], summary[VALUE]
        nfev += int(summary[COUNT])
        for cause in range(len(failures)):
            failures[cause] += int(summary[FAILURES + cause])
            failed |= summary[FAILURES + cause] > 0
    return nfev, improved, failed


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
    outputs: dict[str, Any] = field(default_factory=dict)
    trial: int = NO_TRIAL
    """The best point's id, if it is a trial of this run."""
    residuals: Floats = field(default_factory=lambda: np.empty(0))
    """The best point's, if the objective returned any."""
    observations: int = 0
    """The most residuals that it has returned. A value with fewer is a failure."""
    labels: list[str] = field(default_factory=list)
    labelled: bool = False
    """Whether the objective has given a value. Until then `labels` are those that the known trials suggest."""
    history: Floats = field(default_factory=lambda: np.zeros((HISTORY_ROWS, 4)))
    """nfev, nit, violation and value; a row of zeros where nothing improved."""
    failures: Ints = field(default_factory=lambda: np.zeros(len(CAUSES), np.int64))
    samples: list[dict[str, Any]] = field(default_factory=list)
    """The first failures: cause, point (a list) and message."""
    busy_seconds: float = 0.0
    """Spent in evaluations by workers."""
    worker_seconds: float = 0.0
    """For which workers were there, summed over all of them."""
    values: list[float] = field(default_factory=list)
    """The best point's, with several objectives, in the user's signs."""
    growth: Growth | None = None
    """The front, with several objectives. The best point is then that of the first."""

    @property
    def found(self) -> bool:
        return bool(self.score[0, VALUE] < np.inf)

    def add(self, evaluated: Evaluated, *, generations: bool = True) -> bool:
        """Count them, and return whether they improved the best. Without `generations`, `nit` stays as it is."""
        summaries = evaluated.summaries
        self.nfev, improved, failed = _absorb(summaries, self.nit, self.nfev, self.score, self.history, self.failures)
        if generations:
            self.nit += len(summaries)
        if self.growth and (feasible := evaluated.feasible()) is not None:
            self.growth = self.growth.after(feasible, self.nfev, self.nit)
        if improved:
            self.set_best(evaluated.best())
        if failed:
            for cause, point, message in evaluated.failed():
                self._keep_sample(cause, point, message)
        return bool(improved)

    def set_best(self, best: Best) -> None:
        self.point, self.margins = best.point.astype(float), best.margins.copy()
        self.outputs, self.trial, self.residuals = best.outputs, best.trial, best.residuals
        self.values = list(best.values)

    def _keep_sample(self, cause: str, point: Array, message: str) -> None:
        """Without a message, a second sample would tell nothing new."""
        if sum(sample["cause"] == cause for sample in self.samples) < (SAMPLES_PER_CAUSE if message else 1):
            self.samples.append({"cause": cause, "point": point.tolist(), "message": message})
