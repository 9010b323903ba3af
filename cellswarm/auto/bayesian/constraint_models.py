"""For small budgets under constraints: a Gaussian process for the value, one for each constraint, and one for failures.

A point's promise is the improvement that is expected of it, times the chance that it is feasible.
"""

from collections import defaultdict
from functools import partial

import numpy as np
from scipy.special import log_ndtr

from cellswarm.arrays import Floats
from cellswarm.auto.bayesian.kriging import Kriging, distinct_rows, expected_improvement
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.archive import MARGINS
from cellswarm.search.context import SearchContext

_MOST_POINTS, _MOST_CONSTRAINTS = 80, 8
_CANDIDATES, _ROUNDS, _ELITE = 60, 8, 12
_FAILURES = -1  # beside the columns of an outcome


class _Model:
    """A Gaussian process for numbers of any mean and spread."""

    def __init__(self, context: SearchContext) -> None:
        self.kriging = Kriging(context.box.unordered, context.noisy)

    def fit(self, points: Floats, values: Floats) -> None:
        self._mean, self._spread = values.mean(), values.std() or 1.0
        self.kriging.fit(points, (values - self._mean) / self._spread)

    def below(self, level: float, points: Floats) -> tuple[Floats, Floats]:
        """By how many deviations the points are expected to lie below the level, and those deviations."""
        means, deviations = self.kriging.predict(points)
        deviations = np.maximum(deviations, 1e-9)
        return ((level - self._mean) / self._spread - means) / deviations, deviations


class ConstraintModels:
    def __init__(self, context: SearchContext) -> None:
        self._context = context
        self._models: dict[int, _Model] = defaultdict(partial(_Model, context))
        self._limits: list[_Model] = []
        self._best_height: float | None = None

    @property
    def of_value(self) -> Kriging:
        return self._models[VALUE].kriging

    def fit(self) -> bool:
        """To the evaluations nearest to the best point. Returns False if too few of them have a value."""
        points, outcomes = self._nearest()
        valid = outcomes[:, VALUE] < np.inf
        values = outcomes[valid, VALUE]
        if len(values) < 3 or values.min() == values.max():
            return False
        heights = values - values.min()
        heights = np.log1p(np.minimum(heights / np.quantile(heights[heights > 0], 0.25), 1e6))
        self._models[VALUE].fit(points[valid], heights)
        feasible = outcomes[valid, VIOLATION] == 0
        self._best_height = heights[feasible].min() if feasible.any() else None
        breaches = (outcomes[valid, MARGINS:] > 0).sum(axis=0)
        columns = MARGINS + np.argsort(-breaches, kind="stable")[: min(np.count_nonzero(breaches), _MOST_CONSTRAINTS)]
        self._limits = [self._models[column] for column in columns.tolist()]
        for model, column in zip(self._limits, columns, strict=True):
            model.fit(points[valid], _drawn_in(outcomes[valid, column]))
        if not valid.all():
            self._limits.append(self._models[_FAILURES])
            self._limits[-1].fit(points, np.where(valid, -1.0, 1.0))
        return True

    def _nearest(self) -> tuple[Floats, Floats]:
        """The distinct points that are nearest to the best one, and their outcomes."""
        context = self._context
        genomes, outcomes = context.evaluations()
        points = genomes / context.box.width
        order = np.square(points - context.best).sum(axis=1).argsort(kind="stable")
        kept = order[distinct_rows(points[order])[:_MOST_POINTS]]
        return points[kept], outcomes[kept]

    def candidates(self) -> tuple[Floats, Floats]:
        """New genomes, bred for their promise, and that promise as a share of the greatest."""
        context, box, rng = self._context, self._context.box, self._context.rng
        points = np.vstack([box.uniform(rng, _CANDIDATES), box.around(rng, context.best, 3 * _CANDIDATES, 0.003)])
        genomes, promise = np.empty((0, box.size)), np.empty(0)
        for _ in range(_ROUNDS):
            fresh = context.archive.unseen(box.genomes(points))
            genomes, promise = np.vstack([genomes, fresh]), np.append(promise, self._log_promise(fresh / box.width))
            if not len(genomes):
                return genomes, promise
            elite = genomes[np.argsort(-promise, kind="stable")[:_ELITE]] / box.width
            first, second = elite[rng.integers(len(elite), size=(2, _CANDIDATES))]
            bred = elite[0] + rng.normal(0, 0.7, (_CANDIDATES, 1)) * (first - context.best) + 0.5 * (first - second)
            points = np.vstack([bred, box.around(rng, elite[0], _CANDIDATES // 2, 0.003)])
        return genomes, np.exp(np.maximum(promise - promise.max(), -600))

    def _log_promise(self, points: Floats) -> Floats:
        promise = np.zeros(len(points))
        for model in self._limits:
            promise += log_ndtr(model.below(0.0, points)[0])
        if self._best_height is not None:
            expected = expected_improvement(*self._models[VALUE].below(self._best_height, points))
            promise += np.log(np.maximum(expected, 1e-300))
        return np.nan_to_num(promise, nan=-1e300)


def _drawn_in(margins: Floats) -> Floats:
    """Margins in their usual size, with those far from 0 drawn in. Their signs stay."""
    sizes = np.abs(margins[np.isfinite(margins) & (margins != 0)])
    return np.arcsinh((margins / (np.median(sizes) if len(sizes) else 1.0)).clip(-1e3, 1e3))
