"""Descent on a smooth function within bounds."""

import math
from itertools import pairwise

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.auto.local.curvature import Curvature, RecentCurvature, solved
from cellswarm.auto.local.descent import Descent, End
from cellswarm.auto.local.line import Samples, lowest, search_line
from cellswarm.auto.local.section import EPSILON, Section, is_lost_in_rounding
from cellswarm.compiling import kernel
from cellswarm.scores import VALUE
from cellswarm.search.context import Asking
from cellswarm.search.gaussian import MOST_CORRELATED

_PROBE = 1e-4  # the length of a finite difference, as a share of the last step
_INEXACT_PROBE = 4.0  # its least length where the curvature is 1, in roots of the value's error
_FLAT, _LONGEST_PROBE = 300.0, 0.05  # how long it may be in a flat direction: in steps along an axis, and of the box
_LONGEST_EXACT_PROBE = 1e-4  # of the box, where values have no error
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
            slope = float(gradient.dot(step))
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
            if np.count_nonzero(np.isfinite(gradient)) < size:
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
        error = section.context.exactness.of_value(value)
        probes = self._probes(self._curvature.root, previous, error)
        moves, rises = probes - point, (yield from section.evaluate(probes))[:, VALUE] - value
        if error:  # the probes are so long that the curvature has a part in their rises
            rises -= 0.5 * np.square(solved(self._curvature.root, moves.T)).sum(axis=0)
        return solved(moves, rises)

    def _probes(self, root: Floats, gradient: Floats, error: float) -> Floats:
        """A point in each direction of the curvature's root, as near as the value's rounding and error allow."""
        section, point, value = self.section, self.point, self.values[-1]
        noise = EPSILON * (abs(value) + np.abs(gradient).dot(np.abs(point)))
        length = max(
            2 * math.sqrt(noise), _INEXACT_PROBE * math.sqrt(error), _PROBE * math.sqrt(self.values[-2] - value)
        )
        longest = _LONGEST_EXACT_PROBE
        if error:
            longest = min(max(longest, _FLAT * np.abs(section.axis_steps(point, self.outcome)).min()), _LONGEST_PROBE)
        directions, cramped = np.empty(root.shape), np.zeros(len(point), bool)
        _aim(root, length, longest, point, section.low, section.high, directions, cramped)
        if not (count := np.count_nonzero(cramped)):
            return point + directions
        # Genes at a bound are probed alone and inward; the other directions are turned so as to leave them be.
        directions = np.linalg.qr(directions[:, cramped], "complete")[0].T @ directions
        directions[:, cramped] = 0.0
        directions[:count] = np.diag(section.axis_steps(point, self.outcome))[cramped]
        return section.clipped(point + directions)


@kernel
def _aim(
    root: Floats, length: float, longest: float, point: Floats, low: Floats, high: Floats, moves: Floats, cramped: Array
) -> None:
    """A move along each column of the root, by at most `longest` in any gene. `cramped` genes lack room for one."""
    for move in range(len(point)):
        scale = length
        for gene in range(len(point)):
            if scale * abs(root[gene, move]) > longest:
                scale = longest / abs(root[gene, move])
        for gene in range(len(point)):
            moves[move, gene] = scale * root[gene, move]
            size = abs(moves[move, gene])
            cramped[gene] |= (point[gene] - low[gene] < size) | (high[gene] - point[gene] < size)


def _rugged(samples: Samples, slope: float, steepness: float) -> bool:
    """The line is not convex, and it gained no more than its first slope would over a short distance."""
    slopes = [slope, *((fb - fa) / (b - a) for (a, fa), (b, fb) in pairwise(samples))]
    dented = any(later - earlier < _DENT * slope for earlier, later in pairwise(slopes))
    return dented and samples[0][1] - samples[lowest(samples)][1] < _SHORT * steepness
