"""A descent that needs no finite differences: it follows a model of all the evaluations near the best point.

It keeps any number of workers busy. A few of its points are Newton steps of several lengths. The others lie around
the ends of those steps, so that the next model is ready there by the time that a step proves good.
"""

import math
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.local.local_model import LocalModel, Step
from cellswarm.auto.local.neighbours import Neighbours
from cellswarm.auto.local.ordered import OrderedGenes
from cellswarm.auto.local.section import is_lost_in_rounding
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.context import Asking, SearchContext, score_of
from cellswarm.search.offer import Drawn, Offer
from cellswarm.search.state import Stateful

_MOST_GENES, _MOST_POINTS = 40, 300
_POINTS_PER_TERM = 2.0  # in the model, for each coefficient of a quadratic
_FIRST_RADIUS = 0.3
_LENGTHS = (0.4, 1.0, 2.5)  # of the steps, in radii
_GROWTH, _SHRINKAGE = 3.0, 0.9  # the radius moves toward these multiples of a good step and of a bad one
_STEP_SHARE = 0.25  # of the points
_NEAREST, _FURTHEST = 0.3, 1.0  # from a step's end, in its lengths
_LEAST_SPREAD = 0.6  # of the model's scale, where a step is shorter than that
_METRIC_RATE = 2.0  # over as many results as a quadratic has coefficients
_FITS_PER_ROUND = 8  # while the open points come back
_BREADTH = 1.5  # open points, for each one in the model
_PATIENCE = 1.5  # results without a gain, for each point in the model
_JUMP = 0.3  # the radius after another stage has moved the best point, as a share of that move
_FIRST_TRUST, _TRUST_RATE = 0.6, 0.05
_RESOLUTION = 1e-13  # of values


class _Promise(NamedTuple):
    """What the model expected of a step."""

    model: LocalModel
    step: Step


class ModelDescent(Stateful):
    saved = ("root", "radius", "centre", "rested", "fruitless", "trust")

    def __init__(self, context: SearchContext) -> None:
        self._context, self._ordered = context, OrderedGenes(context.box, context.best)
        genes = len(self._ordered.genes) if len(self._ordered.genes) <= _MOST_GENES and not context.noisy else 0
        self._terms = (genes + 1) * (genes + 2) // 2
        self._modelled = min(max(int(_POINTS_PER_TERM * self._terms), 12), _MOST_POINTS)
        self.breadth = _BREADTH * self._modelled
        self.root, self.radius = np.eye(genes), _FIRST_RADIUS
        """The metric, whose determinant is 1, and how far in it the model is trusted."""
        self.centre = context.best
        self.rested = np.full(2, np.inf)
        """The best score, as it was when the descent last had no more to add to it."""
        self.fruitless = 0
        """The results since the last gain."""
        self.trust = _FIRST_TRUST
        """How often, of late, the model has foreseen a step's result. On a rugged function it seldom does."""
        self._neighbours, self._offer = Neighbours(context, self._ordered, 2 * self._modelled), Offer(self._draw)
        self._model: LocalModel | None = None
        self._steps: dict[float, Step] = {}
        self._steps_due = 0.0

    @property
    def wanted(self) -> bool:
        return len(self.root) > 0 and score_of(self._context.best_score) < score_of(self.rested)

    def step(self) -> Asking[bool]:
        """Fit the model, and wait for a few results. Returns whether the descent has come to rest."""
        context, offer, before = self._context, self._offer, self._context.best_score
        self._follow_best()
        model = self._fit()
        awaited = max(1, int(offer.open / _FITS_PER_ROUND), (self._modelled // 80) ** 2)  # a large model is costly
        if model:
            self._reshape(model.rounder_metric(min(1.0, _METRIC_RATE * awaited / self._terms)))
        arrivals = yield from context.collect(offer, awaited)
        for _, promise, outcome in arrivals:
            if promise:
                self._learn_from(promise, outcome)
        self.fruitless = 0 if _gained(before, context.best_score) else self.fruitless + len(arrivals)
        if arrivals and self.fruitless < _PATIENCE * self._modelled + 3 * offer.open and not self._converged():
            return False
        self.rested, self.fruitless = context.best_score if context.holds_best else before, 0
        return True

    def _follow_best(self) -> None:
        """If another stage has found a better point far away, trust the model about as far as that."""
        context = self._context
        move = (context.best - self.centre)[self._ordered.genes]
        jump = math.hypot(*np.linalg.solve(self.root, move))
        far = jump > 4 * self.radius and not context.holds_best
        if far or (context.best != self.centre)[self._ordered.others].any():
            if self.radius < 1e-3 * math.hypot(*move):  # the metric was learned on too fine a scale
                self.root, jump = np.eye(len(self.root)), math.hypot(*move)
            self.radius = min(max(_JUMP * jump, self.radius), _FIRST_RADIUS)
            self._neighbours.forget()
            self._model = None
        self.centre = self._ordered.centre = context.best

    def _fit(self) -> LocalModel | None:
        points, outcomes = self._neighbours.near(self.root, self.radius)
        previous, self._model, self._steps = self._model, None, {}
        if len(points) > len(self.root):
            self._model = LocalModel(points, outcomes, self._modelled, self.root, previous)
        return self._model

    def _reshape(self, factor: Floats) -> None:
        root = self.root @ factor
        if np.abs(root).max() < 1e7:
            self.root = root

    def _converged(self) -> bool:
        model = self._model
        if model is None:
            return False
        flat = model.variation <= _RESOLUTION * abs(model.value) and self._context.best_score[VIOLATION] == 0
        return flat or is_lost_in_rounding(np.abs(self.root).max(axis=1) * model.scale, model.origin)

    def _draw(self) -> Drawn:
        model, rng = self._model, self._context.rng
        if model is None:
            return [(self._genome_near(self.centre[self._ordered.genes], self.radius / 2), None)]
        drawn: Drawn = []
        length = _LENGTHS[rng.integers(len(_LENGTHS))]
        self._steps_due = min(self._steps_due + _STEP_SHARE, 2.0)
        if length not in self._steps:
            self._steps[length] = model.step(length * self.radius, self._ordered)
            if self._steps_due >= 1:
                self._steps_due -= 1
                drawn.append((self._ordered.genome(self._steps[length].end), _Promise(model, self._steps[length])))
        step = self._steps[length]
        spread = max(step.length, min(_LEAST_SPREAD * model.scale, self.radius))
        spread *= _NEAREST * (_FURTHEST / _NEAREST) ** rng.random()
        tries = 3 if len(self._ordered.stepped) == len(self.root) else 1  # rounded points are often old ones
        return drawn + [(self._genome_near(step.end, spread), None) for _ in range(tries)]

    def _genome_near(self, place: Floats, distance: float) -> Floats:
        ordered, rng = self._ordered, self._context.rng
        direction = rng.standard_normal(len(place))
        moved = place + self.root @ direction * (distance / math.sqrt(direction @ direction))
        # It is mirrored at the sides, since points that all lie on a side say nothing of the slope across it.
        moved = 2 * moved.clip(ordered.low, ordered.high) - moved
        return ordered.genome(moved + ordered.rounding(moved, self.root) if len(ordered.stepped) else moved)

    def _learn_from(self, promise: _Promise, outcome: Floats) -> None:
        """The radius moves toward a multiple of the step's own length, so that a late result does no harm."""
        length, expected, gain = promise.step.length, promise.step.gain, promise.model.gain(outcome)
        foreseen = abs(gain - expected) <= promise.model.variation
        self.trust += _TRUST_RATE * (float(foreseen) - self.trust)
        if gain > 0.4 * expected:
            self.radius = min(max(self.radius, math.sqrt(self.radius * _GROWTH * length)), 4.0)
        elif not gain > 0.1 * expected:
            self.radius = max(self.radius * math.sqrt(min(max(_SHRINKAGE * length / self.radius, 0.25), 1.0)), 1e-100)


def _gained(before: Floats, after: Floats) -> bool:
    return bool(after[VIOLATION] < before[VIOLATION] or before[VALUE] - after[VALUE] > _RESOLUTION * abs(before[VALUE]))
