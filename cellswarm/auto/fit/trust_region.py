"""The linear model of a fit's residuals around one point, and its damped steps."""

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.auto.fit.differences import norm
from cellswarm.auto.local.curvature import bounded_newton_step

_MOST_FOLDS_DOWN = 3.0  # in one step
_LEAST_DAMPING, _RESOLVED = 1e-22, 1e-14  # as shares of the greatest squared singular value


class Path:
    """Where a step of the model leads. The `by_factors` genes follow an exponential, and the others a straight line.

    A rate or a scale then never steps onto zero, and a valley in which a product is constant becomes straight.
    Past one e-fold upward the exponential goes on as its tangent.
    """

    def __init__(self, point: Floats, by_factors: Array) -> None:
        self._point, self._by_factors = point, by_factors

    def end_of(self, step: Floats) -> Floats:
        beyond = np.maximum(step / self._point - 1, 0)
        return np.where(self._by_factors, self._point * self.speeds(step) * (1 + beyond), self._point + step)

    def speeds(self, step: Floats) -> Floats:
        """How fast each gene moves at the end of that step, as a multiple of its speed at the start."""
        return np.where(self._by_factors, np.exp(np.minimum(step / self._point, 1)), 1.0)

    def step_to(self, end: Floats) -> Floats:
        """It stops short where the end lies too many factors down."""
        factors = end / self._point
        folds = np.where(factors > np.e, factors / np.e, np.fmax(np.log(factors), -_MOST_FOLDS_DOWN))
        return np.where(self._by_factors, folds * self._point, end - self._point)


class LinearModel:
    """The Jacobian has a row per gene. Steps stay between `lower` and `upper`, and their lengths are in `units`."""

    def __init__(self, jacobian: Floats, residuals: Floats, units: Floats, lower: Floats, upper: Floats) -> None:
        self._jacobian, self.units, self._lower, self._upper = jacobian, units, lower, upper
        self._gradient = jacobian @ residuals
        self._free = np.where(self._gradient > 0, -lower, upper) > 1e-15 * units
        scaled = jacobian.T * (units * self._free)
        scaled[~np.isfinite(scaled)] = 0.0
        self._size = max(float(np.abs(scaled).max()), 1e-300)  # so that no square overflows
        _, singular, axes = np.linalg.svd(scaled / self._size, full_matrices=len(scaled) < len(units))
        self._squares = np.zeros(len(units))
        self._squares[: len(singular)] = singular**2
        self._directions = axes.T * (units * self._free / self._size)[:, None]
        self._slopes = self._gradient @ self._directions
        self.most_gain = float((self._slopes**2 / (self._squares + _RESOLVED * self._squares[0])).sum())
        """What an undamped step would gain. It is NaN if no gene has any effect."""

    def length(self, step: Floats) -> float:
        return norm(step / self.units)

    def step(self, radius: float) -> Floats:
        """The best step that is about as long as the radius, or shorter (Moré, 1978)."""
        damping, radius = _LEAST_DAMPING * self._squares[0], radius * self._size
        for _ in range(30):
            parts = self._slopes / (self._squares + damping)
            length = norm(parts)
            if not length > 1.1 * radius:
                break
            damping += (length / radius - 1) / ((parts / length) ** 2 / (self._squares + damping)).sum()
        self._root = (self._directions / np.sqrt(self._squares + damping))[self._free]
        return self._within(self._gradient, self._lower, self._upper)

    def correction(self, step: Floats, surprise: Floats) -> Floats:
        """What makes up for the residuals' departure from this model at the end of the step, with its damping."""
        return self._within(self._jacobian @ surprise, self._lower - step, self._upper - step)

    def _within(self, gradient: Floats, lower: Floats, upper: Floats) -> Floats:
        step, free = np.zeros(len(gradient)), self._free
        step[free] = bounded_newton_step(self._root, gradient[free], lower[free], upper[free])
        return step
