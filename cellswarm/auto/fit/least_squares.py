"""Descent on a fit's residuals: Levenberg and Marquardt's method in a trust region, sparing of evaluations.

Between two Jacobians it goes on with Broyden's updates for as long as they gain. A step that fails shows how the
residuals bend, which gives Transtrum and Sethna's acceleration without their extra evaluation.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.auto.fit.differences import Differences, norm, row_norms
from cellswarm.auto.fit.judging import is_poor
from cellswarm.auto.fit.trust_region import LinearModel, Path
from cellswarm.auto.local.descent import Descent, End
from cellswarm.auto.local.section import Section, is_lost_in_rounding
from cellswarm.scores import VALUE
from cellswarm.search.context import Asking

# Gains, as shares of the sum of squares, at which a descent has settled.
_FINAL, _FINE, _ROUGH, _WITHIN_HORIZON = 1e-13, 1e-7, 0.02, 0.4
_MOST_JACOBIANS, _MOST_PER_HORIZON, _MOST_FAILURES, _MOST_CORRECTIONS = 40, 3, 12, 2
_FIRST_RADIUS, _LEAST_FRESH_RADIUS = 1.5, 0.1
_SHORT_STEP = 0.01  # if one this short fails, noise has spoilt the Jacobian
_POOR, _GOOD = 0.25, 0.7  # a step's gain, as a share of the promised one
_MOST_REACH = 0.2  # of the box
_MOST_BEND = 0.75
_STALE = 0.07  # a gain on an updated Jacobian, as a share of the first one on the measured Jacobian


class Trial(NamedTuple):
    point: Floats
    residuals: Floats
    value: float
    """Within the horizon. It is NaN for a failure."""


class LeastSquares(Descent):
    """It stalls after a number of Jacobians, and leaves `reserve` evaluations of the budget.

    Unless it is `final`, it settles early on a poor fit. It first fits as many residuals as each of `horizons`.
    `residuals` are those of the start, if they are known. It gives up when it cannot reach the best value, or
    `rival` if that is higher.
    """

    def __init__(
        self,
        section: Section,
        reserve: int = 0,
        *,
        final: bool = True,
        horizons: Sequence[int] = (),
        residuals: Floats | None = None,
        rival: float = 0.0,
    ) -> None:
        super().__init__(section)
        self._reserve, self._final, self._horizons, self._given = reserve, final, horizons, residuals
        self._rival_value = rival
        self._differences, self._memory = Differences(section), section.context.calibration
        one_sign = (section.low > -1e-300) | (section.high < 1e-300)
        self._one_signed = one_sign & ~section.context.box.log_scaled[section.context.box.reals]
        self._horizon, self._radius = slice(None), _FIRST_RADIUS
        self.jacobian = self._last_terms = np.empty((len(self.point), 0))
        self._measured = False
        """Whether the Jacobian was measured at the present point, and not updated on the way there."""

    def retraced(self) -> bool:
        """By value: in a fit's generous box, distinct minima may lie very close."""
        return bool(self.values and self.values[-1] <= (1 + 1e-6) * self.section.context.best_score[VALUE])

    @property
    def poor(self) -> bool:
        return is_poor(self.residuals, row_norms(self.jacobian) * self._differences.sizes(self.point))

    def _gap(self) -> float:
        violation, best = self.section.context.best_score.tolist()
        return -math.inf if violation else self.values[-1] - max(best, self._rival_value)

    def run(self) -> Asking[End]:
        if self._given is None:
            self.point, self._given = yield from self._differences.residuals_near(self.point)
        self.residuals = self._given
        if np.isnan(self.residuals[0]):
            return End.HOPELESS
        self.values.append(self._value(self.residuals))
        if self._final and not self._memory.formula and self._memory.probed_at > 2 * self.values[-1]:
            yield from self._differences.probe_noise(self.point, self.residuals)
        for count in self._horizons:
            yield from self._fit_the_first(count)
        self._horizon = slice(None)
        for _ in range(_MOST_JACOBIANS):
            if self._must_end():
                break
            if end := (yield from self._iterate()):
                return end
        return End.STALLED

    def _must_end(self) -> bool:
        out_of_budget = self.section.context.left <= self._reserve + len(self.point)
        return out_of_budget or (self._memory.at_target and self._memory.wants_slopes)

    def _fit_the_first(self, count: int) -> Asking[None]:
        """Over a short time, an oscillation of the wrong period is still in phase with the data."""
        self._horizon = slice(count)
        for _ in range(_MOST_PER_HORIZON):
            if self._must_end():
                return
            before, model = self._value(self.residuals), (yield from self._measured_model())
            if model.most_gain > _WITHIN_HORIZON * before:
                yield from self._advance(model)
            if self._value(self.residuals) > (1 - _WITHIN_HORIZON) * before:
                break
        self._radius = max(self._radius, _LEAST_FRESH_RADIUS)

    def _iterate(self) -> Asking[End | None]:
        """One Jacobian, and the steps that it gives."""
        before, model = self.values[-1], (yield from self._measured_model())
        if not _FINAL * before < model.most_gain < np.inf:
            return End.CONVERGED
        if self._gap() > 3 * model.most_gain:
            return End.HOPELESS
        if (yield from self._advance(model)):
            yield from self._differences.probe_noise(self.point, self.residuals)
            self._radius, self._measured = max(self._radius, _LEAST_FRESH_RADIUS), False
            return None
        gain, gap = before - self.values[-1], self._gap()
        settled = before * (_FINAL if self._final else _ROUGH if self.poor else _FINE)
        # A descent may crawl along a valley whose floor, by the linear model, lies far below.
        if gain <= _FINAL * before or (gain <= settled and model.most_gain < 0.3 * before):
            return End.CONVERGED
        trails = gap > 100 * gain or (gap > 10 * gain and gap > model.most_gain)
        return End.HOPELESS if trails else None

    def _value(self, residuals: Floats) -> float:
        seen = residuals[self._horizon]
        return float(seen @ seen)

    def _measured_model(self) -> Asking[LinearModel]:
        if not self._measured:
            norms = row_norms(self.jacobian) if self.jacobian.size else None
            self.jacobian = yield from self._differences.jacobian(self.point, self.residuals, norms)
            self._measured = True
            self._find_linear_genes()
            if self.retraced():
                self._memory.jacobian = self.jacobian
        return self._model()

    def _find_linear_genes(self) -> None:
        """Each linear gene times its slope is a term of the model. Between two points, they make up all its change."""
        terms = np.vstack([self.point[:, None] * self.jacobian, self.residuals])
        last, self._last_terms = self._last_terms, terms
        if not last.size or len(self.residuals) <= len(self.point):
            return
        changes, whole = (terms - last)[:-1], (terms - last)[-1]
        lengths = row_norms(changes) + 1e-300
        if np.isfinite(lengths).all() and 0.01 * norm(self.residuals) < norm(whole) < np.inf:
            shares = np.linalg.lstsq(changes.T / lengths, whole, rcond=1e-7)[0] / lengths
            linear = np.abs(shares - 1) < 0.05
            if norm(changes[linear].sum(axis=0) - whole) < 1e-3 * norm(whole):
                self._memory.linear = self._memory.linear | linear

    def _by_factors(self) -> Array:
        """Terms that add up are solved for in one straight step. A single one is a scale like any other."""
        linear = self._memory.linear
        return self._one_signed & (self.point != 0) & ~(linear if linear.sum() > 1 else np.zeros_like(linear))

    def _model(self) -> LinearModel:
        """A gene's unit is its size. For one near zero it is its reach: the move that would double the residuals."""
        jacobian, residuals = self.jacobian[:, self._horizon], self.residuals[self._horizon]
        sizes, by_factors = self._differences.sizes(self.point), self._by_factors()
        reach = np.fmin(norm(residuals) / row_norms(jacobian), _MOST_REACH)
        shrinking = by_factors & (jacobian @ residuals * self.point > 0)
        self._path = Path(self.point, by_factors)
        lower, upper = self._path.step_to(np.array([self.section.low, self.section.high]))
        units = np.where(shrinking, sizes, np.maximum(sizes, reach))
        return LinearModel(jacobian, residuals, units, np.minimum(lower, 0), np.maximum(upper, 0))

    def _advance(self, model: LinearModel) -> Asking[bool]:
        """Shrink the radius until a step gains, and go on while steps gain well. Returns whether noise is suspected."""
        failures, first_gain = 0, 0.0
        while failures < _MOST_FAILURES and self.section.context.left > self._reserve:
            value, step = self._value(self.residuals), model.step(self._radius)
            expected = self.residuals + step @ self.jacobian
            promised, length = value - self._value(expected), model.length(step)
            if is_lost_in_rounding(step, self.point) or not promised > _FINAL * value:
                break
            trial = yield from self._try(step)
            if self._measured:
                trial = yield from self._bent(model, step, trial, expected)
            ratio = (value - trial.value) / promised
            if ratio > _GOOD:
                self._radius = max(self._radius, 2 * length)
            elif self._measured and not ratio > _POOR:
                self._radius = min(self._radius, length) * (0.5 if failures < 3 else 0.2)
            if ratio > 0:
                self._move(trial)
                gain = 1 - trial.value / value
                first_gain = first_gain or gain
                if gain < _STALE * first_gain or self._memory.at_target:
                    break
                model = self._model()
            elif not self._measured:
                break
            elif length < _SHORT_STEP and self._memory.probed_at == np.inf and not self._memory.formula:
                return True
            else:
                failures += 1
        return False

    def _bent(self, model: LinearModel, step: Floats, trial: Trial, expected: Floats) -> Asking[Trial]:
        """Where the step gained little, correct it for the bend that it showed."""
        value, aim, length = self._value(self.residuals), self._value(expected), model.length(step)
        for _ in range(_MOST_CORRECTIONS):
            if not value - trial.value < _POOR * (value - aim) or self.section.context.left <= self._reserve:
                break
            correction = model.correction(step, (trial.residuals - expected)[self._horizon])
            promising = self._value(trial.residuals + correction @ self.jacobian) < (value + aim) / 2
            if not (promising and model.length(correction) < _MOST_BEND * length):
                break
            step = step + correction
            corrected = yield from self._try(step)
            if not corrected.value < trial.value:
                break
            trial = corrected
        return trial

    def _try(self, step: Floats) -> Asking[Trial]:
        point = self.section.clipped(self._path.end_of(step))
        residuals = (yield from self._differences.residuals(point[None]))[0]
        return Trial(point, residuals, self._value(residuals) if np.isfinite(residuals).all() else math.nan)

    def _move(self, trial: Trial) -> None:
        """Broyden's update gives the mean slope along the step. After a measured slope, it leans on to the end's."""
        step = self._path.step_to(trial.point)
        surprise = trial.residuals - self.residuals - step @ self.jacobian
        weights = step * row_norms(self.jacobian) ** 2
        update = np.outer(weights / (weights @ step), surprise * (1.5 if self._measured else 1))
        self.jacobian = (self.jacobian + update) / self._path.speeds(step)[:, None]
        self.residuals, self._measured = trial.residuals, False
        self._arrive(trial.point, float(trial.residuals @ trial.residuals))
