"""Descent on a smooth function within bounds."""

import math

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.local.curvature import Curvature, RecentCurvature
from cellswarm.auto.local.descent import Descent, End
from cellswarm.auto.local.line import Samples, lowest, search_line
from cellswarm.auto.local.section import EPSILON, Section, is_lost_in_rounding
from cellswarm.scores import VALUE
from cellswarm.search.context import Asking
from cellswarm.search.gaussian import MOST_CORRELATED

_PROBE = 1e-4  # the length of a finite difference, as a share of the last step
_INEXACT_PROBE = 4.0  # its least length where the curvature is 1, in roots of the value's error
_FLAT, _LONGEST_PROBE = 300.0, 0.05  # how long it may be in a flat direction: in steps along an axis, and of the box
_UNSEEN = 0.3  # of the value's error: a smaller gain would not show
_WARY_ITERATIONS = 2
_SHORT, _DENT = 0.03, 0.05  # of the box; of the first slope


class QuasiNewton(Descent):
    """`reach` is the length of the first step. A `wary` descent gives up at once on rugged land."""

    def __init__(self, section: Section, reach: float, *, wary: bool) -> None:
        super().__init__(section)
        self._reach, self._wary = reach, wary
        self._curvature: Curvature | RecentCurvature = RecentCurvature(1.0)

    def _descend(self, outcome: Floats) -> Asking[End]:
        section, size = self.section, len(self.point)
        gradient = yield from self._gradient_along_axes()
        steepness = math.hypot(*gradient)
        if not 0 < steepness < np.inf:
            return End.RUGGED
        scale = self._reach / steepness
        self._curvature = Curvature(size, scale) if size <= MOST_CORRELATED else RecentCurvature(scale)
        for iteration in range(60 + 15 * min(size, MOST_CORRELATED)):
            point, value = self.point, self.values[-1]
            step = self._curvature.step(gradient, *self._room())
            slope = float(gradient @ step)
            error = section.context.exactness.of_value(value)
            if not -slope > max(4 * EPSILON * abs(value), _UNSEEN * error) or is_lost_in_rounding(step, point):
                return End.CONVERGED
            samples = yield from search_line(section, point, value, step, slope)
            length, lower = samples[lowest(samples)]
            if self._wary and iteration < _WARY_ITERATIONS and _rugged(samples, slope, math.hypot(*gradient)):
                return End.RUGGED
            if not length:
                return End.STALLED
            self._arrive(section.clipped(point + length * step), lower)
            self.outcome = np.array([0.0, lower])
            if self._hopeless():
                return End.HOPELESS
            previous, gradient = gradient, (yield from self._gradient(gradient))
            if not np.isfinite(gradient).all():
                return End.STALLED
            self._curvature.learn(self.point - point, gradient - previous)
        return End.STALLED

    def _gradient_along_axes(self) -> Asking[Floats]:
        return (yield from self.section.slopes(self.point, self.outcome))[:, VALUE]

    def _gradient(self, previous: Floats) -> Asking[Floats]:
        """Measured along directions of equal curvature, so that steep ones do not drown flat ones in error."""
        if not isinstance(self._curvature, Curvature):
            return (yield from self._gradient_along_axes())
        section, point, value = self.section, self.point, self.values[-1]
        noise = EPSILON * (abs(value) + np.abs(previous) @ np.abs(point))
        error, axis_steps = section.context.exactness.of_value(value), section.axis_steps(point, self.outcome)
        length = max(
            2 * math.sqrt(noise), _INEXACT_PROBE * math.sqrt(error), _PROBE * math.sqrt(self.values[-2] - value)
        )
        longest = min(max(1e-4, _FLAT * np.abs(axis_steps).min()), _LONGEST_PROBE) if error else 1e-4
        directions = self._curvature.root.T * length
        directions *= np.minimum(1.0, longest / np.abs(directions).max(axis=1, keepdims=True))
        cramped = np.minimum(point - section.low, section.high - point) < np.abs(directions).max(axis=0)
        if count := np.count_nonzero(cramped):
            # Genes at a bound are probed alone and inward; the other directions are turned so as to leave them be.
            directions = np.linalg.qr(directions[:, cramped], "complete")[0].T @ directions
            directions[:, cramped] = 0.0
            directions[:count] = np.diag(axis_steps)[cramped]
        probes = section.clipped(point + directions)
        rises = (yield from section.evaluate(probes))[:, VALUE] - value
        try:
            if error:  # the probes are so long that the curvature has a part in their rises
                rises -= 0.5 * np.square(np.linalg.solve(self._curvature.root, (probes - point).T)).sum(axis=0)
            return np.linalg.solve(probes - point, rises).astype(float)
        except np.linalg.LinAlgError:
            return np.full(len(point), np.nan)


def _rugged(samples: Samples, slope: float, steepness: float) -> bool:
    """The line is not convex, and it gained no more than its first slope would over a short distance."""
    lengths, values = np.array(samples).T
    slopes = np.append(slope, np.diff(values) / np.diff(lengths))
    return bool((np.diff(slopes) < _DENT * slope).any() and values[0] - values.min() < _SHORT * steepness)
