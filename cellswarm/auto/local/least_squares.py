"""Descent on a fit's residuals: Levenberg and Marquardt's method, with Transtrum and Sethna's acceleration."""

from collections.abc import Callable

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.local.curvature import bounded_newton_step
from cellswarm.auto.local.descent import Descent, End
from cellswarm.auto.local.section import Section, is_lost_in_rounding
from cellswarm.scores import VALUE
from cellswarm.search.context import Asking
from cellswarm.search.gaussian import lower_root

Residuals = Callable[[Floats], Floats]
"""From genomes to a row of residuals each."""

_MOST_ITERATIONS, _MOST_TRIALS = 500, 12
_SETTLED = 1e-13  # a gain, as a share of the sum of squares
_BEND_PROBE, _MOST_BEND = 0.1, 0.75


class LeastSquares(Descent):
    def __init__(self, section: Section, residuals: Residuals) -> None:
        super().__init__(section)
        self._residuals, self._damping = residuals, 0.1

    def retraced(self) -> bool:
        """By value: in a fit's generous box, distinct minima may lie very close."""
        return bool(self.values and self.values[-1] <= (1 + 1e-6) * self.section.context.best_score[VALUE])

    def _measure(self, points: Floats) -> Asking[Floats]:
        """Residuals are read only at points that were paid for."""
        yield from self.section.evaluate(points)
        return self._residuals(self.section.context.box.genomes(self.section.whole(points)))

    def _descend(self, outcome: Floats) -> Asking[End]:
        residuals = (yield from self._measure(self.point[None]))[0]
        scales = np.zeros(len(self.point))
        for _ in range(_MOST_ITERATIONS):
            steps = self.section.axis_steps(self.point, floor=1e-4)
            jacobian = ((yield from self._measure(self.point + np.diag(steps))) - residuals) / steps[:, None]
            # Remembering past slopes keeps a parameter whose effect fades from running away.
            scales = np.maximum(0.5 * scales, np.linalg.norm(jacobian, axis=1))
            if not 0 < scales.max() < np.inf:
                return End.HOPELESS
            scales = np.maximum(scales, 1e-12 * scales.max())
            axes, singular, _ = np.linalg.svd(lower_root(jacobian / scales[:, None]))
            directions, squares = axes / scales[:, None], np.append(singular**2, np.zeros(len(axes) - len(singular)))
            # A descent may crawl along a valley whose floor, by the linear model, lies below the best.
            floor = self.values[-1] - ((jacobian @ residuals @ directions) ** 2 / (squares + 1e-14)).sum()
            promising = floor < self.section.context.best_score[VALUE]
            reached = yield from self._advance(jacobian, scales, directions, squares, residuals)
            if reached is None or self.values[-2] - self.values[-1] <= _SETTLED * self.values[-1]:
                return End.CONVERGED
            residuals = reached
            if self._hopeless(latest=8, factor=300) or (self._hopeless(latest=2) and not promising):
                return End.HOPELESS
        return End.STALLED

    def _advance(
        self, jacobian: Floats, scales: Floats, directions: Floats, squares: Floats, residuals: Floats
    ) -> Asking[Floats | None]:
        """Raise the damping until a step gains, and return the residuals there."""
        lower, upper = self._room()
        for trial in range(_MOST_TRIALS):
            root = directions / np.sqrt(squares + self._damping)
            step = bounded_newton_step(root, jacobian @ residuals, lower, upper)
            if is_lost_in_rounding(step, self.point):
                return None
            probed = (yield from self._measure((self.point + _BEND_PROBE * step)[None]))[0]
            bend = ((probed - residuals) / _BEND_PROBE - step @ jacobian) / _BEND_PROBE
            correction = bounded_newton_step(root, jacobian @ bend, lower - step, upper - step)
            gentle = np.linalg.norm(correction * scales) <= _MOST_BEND / 2 * np.linalg.norm(step * scales)
            if gentle or np.abs(step).max() < 1e-7:  # over so short a step, the bend is only rounding
                point = self.section.clipped(self.point + step + (correction if gentle else 0.0))
                reached = (yield from self._measure(point[None]))[0]
                if reached @ reached < residuals @ residuals:
                    self._damping = max(self._damping / 5, 1e-20)
                    self._arrive(point, reached @ reached)
                    return reached
            self._damping *= 2 * 2**trial
        return None
