"""The model of the objective and the margins around one point, and the steps that it recommends."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from cellswarm.arrays import Floats
from cellswarm.auto.local.constrained import Program
from cellswarm.auto.local.curvature import bounded_newton_step
from cellswarm.auto.local.interpolation import Interpolation
from cellswarm.auto.local.metric import damping, rounder_metric
from cellswarm.auto.local.ordered import OrderedGenes
from cellswarm.scores import VALUE

_TINY = 1e-150
_SCALE_POINTS = 2.0  # per gene
_CAUTION = 0.1  # of a constraint's bend: how far inside it a step aims
_LEAST_PENALTY = 2.0  # in slopes of the value, for each slope of a margin


class Step(NamedTuple):
    end: Floats
    length: float
    """In the metric."""
    gain: float
    """In merit, as the model expects it."""


class LocalModel:
    """It interpolates the `count` points of best merit, which is the value plus a penalty for each broken constraint.

    `points` come nearest first. `root` is the metric: it turns a round offset into a move. The penalties and
    Lagrange multipliers come from the `previous` model.
    """

    def __init__(
        self, points: Floats, outcomes: Floats, count: int, root: Floats, previous: "LocalModel | None"
    ) -> None:
        self._columns = VALUE + np.flatnonzero(np.isfinite(outcomes[:, VALUE:]).all(axis=0))
        responses = outcomes[:, self._columns]
        if previous and np.array_equal(previous._columns, self._columns):
            self._multipliers: Floats = previous._multipliers
            chosen = previous._merits(responses).argsort(kind="stable")[:count]
        else:
            self._multipliers, chosen = np.zeros(len(self._columns) - 1), np.arange(min(count, len(points)))
        self.origin, self._at_origin = points[chosen[0]], responses[chosen[0]]
        self.value, changes = self._at_origin[0], responses[chosen] - self._at_origin
        self.variation = np.ptp(changes[: 2 * len(root) + 2, 0])
        """How much the values of the best few points differ."""
        whitening = np.linalg.inv(root)
        offsets = (points[chosen] - self.origin) @ whitening.T
        distances = np.maximum(np.sort(np.sqrt((offsets * offsets).sum(axis=1))), _TINY)
        self.scale = distances[min(len(distances) - 1, int(_SCALE_POINTS * len(root)))]
        """How far from the origin the points lie that determine the gradient."""
        self._reach = distances[-1]
        self._to_move, self._from_move = root * self._reach, whitening / self._reach
        self._units = np.maximum(np.abs(changes).max(axis=0), np.finfo(float).tiny)
        self._spline = Interpolation(offsets / self._reach, changes / self._units, self.scale / self._reach)
        self._differentiate()

    def _differentiate(self) -> None:
        self._gradients = self._spline.gradients()
        self._shares = np.append(1.0, self._multipliers * self._units[1:] / self._units[0])
        curvatures, self._axes, _ = lapack.dsyev(np.nan_to_num(self._spline.hessian(self._shares)))
        # A negative curvature is mostly the model's error, so a step is as wary of it as of a positive one.
        self._curvatures = np.abs(curvatures) + 1e-12 * np.abs(curvatures).max() + 1e-100
        steepness = np.sqrt((self._gradients**2).sum(axis=1)) * self._units
        self._penalties = np.maximum(2 * self._multipliers, _LEAST_PENALTY * steepness[0] / (steepness[1:] + _TINY))

    def gain(self, outcome: Floats) -> float:
        """In merit, from the origin to a point with this outcome."""
        if not outcome[VALUE] < np.inf or len(outcome) <= self._columns[-1]:
            return -np.inf
        return float(self._merits(self._at_origin) - self._merits(outcome[self._columns]))

    def rounder_metric(self, rate: float) -> Floats:
        """The factor that moves the root, at that rate, toward one in which the model is round."""
        slope = math.hypot(*self._shares @ self._gradients) * self._reach / self.scale
        return rounder_metric(self._curvatures, self._axes, slope, rate)

    def step(self, radius: float, ordered: OrderedGenes) -> Step:
        """A damped Newton step of about that length at most, within the box and the modelled constraints."""
        added = damping(self._gradients[0] @ self._axes, self._curvatures, radius / self._reach)
        root = self._to_move @ (self._axes / np.sqrt(self._curvatures + added))
        lower, upper = ordered.low - self.origin, ordered.high - self.origin
        move = self._best_move(root, np.zeros(len(root)), lower, upper)
        if len(ordered.stepped):
            changes = (move + ordered.rounding(self.origin + move, root))[ordered.stepped]
            move = ordered.move_by(changes, root).clip(lower, upper)
            if len(ordered.stepped) < len(root):
                move = self._best_move(ordered.along_reals(root), move, lower, upper)
        length = math.hypot(*self._from_move @ move) * self._reach
        if not length < np.inf:
            return Step(self.origin, 0.0, 0.0)
        if length > 2 * radius:  # to meet the constraints, it would go where the model is not trusted
            move, length = move * (2 * radius / length), 2 * radius
        expected = self._at_origin + self._spline.change(self._from_move @ move) * self._units
        return Step(self.origin + move, length, max(float(self._merits(self._at_origin) - self._merits(expected)), 0.0))

    def _merits(self, responses: Floats) -> Floats:
        return responses[..., 0] + np.maximum(responses[..., 1:], 0.0) @ self._penalties

    def _best_move(self, root: Floats, start: Floats, lower: Floats, upper: Floats) -> Floats:
        """It is solved again with the margins that the model expects, which bends it along the constraints."""
        gradients, room = self._gradients @ self._from_move, (lower - start, upper - start)
        normals, margins = gradients[1:], self._at_origin[1:] / self._units[1:] + gradients[1:] @ start
        program = Program(root, gradients[0], normals, *room) if len(normals) else None
        if program is None or (solution := program.solve(margins)) is None:
            return start + bounded_newton_step(root, gradients[0], *room)
        move = start + solution[0]
        self._multipliers = np.nan_to_num(solution[1] * self._units[0] / self._units[1:], posinf=0.0)
        bend = self._spline.change(self._from_move @ move)[1:] - normals @ move
        bent = program.solve(margins + bend + _CAUTION * np.abs(bend)) or program.solve(margins + bend)
        return start + bent[0] if bent else move
