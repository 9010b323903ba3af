"""Descent on a fit's residuals: Levenberg and Marquardt's method in a trust region, sparing of evaluations.

Between two Jacobians it goes on with Broyden's updates for as long as they gain. A step that fails shows how the
residuals bend, which gives Transtrum and Sethna's acceleration at no further cost.
"""

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.local.curvature import bounded_newton_step
from cellswarm.auto.local.descent import Descent, End
from cellswarm.auto.local.differences import Differences, norm, row_norms
from cellswarm.auto.local.section import Section, is_lost_in_rounding
from cellswarm.scores import VALUE
from cellswarm.search.context import Asking

SETTLED = 1e-13  # a gain, as a share of the sum of squares
_MOST_JACOBIANS, _MOST_TRIALS = 40, 10
_FIRST_RADIUS, _MOST_REACH, _STALE_GAIN, _MOST_BEND = 1.0, 0.1, 0.1, 0.75


class LinearModel:
    """The damped steps from one point. Lengths are measured in `units` of each gene."""

    def __init__(self, jacobian: Floats, residuals: Floats, units: Floats, lower: Floats, upper: Floats) -> None:
        self.jacobian, self.units, self._lower, self._upper = jacobian, units, lower, upper
        self.gradient = jacobian @ residuals
        free = ~np.where(self.gradient > 0, lower >= -1e-15 * units, upper <= 1e-15 * units)
        scaled = jacobian * (units * free)[:, None]
        self._size = max(float(np.abs(scaled).max()), 1e-300)
        triangle = np.linalg.qr(scaled.T / self._size, mode="r")
        _, singular, axes = np.linalg.svd(triangle)
        self._squares = np.zeros(len(units))
        self._squares[: len(singular)] = singular**2
        self._directions = axes.T * (units * free / self._size)[:, None]
        self._slopes = self.gradient @ self._directions
        self._least = 1e-22 * self._squares[0] + 1e-300
        self.most_gain = float((self._slopes**2 / (self._squares + 1e8 * self._least)).sum())
        """What an undamped step would gain."""

    def step(self, radius: float) -> Floats:
        """The best step that is about as long as the radius, or shorter (Moré, 1978)."""
        damping, radius = self._least, radius * self._size
        for _ in range(30):
            parts = self._slopes / (self._squares + damping)
            length = norm(parts)
            if not length > 1.1 * radius:
                break
            damping += (length / radius - 1) / ((parts / length) ** 2 / (self._squares + damping)).sum()
        self._root = self._directions / np.sqrt(self._squares + damping)
        return self._within(self.gradient, self._lower, self._upper)

    def correction(self, step: Floats, bend: Floats) -> Floats:
        """What makes up for the residuals' departure from this model, at the end of the last step."""
        return self._within(self.jacobian @ bend, self._lower - step, self._upper - step)

    def _within(self, gradient: Floats, lower: Floats, upper: Floats) -> Floats:
        moving = self._root.any(axis=1)
        step = np.zeros(len(gradient))
        if moving.any():
            step[moving] = bounded_newton_step(self._root[moving], gradient[moving], lower[moving], upper[moving])
        return step


class LeastSquares(Descent):
    """It has converged when a step gains less than the share `settled`. It stalls after a number of Jacobians."""

    def __init__(self, section: Section, settled: float = SETTLED, reserve: int = 0) -> None:
        """It leaves `reserve` evaluations of the budget."""
        super().__init__(section)
        self.differences, self._settled, self._reserve = Differences(section), settled, reserve
        self._memory, self._radius = section.context.calibration, _FIRST_RADIUS
        self.residuals, self.jacobian = np.empty(0), np.empty((len(self.point), 0))
        self._fresh = False
        """Whether the Jacobian was measured at the present point."""

    def retraced(self) -> bool:
        """By value: in a fit's generous box, distinct minima may lie very close."""
        return bool(self.values and self.values[-1] <= (1 + 1e-6) * self.section.context.best_score[VALUE])

    def run(self) -> Asking[End]:
        context, memory, differences = self.section.context, self._memory, self.differences
        self.point, self.residuals = yield from differences.residuals_near(self.point)
        if np.isnan(self.residuals[0]):
            return End.HOPELESS
        self.values.append(float(self.residuals @ self.residuals))
        if memory.probed_at == np.inf and not memory.formula:
            yield from differences.probe_noise(self.point, self.residuals)
        for _ in range(_MOST_JACOBIANS):
            if context.left <= self._reserve + len(self.point) or (memory.at_target and memory.wants_slopes):
                break
            before = self.values[-1]
            yield from self._differentiate()
            model = self._model()
            if not 0 < model.most_gain < np.inf or model.most_gain <= self._settled * before:
                return End.CONVERGED
            yield from self._advance(model)
            gain, gap = before - self.values[-1], self.values[-1] - context.best_score[VALUE]
            if not gain and not memory.formula and self.retraced() and memory.probed_at > 2 * before:
                yield from differences.probe_noise(self.point, self.residuals)
                self._radius = _FIRST_RADIUS
            elif gain <= min(self._settled, 1e-4) * before:
                return End.CONVERGED
            if gap > 300 * gain or (gap > 5 * gain and gap > model.most_gain):
                return End.HOPELESS
        return End.STALLED

    def _differentiate(self) -> Asking[None]:
        norms = row_norms(self.jacobian) if self.jacobian.size else None
        self.jacobian = yield from self.differences.jacobian(self.point, self.residuals, norms)
        self._fresh = True
        if self.retraced():
            self._memory.column_norms = row_norms(self.jacobian)

    def _model(self) -> LinearModel:
        """A gene's unit is its size, or for one near zero, the move that would change the residuals by theirs."""
        reach = np.fmin(norm(self.residuals) / row_norms(self.jacobian), _MOST_REACH)
        units = np.maximum(self.differences.sizes(self.point), reach)
        return LinearModel(self.jacobian, self.residuals, units, *self._room())

    def _advance(self, model: LinearModel) -> Asking[None]:
        """Shrink the radius until a step gains, and then go on for as long as steps gain well."""
        failures, first_gain = 0, 0.0
        while failures < _MOST_TRIALS and self.section.context.left > self._reserve:
            value, step = self.values[-1], model.step(self._radius)
            expected = self.residuals + step @ self.jacobian
            promised, length = value - expected @ expected, norm(step / model.units)
            if is_lost_in_rounding(step, self.point) or not promised > SETTLED * value:
                return
            point, reached = yield from self._try(step)
            ratio = (value - reached @ reached) / promised
            if self._fresh and ratio < 0.25:
                correction = model.correction(step, reached - expected)
                bent = reached + correction @ self.jacobian
                if norm(correction / model.units) < _MOST_BEND * length and value - bent @ bent > 0.5 * promised:
                    other = yield from self._try(step + correction)
                    if other[1] @ other[1] < reached @ reached:
                        point, reached = other
                        ratio = (value - reached @ reached) / promised
            if ratio > 0.7:
                self._radius = max(self._radius, 2 * length)
            elif self._fresh and not ratio > 0.25:
                self._radius = min(self._radius, length) * (0.5 if ratio > 0 else 0.3)
            if not ratio > 0:
                if not self._fresh:
                    return
                failures += 1
                continue
            self._move(point, reached, model.units)
            first_gain = first_gain or (value - self.values[-1]) / value
            if ratio < 0.1 or self._memory.at_target or (value - self.values[-1]) / value < _STALE_GAIN * first_gain:
                return
            model = self._model()

    def _try(self, step: Floats) -> Asking[tuple[Floats, Floats]]:
        point = self.section.clipped(self.point + step)
        return point, (yield from self.differences.residuals(point[None]))[0]

    def _move(self, point: Floats, reached: Floats, units: Floats) -> None:
        """Broyden's update."""
        step = point - self.point
        weights = step / units**2
        self.jacobian = self.jacobian + np.outer(
            weights / (weights @ step), reached - self.residuals - step @ self.jacobian
        )
        self.residuals, self._fresh = reached, False
        self._arrive(point, float(reached @ reached))
