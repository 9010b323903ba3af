"""What a descent has learned of the curvature, by the BFGS rule, and the Newton steps that follow from it."""

import math
from collections import deque

import numpy as np
from scipy.linalg import lapack

from cellswarm.arrays import Array, Floats
from cellswarm.compiling import kernel

_REMEMBERED_STEPS = 20
_MOST_GROWTH = 100.0


class Curvature:
    """The inverse Hessian is root @ root.T, a form that stays positive however ill its condition."""

    def __init__(self, size: int, scale: float) -> None:
        self.root = math.sqrt(scale) * np.eye(size)

    def step(self, gradient: Floats, lower: Floats, upper: Floats) -> Floats:
        return bounded_newton_step(self.root, gradient, lower, upper)

    def learn(self, step: Floats, change: Floats, *, damped: bool = False) -> None:
        """`change` is that of the gradient over the step."""
        # The step and the change, in the coordinates in which the Hessian was the identity.
        s, y = solved(self.root, step), change.dot(self.root)
        ss, sy = s.dot(s), s.dot(y)
        if damped and sy < 0.2 * ss:  # Powell's rule, for a Lagrangian that need not be convex
            share = 0.8 * ss / (ss - sy)
            y, sy = share * y + (1 - share) * s, 0.2 * ss
        if not 0 < sy < np.inf:
            return
        # BFGS is slow to correct a curvature that it took too high, so then all of it is scaled down (Al-Baali).
        growth = 1.0 if damped else min(max(1.0, float(ss / sy)), _MOST_GROWTH)
        updated = np.empty(self.root.shape)
        _update_root(self.root, self.root.dot(s), s, y, ss, sy, growth, updated)
        self.root = updated


@kernel
def _update_root(
    root: Floats, step: Floats, s: Floats, y: Floats, ss: float, sy: float, growth: float, updated: Floats
) -> None:
    scale, along_s, along_y = math.sqrt(growth), 1 / math.sqrt(ss * sy), 1 / sy
    for row in range(len(root)):
        for column in range(len(root)):
            kept = root[row, column] - step[row] * (y[column] * along_y)
            updated[row, column] = scale * kept + step[row] * (s[column] * along_s)


class RecentCurvature:
    """For many genes: only the latest steps are kept (L-BFGS)."""

    def __init__(self, scale: float) -> None:
        self._scale = scale
        self._pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=_REMEMBERED_STEPS)

    def step(self, gradient: Floats, lower: Floats, upper: Floats) -> Floats:
        free = ~_pressed(gradient, lower, upper)
        step, shares = -gradient * free, []
        for s, y, sy in reversed(self._pairs):
            shares.append(s @ step / sy)
            step -= shares[-1] * y
        step *= self._scale
        for s, y, sy in self._pairs:
            step += (shares.pop() - y @ step / sy) * s
        return step * (free & ~_pressed(-step, lower, upper))

    def learn(self, step: Floats, change: Floats) -> None:
        change = change * (step != 0)
        if 0 < (sy := step @ change) < np.inf:
            self._pairs.append((step, change, sy))
            self._scale = sy / (change @ change)


def solved(matrix: Floats, right: Floats) -> Floats:
    """The solution of a linear system; NaN if it is singular. NumPy's checks would cost more than a small one."""
    *_, solution, singular = lapack.dgesv(matrix, right)
    return np.full(right.shape, np.nan) if singular else solution


def bounded_newton_step(root: Floats, gradient: Floats, lower: Floats, upper: Floats) -> Floats:
    """Walk toward the Newton step; a gene that meets its bound stays there, and the others aim anew."""
    target = -root.dot(gradient.dot(root))
    if np.count_nonzero((lower < target) & (target < upper)) == len(target):
        return target
    step, free, pressed = np.zeros(len(target)), np.ones(len(target), bool), _pressed(gradient, lower, upper)
    while free.any():
        way = (target - step) * free
        room = np.where(way == 0, np.inf, (np.where(way > 0, upper, lower) - step) / way)
        room[pressed & free] = -1.0
        gene = room.argmin()
        if not room[gene] < 1:
            return step + way
        step += max(room[gene], 0.0) * way
        pull = root @ root[gene] / (root[gene] @ root[gene])
        target, root, free[gene] = target + pull * (step[gene] - target[gene]), root - pull[:, None] * root[gene], False
    return step


def _pressed(gradient: Floats, lower: Floats, upper: Floats) -> Array:
    """The genes at a bound that the gradient pushes against it."""
    return np.where(gradient > 0, lower > -1e-15, upper < 1e-15)
