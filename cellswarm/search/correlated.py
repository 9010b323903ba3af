"""Runs of the correlated automata, a generation at a time: when one is over, and how the next begins."""

from collections.abc import Callable
from statistics import median
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.archive import ranking
from cellswarm.search.context import Asking, SearchContext
from cellswarm.search.gaussian import Gaussian, default_cells
from cellswarm.search.sampler import Sampler
from cellswarm.search.state import Stateful

WIDE = 0.2  # a spread that covers the box
_NARROWEST_FIRST = 1e-3
_MOST_CELLS, _MOST_GENES = 4096, 2**20  # where doubling stops
_RESOLUTION = 4 * np.finfo(float).eps
_JITTER = 3.0  # typical errors of the value: trials that differ by less cannot be ranked
_RETRACED = 1e-8  # a run that has narrowed this far ends, unless it has beaten the runs before it
_HOPELESS = 20  # a run ends when it trails the best by this many times what still separates its own trials


class Beginning(NamedTuple):
    """How a run begins. `root` is the shape of its distribution; None is round."""

    cells: int
    mean: Floats
    spread: float
    root: Floats | None = None


def first_run(context: SearchContext, cells: int) -> Beginning:
    """A run from the best point. After known trials it is only as wide as the best evaluations lie apart."""
    few = 3 * default_cells(context.box.size)
    if context.known.count < 2 * few:
        return Beginning(cells, context.best, WIDE)
    genomes, outcomes = context.evaluations()
    leaders = genomes[ranking(outcomes)[:few]] / context.box.width
    mean = leaders.mean(axis=0) if context.noisy else context.best
    return Beginning(cells, mean, float(np.clip(np.sqrt(np.mean((leaders - mean) ** 2)), _NARROWEST_FIRST, WIDE)))


class Correlated(Stateful):
    """One run after another. `next_run` says how each begins, and `sampler` makes and ranks its generations."""

    saved = ("gaussian", "sampler", "cells", "runs", "running", "futile", "rival", "medians")
    stored_as = {"sampler": ""}

    def __init__(self, context: SearchContext, next_run: "Callable[[Correlated], Beginning]", sampler: Sampler) -> None:
        self.context, self._next_run, self.sampler = context, next_run, sampler
        self.gaussian = Gaussian(context.box.size)
        self.cells = self.runs = 0
        self.running = False
        self.futile = False
        """Whether the run has only found the best point again."""
        self.rival = context.best_score
        """The best score when the run began."""
        self.medians = np.empty((0, 2))
        """The median score of the run's latest generations."""

    def step(self) -> Asking[bool]:
        """One generation. Returns whether it ended the run."""
        context = self.context
        if not self.running:
            self.begin(self._next_run(self))
        draws, leader, scores = yield from self.sampler.generation(self.gaussian, self.cells)
        self.gaussian.learn(draws)
        retraced = context.is_at_best(leader) or scores[0].tolist() == context.best_score.tolist()
        self.futile = retraced and self._trails()
        self.running = not (self.sampler.foresees_no_gain(scores, futile=self.futile) or self._over(scores))
        return not self.running

    def begin(self, beginning: Beginning) -> None:
        self.gaussian.restart(beginning.mean, beginning.spread, beginning.root)
        self.cells, self.runs, self.running = self.context.in_whole_batches(beginning.cells), self.runs + 1, True
        self.rival, self.medians = self.context.best_score, self.medians[:0]
        self.sampler.forget()

    def more_cells(self) -> int:
        """Twice the cells, as far as such a run could end within the budget; more after a futile run."""
        genes = self.context.box.size
        affordable = self.context.left // (60 + 8 * genes)
        cells = min(4 * self.cells, max(self.cells, affordable)) if self.futile else min(2 * self.cells, affordable)
        return max(min(cells, _MOST_CELLS, _MOST_GENES // genes), default_cells(genes))

    def _trails(self) -> bool:
        """Whether the run is yet to beat those before it. Under noise, that says little."""
        context = self.context
        return not context.noisy and (self.rival.tolist() == context.best_score.tolist() or not context.holds_best)

    def _over(self, scores: Floats) -> bool:
        gaussian, genes = self.gaussian, self.context.box.size
        patience = 20 + 60 * genes // self.cells + 2 * genes
        self.medians = np.concatenate([self.medians[-2 * patience :], scores[len(scores) // 2, None]])
        if scores[0, VALUE] == np.inf:
            return gaussian.age > 2 and not np.isfinite(self.medians[-10:]).any()
        if gaussian.age % 4:
            return False
        deviations = gaussian.deviations()
        widest = deviations[deviations.argmax()]
        if not widest < 100 or (widest < _RETRACED and self._trails()):
            return True
        if np.count_nonzero(deviations < _RESOLUTION * (np.abs(gaussian.mean) + 1e-3)) == genes:
            return True
        column = VIOLATION if scores[0, VIOLATION] > 0 else VALUE
        medians = self.medians[:, column]
        recent = [*medians[-8:].tolist(), scores.item(0, column)]
        lowest = min(recent)
        spread = max(recent) - lowest
        jitters = column == VALUE and self.context.exactness.measured[:1].any() and not self.context.noisy
        if spread <= (_JITTER * self.context.exactness.of_value(lowest) if jitters else _RESOLUTION * abs(lowest)):
            return True
        if not self.context.noisy and lowest - self.context.best_score[column] > _HOPELESS * spread:
            return True
        if gaussian.age % 16 or len(medians) <= 2 * patience:
            return False
        return median(medians[-patience // 2 :].tolist()) >= median(medians[: patience // 2].tolist())
