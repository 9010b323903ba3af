"""The best step of length at most 1, within the box and the modelled constraints."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.local.trust.models import Models

_OUT_OF_REACH = 3.0  # a margin that is this many of its units below 0 cannot be broken by a step
_PRECISION, _MET = 1e-11, 1e-5  # in units: of a solution; and by how much one may break a constraint
_LEEWAY = 0.02  # of the least violation: what a step may add to it for the sake of the value
_MOST_ITERATIONS = 40


class Solution(NamedTuple):
    step: Floats
    multipliers: Floats
    feasible: bool
    """Whether the step meets the modelled constraints. If not, it comes as near to that as any."""


class Subproblem:
    """Each response is measured in its *unit*, which is about the most that a step can change it."""

    def __init__(self, models: Models, margins: Floats, to_move: Floats, lower: Floats, upper: Floats) -> None:
        slopes, bends = np.linalg.norm(models.gradients, axis=1), np.linalg.norm(models.hessians, axis=(1, 2))
        self.units = slopes + 0.5 * bends + np.finfo(float).tiny
        self._margins, self._near = margins, np.flatnonzero(margins > -_OUT_OF_REACH * self.units[1:])
        rows, genes = np.append(0, 1 + self._near), len(to_move)
        # The sides of the box that are within reach, and the trust region, are constraints like the others.
        normals, reach = np.vstack([to_move, -to_move]), np.tile(np.linalg.norm(to_move, axis=1), 2)
        sides = np.concatenate([-upper, lower]) / reach
        close = sides > -1
        self._fixed = np.append(sides[close], -0.5)
        self._gradients = np.vstack(
            [models.gradients[rows] / self.units[rows, None], (normals / reach[:, None])[close], np.zeros(genes)]
        )
        flat = np.zeros((np.count_nonzero(close), genes, genes))
        self._hessians = np.concatenate([models.hessians[rows] / self.units[rows, None, None], flat, [np.eye(genes)]])

    def solve(self, shifts: Floats, start: Floats) -> Solution:
        """With each margin raised by its shift."""
        count, near = len(self._near), self._near
        constants = np.concatenate([[0.0], (self._margins + shifts)[near] / self.units[1:][near], self._fixed])
        own, limits = slice(1, 1 + count), slice(1, None)

        def values(step: Floats) -> Floats:
            return constants + (self._gradients + 0.5 * self._hessians @ step) @ step

        def slopes(step: Floats) -> Floats:
            return self._gradients + self._hessians @ step

        def minimize(objective: Callable[[Floats], object], rows: slice, start: Floats) -> Solution:
            from scipy import optimize  # slow to import, and most jobs never come here

            inside = {"type": "ineq", "fun": lambda step: -values(step)[rows], "jac": lambda step: -slopes(step)[rows]}
            options = {"ftol": _PRECISION, "maxiter": _MOST_ITERATIONS}
            found = optimize.minimize(objective, start, jac=True, method="SLSQP", constraints=inside, options=options)
            return Solution(found.x, np.nan_to_num(np.abs(found.multipliers)), values(found.x)[rows].max() < _MET)

        def value(step: Floats) -> tuple[float, Floats]:
            return values(step)[0], slopes(step)[0]

        def violation(step: Floats) -> tuple[float, Floats]:
            """The root of the sum of squares, whose slope does not fade near the feasible region."""
            excess = np.maximum(values(step)[own], 0.0)
            total = math.hypot(*excess, _PRECISION)
            return total, excess @ slopes(step)[own] / total

        within_reach = (constants[own] < 1).all()
        best = minimize(value, limits, start) if within_reach else None
        if best is None or not best.feasible:
            nearest = minimize(violation, slice(1 + count, None), start).step
            left = np.maximum(values(nearest)[own], 0.0)
            constants[own] -= left + _LEEWAY * np.minimum(left, 1.0)
            best = minimize(value, limits, nearest)
            best = best if best.feasible else Solution(nearest, 0 * best.multipliers, False)
            best = best._replace(feasible=left.max(initial=0.0) < _MET)
        multipliers = np.zeros(len(self._margins))
        multipliers[near] = best.multipliers[:count] * self.units[0] / self.units[1:][near]
        return best._replace(multipliers=multipliers)
