"""Descent under constraints, by sequential quadratic programming."""

import math

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.local.curvature import Curvature
from cellswarm.auto.local.descent import Descent, End
from cellswarm.auto.local.section import EPSILON, is_lost_in_rounding
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.archive import MARGINS
from cellswarm.search.context import Asking

_INSIDE = 1e-12  # steps aim this far within the constraints, since a point that is outside by a rounding is lost
_DOUBT = 1.0  # and by this many of their errors further
_FIRST_STEP = 0.2
_MOST_TRIALS = 8
# How much of a violation may stay, where the linear constraints cannot all be met.
_RELIEFS = (0.0, 0.5, 0.9, 0.99, 0.9999)


class Constrained(Descent):
    def _descend(self, outcome: Floats) -> Asking[End]:
        section = self.section
        self._columns = MARGINS + np.flatnonzero(np.isfinite(outcome[MARGINS:]))
        slopes = yield from section.slopes(self.point, outcome)
        curvature = Curvature(len(self.point), _FIRST_STEP / (math.hypot(*slopes[:, VALUE]) or 1.0))
        penalties = np.zeros(len(self._columns))
        for _ in range(50 + 10 * len(self.point)):
            point, gradient, normals = self.point, slopes[:, VALUE], slopes[:, self._columns].T
            program = Program(curvature.root, gradient, normals, *self._room(), self._clearance(outcome))
            errors = section.context.exactness.errors(outcome)
            self._doubts = _DOUBT * errors[self._columns - VALUE]
            solution = program.solve(outcome[self._columns] + self._doubts)
            if solution is None:
                return End.STALLED
            step, multipliers = solution
            settled = outcome[VIOLATION] == 0 and -gradient @ step <= max(64 * EPSILON * abs(outcome[VALUE]), errors[0])
            if settled or is_lost_in_rounding(step, point):
                return End.CONVERGED
            penalties = np.maximum(1.5 * multipliers, 0.5 * penalties + 0.75 * multipliers)
            reached = yield from self._advance(program, step, outcome, penalties)
            if reached is None:
                return End.STALLED
            self.outcome = outcome = reached
            if self._hopeless():
                return End.HOPELESS
            slopes = yield from section.slopes(self.point, outcome)
            change = slopes[:, VALUE] - gradient + multipliers @ (slopes[:, self._columns].T - normals)
            curvature.learn(self.point - point, change, damped=True)
        return End.STALLED

    def _clearance(self, outcome: Floats) -> float:
        """How far within the constraints the steps aim, so that the next differences are taken inside them too."""
        return (
            2 * float(np.abs(self.section.axis_steps(self.point, outcome)).max())
            if self.section.context.repairs
            else _INSIDE
        )

    def _advance(self, program: "Program", step: Floats, outcome: Floats, penalties: Floats) -> Asking[Floats | None]:
        """Move to a point of better merit: the step's end, that end bent back to the constraints, or a nearer one."""

        def merit(outcome: Floats) -> tuple[float, float]:
            excess = np.maximum(outcome[self._columns], 0.0)
            return outcome[VALUE] + penalties @ excess, outcome[VIOLATION]

        move = step
        for trial in range(_MOST_TRIALS):
            point = self.section.clipped(self.point + move)
            reached = (yield from self.section.evaluate(point[None]))[0]
            if merit(reached) < merit(outcome) or reached[VIOLATION] == 0 < outcome[VIOLATION]:
                self._arrive(point, reached[VALUE])
                return reached
            bent = None if trial else program.solve(reached[self._columns] + self._doubts - program.normals @ step)
            move = step * 0.3 ** max(trial, 1) if bent is None else bent[0]
        return None


class Program:
    """Minimise the quadratic model within the box, subject to margins + normals @ step <= 0."""

    def __init__(
        self, root: Floats, gradient: Floats, normals: Floats, lower: Floats, upper: Floats, inside: float = _INSIDE
    ) -> None:
        self._inside = inside
        self.normals, self._root, self._limits = normals, root, np.concatenate([-upper, lower])
        self._newton = -gradient @ root
        rows = np.vstack([normals @ root, root, -root])
        self._lengths = np.maximum(np.linalg.norm(rows, axis=1), np.finfo(float).tiny)
        self._rows = rows / self._lengths[:, None]

    def solve(self, margins: Floats) -> tuple[Floats, Floats] | None:
        """The step, and a multiplier for each margin."""
        inside = self._inside * np.linalg.norm(self.normals, axis=1)
        aims = [margins + inside, *(margins - relief * np.maximum(margins, 0.0) for relief in _RELIEFS)]
        return next(filter(None, map(self._solve_exactly, aims)), None)

    def _solve_exactly(self, margins: Floats) -> tuple[Floats, Floats] | None:
        """As the feasible point nearest to the Newton step: Lawson and Hanson's least distance programming."""
        from scipy.optimize import nnls  # slow to import, and most jobs never come here

        excess = np.maximum(np.concatenate([margins, self._limits]) / self._lengths + self._rows @ self._newton, -1e300)
        if not (np.isfinite(excess).all() and np.isfinite(self._rows).all()):
            return None
        scale = excess.max()
        if scale <= 0:
            return self._root @ self._newton, np.zeros(len(margins))
        system = np.vstack([self._rows.T, np.maximum(excess / scale, -1e8)])
        try:
            weights, distance = nnls(system, np.eye(len(system))[-1])
        except RuntimeError:
            return None
        if distance < 1e-6:
            return None
        multipliers = scale * weights / distance**2
        step = self._root @ (self._newton - multipliers @ self._rows)
        return step, (multipliers / self._lengths)[: len(margins)]
