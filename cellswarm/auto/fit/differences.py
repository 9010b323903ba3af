"""A fit's residuals and their differences, with steps that suit each parameter's size and the residuals' noise."""

import math

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.local.section import EPSILON, Section
from cellswarm.scores import VALUE
from cellswarm.search.archive import MARGINS
from cellswarm.search.context import Asking

_LEAST_STEP, _MOST_STEP = 3e-8, 0.05  # as shares of a parameter's size
_PROBE_STEP = 1e-6
_SIZE_AT_ZERO = 1e-4  # of the box
_PROBE_GROWTH, _STEP_GROWTH = 30.0, 1e4  # of a step that changed too little
_MOST_LENGTHENING = 5e3  # of the step of a gene with little effect


def norm(vector: Floats) -> float:
    return math.sqrt(vector @ vector)


def row_norms(matrix: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix))


class Differences:
    """Points are those of the section. A Jacobian has a row per real gene."""

    def __init__(self, section: Section) -> None:
        self.section, self.context, self.memory = section, section.context, section.context.calibration
        box = self.context.box
        self._folds = np.where(box.log_scaled, np.minimum(1 / box.width, 1.0), 0.0)[box.reals]
        self.outcomes = np.empty((0, MARGINS))
        """Those of the latest points."""

    def residuals(self, points: Floats) -> Asking[Floats]:
        """A row per point, which is NaN if it gave none."""
        return self.residuals_of_whole(self.section.whole(points))

    def residuals_of_whole(self, points: Floats) -> Asking[Floats]:
        """For points of the whole box."""
        context, memory = self.context, self.memory
        genomes = context.box.genomes(points)
        if memory.formula:
            self.outcomes = yield from context.evaluate_genomes(genomes)
            rows = memory.formula(genomes)
            rows[self.outcomes[:, VALUE] == np.inf] = np.nan
            return rows
        memory.announce(genomes)
        self.outcomes = yield from context.evaluate_genomes(genomes)
        rows = np.full((len(points), len(memory.residuals)), np.nan)
        for row, residuals in enumerate(memory.take(genomes)):
            if residuals is not None:
                rows[row] = residuals
        return rows

    def residuals_near(self, point: Floats) -> Asking[tuple[Floats, Floats]]:
        """The point and its residuals. If only its score was kept, a point right beside it stands in."""
        memory, whole = self.memory, self.section.whole(point[None])[0]
        if len(memory.genome) and np.array_equal(memory.genome / self.context.box.width, whole):
            return point, memory.residuals
        residuals = (yield from self.residuals(point[None]))[0]
        if np.isnan(residuals[0]) and self.outcomes[0, VALUE] < np.inf:
            point = point + self.inward(point, self.varied(1e-12 * np.maximum(np.abs(point), 1e-12)))
            residuals = (yield from self.residuals(point[None]))[0]
        return point, residuals

    def sizes(self, point: Floats) -> Floats:
        """How far each gene must move to change its parameter by itself, at most the side of the box."""
        sizes = np.where(self._folds > 0, self._folds, np.minimum(np.abs(point), 1.0))
        return np.where(sizes > 1e-100, sizes, _SIZE_AT_ZERO)

    def varied(self, steps: Floats) -> Floats:
        """A point that was evaluated before is answered without its residuals, so no step is taken twice."""
        return steps * (1 - 0.1 * self.context.rng.random(len(steps)))

    def inward(self, point: Floats, steps: Floats, count: int = 1) -> Floats:
        """Turned round where that many of them would leave the box."""
        ends = point + count * steps
        return np.where((ends > self.section.high) | (ends < self.section.low), -steps, steps)

    def noise(self, point: Floats, residuals: Floats, steps: Floats, order: int) -> Asking[float]:
        """The length of the residuals' noise, from their difference of that order along a line (Moré and Wild)."""
        signs, noise = self.context.rng.choice([-1.0, 1.0], len(point)), 0.0
        for _ in range(3):
            steps = np.clip(steps, 16 * EPSILON * np.abs(point), 0.4 / order)
            line = self.inward(point, signs * self.varied(steps), order)
            rows = np.vstack([residuals, (yield from self.residuals(point + np.outer(np.arange(1, order + 1), line)))])
            if np.isnan(rows).any():
                signs = -signs
                continue
            noise = norm(np.diff(rows, order, axis=0)[0]) / math.sqrt(math.comb(2 * order, order))
            moved, share = norm(rows[-1] - rows[0]) / order, float(np.max(steps / self.sizes(point)))
            if moved > 0:
                self.memory.roughness = noise * share / max(moved, noise)
            # Few printed digits hide a short step, and their noise with it.
            if (rows[1:] != rows[:-1]).sum() > 0.5 * order * (rows[-1] != rows[0]).sum() and moved > 3 * noise:
                break
            steps = steps * _PROBE_GROWTH
        self.memory.probed_at = float(residuals @ residuals)
        return noise

    def probe_noise(self, point: Floats, residuals: Floats) -> Asking[None]:
        yield from self.noise(point, residuals, _PROBE_STEP * self.sizes(point), order=3)

    def jacobian(self, point: Floats, residuals: Floats, norms: Floats | None) -> Asking[Floats]:
        """By forward differences. `norms` are those of an earlier Jacobian's rows. A row that failed is zero."""
        sizes = self.sizes(point)
        share = np.full(len(point), max(_LEAST_STEP, math.sqrt(self.memory.roughness)))
        if norms is not None and 0 < (effects := norms * sizes).max() < np.inf:
            share *= np.minimum(np.sqrt(effects.max() / effects), _MOST_LENGTHENING)
        steps = np.maximum(np.minimum(share, _MOST_STEP) * sizes, 64 * EPSILON * np.abs(point))
        steps, genes = self.inward(point, self.varied(steps)), np.arange(len(point))
        jacobian = np.zeros((len(point), len(residuals)))
        for _ in range(2):
            moved = self.section.clipped(point + np.diag(steps)[genes])
            changes = (yield from self.residuals(moved)) - residuals
            lengths = row_norms(changes)
            usable = np.isfinite(lengths) & (lengths > 0)
            jacobian[genes[usable]] = changes[usable] / (moved - point).sum(axis=1)[usable, None]
            lost = lengths <= 1e3 * EPSILON * norm(residuals)
            steps[genes[lost]] = np.minimum(np.abs(steps[genes[lost]]) * _STEP_GROWTH, _MOST_STEP)
            steps[genes[~np.isfinite(lengths)]] *= -1
            steps, genes = self.inward(point, steps), genes[lost | ~np.isfinite(lengths)]
            if not len(genes):
                break
        return jacobian
