"""The descent itself: its steps, its radius and its metric."""

import math

import numpy as np
from scipy.linalg import lapack

from cellswarm.arrays import Floats, Ints
from cellswarm.auto.local.curvature import bounded_newton_step
from cellswarm.auto.local.descent import Descent, End
from cellswarm.auto.local.metric import damping, rounder_metric
from cellswarm.auto.local.section import Section
from cellswarm.auto.local.trust.merit import Merit, Plan
from cellswarm.auto.local.trust.models import Models
from cellswarm.auto.local.trust.neighbourhood import Neighbourhood
from cellswarm.auto.local.trust.subproblem import Subproblem
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.context import Asking, score_of

_PROBE, _NARROW, _LEAST_RADIUS, _INSIDE = 0.3, 1e-3, 1e-9, 1e-11  # of the box
_POINTS_PER_TERM, _FEWEST_POINTS, _MOST_POINTS = 1.7, 16, 80
_METRIC_RATE, _LONGEST_AXIS = 1.8, 1e5
_SETTLED = 1e-11  # of the value: a smaller gain is left to finite differences
_FINEST, _COARSEST = 1e-14, 1e-4  # relative errors
_PATIENCE = 6  # evaluations without a gain, and one more per gene
_HOPELESS = 100.0  # expected gains by which the descent may trail the best point
_CREEPING = 1e-3  # of the penalty: a step that gains less will not reach the feasible region
_CUT_SHORT = 2 / 3  # of a move
_SHY = 0.7  # of the way to a side

# Shares of a step's expected gain.
_GOOD, _POOR, _DOUBTFUL = 0.75, 0.1, 0.9
# Factors on the radius.
_GROWTH, _SHRINKAGE, _EASING, _SLOW_SHRINKAGE, _RETREAT = 2.1, 0.75, 0.58, 0.95, 0.25
# Lengths, in radii.
_SHORT_STEP, _NO_STEP, _LOOK, _TWIN, _HAIR, _SPARSE = 0.3, 1e-3, 0.4, 1e-4, 1e-7, 8.0


class TrustRegion(Descent):
    """It stops once it has made that many evaluations.

    After the probes, each is a step to the best point of the models within the radius, or a *look* along the direction
    in which their slope is least known.
    """

    def __init__(self, section: Section, reach: float, evaluations: int) -> None:
        super().__init__(section)
        genes = len(self.point)
        self._radius, self._root = reach * math.sqrt(genes) / 2, np.eye(genes)
        """How far the models are trusted, in a metric whose root has the determinant 1."""
        self._ends_at, self._terms = section.context.spent + evaluations, (genes + 1) * (genes + 2) // 2
        self._has_failed = self._refining = False

    def _descend(self, outcome: Floats) -> Asking[End]:
        near = self._near = Neighbourhood(self.section, outcome)
        if len(near.points) < 2 * len(self.point) + 2:
            yield from self._probe(near.unprobed_genes())
        self._models, self._merit = Models(near.dependence()), Merit(near.half_bands())
        self._precision = self._relative_error()
        disappointed, looked, fruitless = False, False, 0
        while self.section.context.spent < self._ends_at:
            if fruitless > _PATIENCE + len(self.point) or self._radius < _LEAST_RADIUS or not self._fit():
                return End.STALLED
            plan = self._plan()
            length, least_gain = math.hypot(*plan.step), self._least_gain()
            idle = length < _NO_STEP or not plan.gain > least_gain
            timid = length < _SHORT_STEP and not (looked or self._merit.multipliers.any())
            looked = False
            if disappointed or idle or timid:
                direction, doubt = self._models.least_known(self._merit.weights(self._responses))
                if not max(doubt, plan.gain) > least_gain:
                    if self._refines():
                        continue
                    return End.STALLED if self.outcome[VIOLATION] > 0 else End.CONVERGED
                looked = doubt > _DOUBTFUL * plan.gain
            gain = yield from self._try(self._either_way(_LOOK * direction) if looked else plan.step)
            fruitless = 0 if gain > least_gain else fruitless + 1
            disappointed = not (looked or gain > _POOR * plan.gain)
            if not (looked or disappointed) and self._is_futile(plan):
                return End.HOPELESS
            if not looked:
                self._adapt_radius(gain / plan.gain if plan.gain > 0 else 0.0, length)
            elif idle:
                self._radius *= _RETREAT
            self._adapt_metric()
        return End.UNFINISHED

    def _probe(self, genes: Ints) -> Asking[None]:
        """A long move along each of these axes in turn, to the side with more room, from the best point so far."""
        section = self.section
        for gene in genes.tolist():
            point = self.point.copy()
            point[gene] += math.copysign(_PROBE, section.low[gene] + 0.5 - point[gene])
            outcome = (yield from section.evaluate(point[None]))[0]
            if self._near.add(point, outcome) is not None and score_of(outcome) < score_of(self.outcome):
                self._arrive(point, outcome[VALUE])
                self.outcome = outcome

    def _fit(self) -> bool:
        """Returns whether there are usable models."""
        near, models = self._near, self._models
        self._whitening: Floats = np.linalg.inv(self._root).astype(float)
        count = min(max(int(_POINTS_PER_TERM * self._terms), _FEWEST_POINTS), _MOST_POINTS)
        rows, scale = near.nearest(self.point, self._whitening, count, _TWIN * self._radius)
        if not len(rows):
            return False
        if models.exact and not self._refining:
            self._radius = self._whole_box()
        self._responses, self._to_move = self.outcome[near.columns], self._root * self._radius
        self._sparseness = scale / self._radius
        moves, changes = near.points[rows] - self.point, near.responses[rows] - self._responses
        errors = self._precision * np.abs(near.responses[rows]).max(axis=0)
        models.fit(moves, changes, errors, self._whitening / scale, self._to_move)
        if not (np.isfinite(models.hessians).all() and np.isfinite(models.gradients).all()):
            return False
        lagrangian = np.einsum("r,rij->ij", np.append(1.0, self._merit.multipliers), models.hessians)
        curvatures, self._axes, _ = lapack.dsyev(lagrangian)
        self._slope = math.hypot(*models.gradients[0])
        # Along a flat or concave axis, a Newton step must be long but finite.
        least = 1e-12 * np.abs(curvatures).max() + 1e-9 * self._slope + 1e-200
        self._curvatures = np.maximum(curvatures, 0.0) + least
        return True

    def _plan(self) -> Plan:
        """Without constraints it is a Newton step, damped until it is about as long as the radius."""
        models, responses = self._models, self._responses
        if len(responses) > 1:
            problem = Subproblem(models, responses[1:], self._to_move, *self._room())
            return self._merit.plan(models, responses, problem, _INSIDE / self._radius + 1e-9)
        gradient, to_step = models.gradients[0], self._whitening / self._radius
        added = 0.0 if models.exact else damping(gradient @ self._axes, self._curvatures, 1.0)
        root = self._to_move @ (self._axes / np.sqrt(self._curvatures + added))
        step = to_step @ bounded_newton_step(root, gradient @ to_step, *self._room())
        return Plan(step, -float(models.quadratic_changes(step)[0]))

    def _relative_error(self) -> float:
        """The most by which a response may be off. The margins are taken to be as exact as the value."""
        value = float(np.abs(self._near.responses[:, 0]).max())
        typical = self.section.context.exactness.of_value(value) / (value or 1.0)
        return min(max(10 * typical, _FINEST), _COARSEST)

    def _least_gain(self) -> float:
        value = float(self.outcome[VALUE])
        return max(_SETTLED * abs(value), self.section.context.exactness.of_value(value))

    def _refines(self) -> bool:
        """A wide radius keeps the steps well inside the constraints, so the best point gets a step at a narrow one."""
        if self._refining or not (self._merit.multipliers.any() and self.leads()):
            return False
        self._refining, self._radius = True, min(self._radius, _NARROW)
        return True

    def _room(self) -> tuple[Floats, Floats]:
        """Many functions fail on a side of the box, so after a failure the steps stop short of the sides."""
        lower, upper = super()._room()
        return (_SHY * lower, _SHY * upper) if self._has_failed else (lower, upper)

    def _either_way(self, step: Floats) -> Floats:
        """The step or its opposite: the one that leads downhill, unless the box cuts it short."""
        step = step if self._models.gradients[0] @ step < 0 else -step
        forward, back = (math.hypot(*(self._to_move @ each).clip(*self._room())) for each in (step, -step))
        return step if forward >= _CUT_SHORT * back else -step

    def _try(self, step: Floats) -> Asking[float]:
        """Move there if that gains in merit, and return the gain. A step that ends next to a side ends on it."""
        low, high, hair = self.section.low, self.section.high, _HAIR * min(self._radius, 1.0)
        point = self.point + self._to_move @ step
        point = np.where(point > low + hair, np.where(point < high - hair, point, high), low)
        outcome = (yield from self.section.evaluate(point[None]))[0]
        responses = self._near.add(point, outcome)
        if responses is None:
            self._has_failed = True
            return -np.inf
        gain = self._merit.of(self._responses) - self._merit.of(responses)
        if gain > 0:
            self._arrive(point, outcome[VALUE])
            self.outcome = outcome
        return gain

    def _whole_box(self) -> float:
        """A radius that covers it."""
        return math.hypot(*self._whitening.ravel())

    def _adapt_radius(self, share: float, length: float) -> None:
        """`share` is that of the expected gain which a step of this length had."""
        if share > _POOR:
            factor = max(_EASING, _GROWTH * length if share > _GOOD else length)
        else:
            factor = _SHRINKAGE * min(max(length, _SHRINKAGE), 1.0)
        # While the models rest on points far outside the radius, a shorter step would be no surer.
        factor = max(factor, min(self._sparseness / _SPARSE, _SLOW_SHRINKAGE))
        self._radius = min(factor * self._radius, 2 * self._whole_box())

    def _adapt_metric(self) -> None:
        rate = min(1.0, _METRIC_RATE / self._terms**0.75)
        root = self._root @ rounder_metric(self._curvatures, self._axes, self._slope / self._sparseness, rate)
        if np.abs(root).max() < _LONGEST_AXIS:
            self._root = root

    def _is_futile(self, plan: Plan) -> bool:
        """Whether its steps gain too little to reach the feasible region, or to overtake the best point."""
        best, responses = self.section.context.best_score, self.outcome[self._near.columns]
        if not plan.feasible:
            return plan.gain < _CREEPING * (self._merit.of(responses) - responses[0])
        began_at_best = self.values[0] == self._rival[VALUE]
        if began_at_best or self.leads() or best[VIOLATION] > 0:
            return False
        return self.retraced() or self._merit.of(responses) - best[VALUE] > _HOPELESS * plan.gain
