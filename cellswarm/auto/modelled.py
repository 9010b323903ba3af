"""The correlated automata as stages of `auto`: a quadratic model ranks their trials while it agrees with the truth."""

import math

import numpy as np

from cellswarm.arrays import Floats, Ints
from cellswarm.auto import quadratic
from cellswarm.scores import VALUE
from cellswarm.search.arena import Arena, Asking
from cellswarm.search.correlated import WIDE, Correlated
from cellswarm.search.gaussian import default_cells, lower_root

_AGREEMENT = 0.85  # Kendall's tau, above which fewer trials are evaluated
_COMPARED = 15
_FREE_FITS, _EVALUATIONS_PER_FIT = 400, 1000  # which keeps the model's cost small in a long run
_LEAST_SHARE = 0.1


class Modelled(Correlated):
    def __init__(self, arena: Arena) -> None:
        super().__init__(arena)
        genes = arena.box.size
        self._model = quadratic.Quadratic(min(genes, quadratic.MOST_GENES))
        self._possible = genes <= quadratic.MOST_GENES and not (arena.cells or arena.box.unordered.any())
        self.points, self.values = np.empty((0, genes)), np.empty(0)
        """The run's latest evaluations."""
        self.share = 1.0
        """Of a generation's trials, how many are evaluated."""
        self.fits, self._fitted = 0, False

    def _begin(self, cells: int, mean: Floats, spread: float, root: Floats | None = None) -> None:
        super()._begin(cells, mean, spread, root)
        self.points, self.values, self.share = self.points[:0], self.values[:0], 1.0

    def _draw(self) -> Floats:
        draws = super()._draw()
        self._fitted = self._fit()
        if self._fitted:
            draws[0] = self._model.minimum(math.sqrt(len(draws[0])) + 2)
        return draws

    def _fit(self) -> bool:
        arena = self._arena
        affordable = self.fits < _FREE_FITS + arena.spent // _EVALUATIONS_PER_FIT
        if not (self._possible and affordable and len(self.values) > arena.box.size + 1) or arena.constrained:
            return False
        self.fits += 1
        return self._model.fit(self.gaussian.draws(self.points), self.values)

    def _judge(self, points: Floats) -> Asking[tuple[Ints, Floats]]:
        if not self._fitted:
            order, scores = yield from super()._judge(points)
            self._remember(points[order], scores[:, VALUE])
            return order, scores
        predictions = self._model.predict(self.gaussian.draws(points))
        order = predictions.argsort()
        count = math.ceil(self.share * len(points))
        chosen = order[:count]
        among_chosen, scores = yield from super()._judge(points[chosen])
        order[:count] = chosen = chosen[among_chosen]
        self._remember(points[chosen], scores[:, VALUE])
        recent = min(max(_COMPARED, count), 3 * _COMPARED)
        tau = _kendall(self._model.predict(self.gaussian.draws(self.points[-recent:])), self.values[-recent:])
        agrees = tau >= _AGREEMENT and scores[-1, VALUE] < np.inf
        self.share = max(_LEAST_SHARE, 0.6 * self.share) if agrees else min(1.0, 1.5 * self.share)
        return order, scores

    def _over(self, scores: Floats) -> bool:
        """Also when the model is all but exact, and only leads back to the best point."""
        gap = scores[0, VALUE] - self._arena.best_score[VALUE]
        exact = self.futile and self._fitted and self.share < 0.5 and gap <= 1e-12 * np.ptp(self.values)
        return bool(exact) or super()._over(scores)

    def _remember(self, points: Floats, values: Floats) -> None:
        if self._possible:
            terms = self._model.terms
            valid, kept = values < np.inf, min(2 * max(terms, self.cells), 4 * terms)
            self.points = np.concatenate([self.points, points[valid][::-1]])[-kept:]
            self.values = np.concatenate([self.values, values[valid][::-1]])[-kept:]


class Widening(Modelled):
    """Runs with ever more cells, which see through ever larger ripples."""

    def _restart(self) -> None:
        arena, gaussian = self._arena, self.gaussian
        if not self.runs:
            against_noise = min(math.isqrt(max(arena.left, 0)), 12 * arena.box.size) if arena.noisy else 0
            self._begin(max(self._doubled(), against_noise), arena.best, WIDE)
            return
        mean = arena.box.clipped(gaussian.mean) if arena.noisy else arena.best
        self._begin(self._doubled(), mean, WIDE / (1 + self.runs % 2), _rounder(gaussian.root))


class Nearby(Modelled):
    """Runs with few cells, near the best point."""

    def continue_from_best(self, spread: float) -> None:
        self._begin(default_cells(self._arena.box.size), self._arena.best, spread)

    def _restart(self) -> None:
        arena = self._arena
        cells = int(default_cells(arena.box.size) * 3 ** arena.rng.random())
        self._begin(cells, arena.best, WIDE * 0.03 ** arena.rng.random())


def _rounder(root: Floats) -> Floats | None:
    """The last run's shape, made milder: much of it holds for the next run too."""
    if root.ndim == 1 or not np.isfinite(root).all():
        return None
    axes, lengths, _ = np.linalg.svd(root)
    return lower_root(axes * np.sqrt(np.maximum(lengths / lengths[0], 1e-2)))


def _kendall(first: Floats, second: Floats) -> float:
    concordance = np.sign(first[:, None] - first) * np.sign(second[:, None] - second)
    return float(concordance.sum() / max(1, np.count_nonzero(concordance)))
