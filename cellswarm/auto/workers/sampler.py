"""Generations of the correlated automata without a barrier."""

import math

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto import quadratic
from cellswarm.scores import VALUE
from cellswarm.search.archive import MARGINS, ranking
from cellswarm.search.context import Asking, SearchContext
from cellswarm.search.gaussian import Gaussian
from cellswarm.search.offer import Drawn, Offer
from cellswarm.search.sampler import Generation, drawn_inward
from cellswarm.search.state import Stateful

_PAIRS_AT_ONCE = 4
_NARROW, _SMOOTH = 0.02, 0.1  # a deviation, as a share of the box; a misfit
_POINTS_PER_TERM = 5  # in the model


class FlowingSampler(Stateful):
    """A generation is the next results to arrive, whenever their points were drawn.

    The first point drawn after each generation is the minimum of a quadratic model of the latest ones.
    """

    def __init__(self, context: SearchContext) -> None:
        self._context, genes = context, context.box.size
        self._model = quadratic.Quadratic(min(genes, quadratic.MOST_GENES))
        self._possible = genes <= quadratic.MOST_GENES and not context.box.unordered.any()
        self.forget()

    def forget(self) -> None:
        self._offer = Offer(self._draw, recalls=True)
        self._points, self._values = np.empty((0, self._context.box.size)), np.empty(0)
        self._misfit = 1.0
        """The deviation of the values from the model, as a share of their own."""
        self._unfitted = 0
        """How many results the model has not seen."""

    def generation(self, gaussian: Gaussian, cells: int) -> Asking[Generation]:
        context, genes, self._gaussian = self._context, self._context.box.size, gaussian
        arrivals = yield from context.collect(self._offer, cells)
        genomes, drawn, outcomes = zip(*arrivals, strict=True)
        changed = (context.box.genomes(np.array(drawn)) != genomes).any(axis=1, keepdims=True)
        points = np.where(changed, genomes / context.box.width, drawn)
        scores = np.array([outcome[:MARGINS] for outcome in outcomes])
        inside, order = context.box.clipped(points), ranking(scores)
        if self._possible and not context.constrained:
            self._remember(inside, scores[:, VALUE])
        # A point of an earlier distribution may lie far out in this one. Hansen (2011) shortens such steps.
        draws, longest = gaussian.draws(points), math.sqrt(genes) + 2 * genes / (genes + 2)
        draws *= np.minimum(1.0, longest / np.linalg.norm(draws, axis=1, keepdims=True))
        return Generation(draws[drawn_inward(order, points - inside)], inside[order[0]], scores[order])

    def foresees_no_gain(self, scores: Floats, *, futile: bool) -> bool:
        """The run has narrowed to a smooth basin. If that holds the best point, the model's descent is quicker."""
        context = self._context
        narrow = self._gaussian.deviations().max() < _NARROW
        others_follow = not (context.holds_best or context.noisy or len(context.box.discrete))
        return bool(narrow and self._misfit < _SMOOTH and others_follow)

    def _remember(self, points: Floats, values: Floats) -> None:
        valid, kept = values < np.inf, _POINTS_PER_TERM * self._model.terms
        self._points = np.concatenate([self._points, points[valid]])[-kept:]
        self._values = np.concatenate([self._values, values[valid]])[-kept:]
        self._unfitted += int(valid.sum())

    def _draw(self) -> Drawn:
        """In mirrored pairs, whose errors in the mean cancel."""
        context, genes = self._context, self._context.box.size
        draws = context.rng.standard_normal((_PAIRS_AT_ONCE, genes)).repeat(2, axis=0)
        draws[1::2] *= -1
        if len(self._values) > genes + 1 and self._unfitted > self._model.terms // 8:
            self._unfitted = 0
            modelled = self._gaussian.draws(self._points)
            if self._model.fit(modelled, self._values):
                if len(self._values) > 1.5 * self._model.terms:
                    self._misfit = float(np.std(self._values - self._model.predict(modelled)) / np.std(self._values))
                draws[0] = self._model.minimum(math.sqrt(genes) + 2)
        points = self._gaussian.points(draws)
        return list(zip(context.box.genomes(points), points, strict=True))
