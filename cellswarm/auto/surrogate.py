"""A quadratic model ranks the trials of the correlated automata, for as long as it agrees with the true values."""

import math

import numpy as np

from cellswarm.arrays import Floats, Ints
from cellswarm.auto import quadratic
from cellswarm.compiling import kernel
from cellswarm.scores import VALUE
from cellswarm.search.context import Asking, SearchContext
from cellswarm.search.gaussian import Gaussian
from cellswarm.search.sampler import Generation, drawn_inward, measure
from cellswarm.search.state import Stateful

_AGREEMENT = 0.85  # Kendall's tau, above which fewer trials are evaluated
_COMPARED = 15
_FREE_FITS, _EVALUATIONS_PER_FIT = 400, 1000  # which keeps the model's cost small in a long run
_LEAST_SHARE = 0.1


class Surrogate(Stateful):
    """A `Sampler` that evaluates only the trials that the model ranks best, and the model's minimum among them."""

    saved = ("points", "values", "share", "fits")

    def __init__(self, context: SearchContext) -> None:
        self._context, genes = context, context.box.size
        self._model = quadratic.Quadratic(min(genes, quadratic.MOST_GENES))
        self._possible = genes <= quadratic.MOST_GENES and not context.box.unordered.any()
        self.points, self.values = np.empty((0, genes)), np.empty(0)
        """The run's latest evaluations."""
        self.share = 1.0
        """Of a generation's trials, how many are evaluated."""
        self.fits, self._fitted = 0, False

    def generation(self, gaussian: Gaussian, cells: int) -> Asking[Generation]:
        context, genes = self._context, self._context.box.size
        draws = context.rng.standard_normal((cells, genes))
        self._fitted = self._fit(gaussian)
        if self._fitted:
            draws[0] = self._model.minimum(math.sqrt(genes) + 2)
        points = gaussian.points(draws)
        inside = context.box.clipped(points)
        excess = points - inside
        if self._fitted:
            likeliest = self._model.predict(gaussian.draws(inside) if np.count_nonzero(excess) else draws).argsort()
            order, scores = yield from self._measure_likeliest(gaussian, inside, likeliest)
        else:
            order, scores = yield from measure(context, inside)
            self._remember(inside, order, scores[:, VALUE])
        return Generation(draws.take(drawn_inward(order, excess), axis=0), inside[order[0]], scores)

    def forget(self) -> None:
        self.points, self.values, self.share = self.points[:0], self.values[:0], 1.0

    def foresees_no_gain(self, scores: Floats, *, futile: bool) -> bool:
        """The model is all but exact, and its minimum is no lower than the best point."""
        gap = scores[0, VALUE] - self._context.best_score[VALUE]
        return bool(futile and self._fitted and self.share < 0.5 and gap <= 1e-12 * np.ptp(self.values))

    def _fit(self, gaussian: Gaussian) -> bool:
        context = self._context
        affordable = self.fits < _FREE_FITS + context.spent // _EVALUATIONS_PER_FIT
        if not (self._possible and affordable and len(self.values) > context.box.size + 1) or context.constrained:
            return False
        self.fits += 1
        return self._model.fit(gaussian.draws(self.points), self.values)

    def _measure_likeliest(self, gaussian: Gaussian, points: Floats, order: Ints) -> Asking[tuple[Ints, Floats]]:
        """`order` is the model's. The points that are measured change places in it."""
        count = math.ceil(self.share * len(points))
        chosen = order[:count]
        among_chosen, scores = yield from measure(self._context, points.take(chosen, axis=0))
        order[:count] = chosen[among_chosen]
        self._remember(points, order, scores[:, VALUE])
        recent = min(max(_COMPARED, count), 3 * _COMPARED)
        tau = _kendall(self._model.predict(gaussian.draws(self.points[-recent:])), self.values[-recent:])
        agrees = tau >= _AGREEMENT and scores[-1, VALUE] < np.inf
        self.share = max(_LEAST_SHARE, 0.6 * self.share) if agrees else min(1.0, 1.5 * self.share)
        return order, scores

    def _remember(self, points: Floats, order: Ints, values: Floats) -> None:
        """`values` are those of the first points in the order. They end with the failures. The best stays longest."""
        if self._possible:
            terms = self._model.terms
            valid, kept = values.searchsorted(np.inf), min(2 * max(terms, len(points)), 4 * terms)
            self.points = np.concatenate([self.points, points.take(order[:valid][::-1], axis=0)])[-kept:]
            self.values = np.concatenate([self.values, values[:valid][::-1]])[-kept:]


@kernel
def _kendall(first: Floats, second: Floats) -> float:
    """Kendall's tau, over the pairs that tie in neither."""
    concordant = discordant = 0
    for one in range(len(first)):
        for other in range(len(first)):
            if first[one] < first[other]:
                concordant += second[one] < second[other]
                discordant += second[one] > second[other]
    return (concordant - discordant) / (concordant + discordant) if concordant + discordant else 0.0
