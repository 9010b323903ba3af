"""Runs of the correlated automata, a generation at a time: when one is over, and how the next begins."""

import numpy as np

from cellswarm.arrays import Floats, Ints
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.arena import Arena, Asking, ranking
from cellswarm.search.gaussian import Gaussian, default_cells
from cellswarm.search.state import Stateful

WIDE = 0.2  # a spread that covers the box
_MOST_CELLS, _MOST_GENES = 4096, 2**20  # where doubling stops
_RESOLUTION = 4 * np.finfo(float).eps
_RETRACED = 1e-8  # a run that has narrowed this far ends, unless it has beaten the runs before it
_HOPELESS = 100  # a run ends when it trails the best by this many times what still separates its own trials


class Correlated(Stateful):
    """Each run starts anywhere in the box, with twice the cells of the last."""

    def __init__(self, arena: Arena) -> None:
        self._arena, genes = arena, arena.box.size
        self.gaussian = Gaussian(genes)
        self.cells = self.runs = 0
        self.running = False
        self.futile = False
        """Whether the run has only found again what was known."""
        self.rival = arena.best_score
        """The best score when the run began."""
        self.medians = np.empty((0, 2))
        """The median score of the run's latest generations."""

    def step(self) -> Asking[bool]:
        """One generation. Returns whether it ended the run."""
        arena, gaussian = self._arena, self.gaussian
        if not self.running:
            self._restart()
        draws = self._draw()
        points = gaussian.points(draws)
        inside = arena.box.clipped(points)
        order, scores = yield from self._judge(inside)
        gaussian.learn(draws[_drawn_inward(order, points - inside)])
        retraced = arena.is_at_best(inside[order[0]]) or scores[0].tolist() == arena.best_score.tolist()
        self.futile = retraced and self._trails()
        self.running = not self._over(scores)
        return not self.running

    def _restart(self) -> None:
        arena = self._arena
        self._begin(self._doubled(), arena.box.uniform(arena.rng, 1)[0] if self.runs else arena.best, WIDE)

    def _begin(self, cells: int, mean: Floats, spread: float, root: Floats | None = None) -> None:
        self.gaussian.restart(mean, spread, root)
        self.cells, self.runs, self.running = self._arena.in_whole_batches(cells), self.runs + 1, True
        self.rival, self.medians = self._arena.best_score, self.medians[:0]

    def _doubled(self) -> int:
        """Twice the cells, as far as such a run could end within the budget; more after a futile run."""
        arena, genes = self._arena, self._arena.box.size
        affordable = arena.left // (60 + 8 * genes)
        cells = min(4 * self.cells, max(self.cells, affordable)) if self.futile else min(2 * self.cells, affordable)
        return max(min(cells, _MOST_CELLS, _MOST_GENES // genes), default_cells(genes))

    def _draw(self) -> Floats:
        return self._arena.rng.standard_normal((self.cells, self._arena.box.size))

    def _judge(self, points: Floats) -> Asking[tuple[Ints, Floats]]:
        """The points' order, best first, and the scores that were measured, best first."""
        outcomes = yield from self._arena.evaluate(points)
        order = ranking(outcomes)
        return order, outcomes[order, :2]

    def _trails(self) -> bool:
        """Whether the run is yet to beat those before it. Under noise, that says little."""
        return not self._arena.noisy and self.rival.tolist() == self._arena.best_score.tolist()

    def _over(self, scores: Floats) -> bool:
        gaussian, genes = self.gaussian, self._arena.box.size
        patience = 20 + 60 * genes // self.cells + 2 * genes
        self.medians = np.concatenate([self.medians[-2 * patience :], scores[len(scores) // 2, None]])
        if scores[0, VALUE] == np.inf:
            return gaussian.age > 2 and not np.isfinite(self.medians[-10:]).any()
        if gaussian.age % 4:
            return False
        deviations = gaussian.deviations()
        if not deviations.max() < 100 or (deviations < _RESOLUTION * (np.abs(gaussian.mean) + 1e-3)).all():
            return True
        if deviations.max() < _RETRACED and self._trails():
            return True
        column = VIOLATION if scores[0, VIOLATION] > 0 else VALUE
        medians = self.medians[:, column]
        recent = np.append(medians[-8:], scores[0, column])
        lowest, spread = recent.min(), np.ptp(recent)
        if spread <= _RESOLUTION * abs(lowest):
            return True
        if not self._arena.noisy and lowest - self._arena.best_score[column] > _HOPELESS * spread:
            return True
        if gaussian.age % 16 or len(medians) <= 2 * patience:
            return False
        return bool(np.median(medians[-patience // 2 :]) >= np.median(medians[: patience // 2]))


def _drawn_inward(order: Ints, excess: Floats) -> Ints:
    """A trial outside the box is evaluated on its side, and set back in the order by how far out it was."""
    if not excess.any():
        return order
    distances = (excess * excess).sum(axis=1)[order]
    setback = np.searchsorted(np.sort(distances), distances) - np.count_nonzero(distances == 0) + 1
    return order[np.argsort(np.arange(len(order)) + 0.6 * setback * (distances > 0), kind="stable")]
