"""The box as a search sees it: every gene divided by its range, so that all sides have length 1.

The box is not moved to the origin, which would cost the precision that floats have near zero.
"""

import math

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.coding import real_coding
from cellswarm.compiling import kernel
from cellswarm.space import CHOICE, LOG, LOG_INT, SHARE, Space
from cellswarm.space.enumeration import every_point

_SAMPLES = 32


@kernel
def _scale_and_clip(points: Floats, width: Floats, low: Floats, high: Floats, genomes: Floats) -> None:
    for row in range(len(points)):
        for gene in range(len(width)):
            value = points[row, gene] * width[gene]
            value = value if value > low[gene] else low[gene]  # also for NaN
            genomes[row, gene] = (value if value < high[gene] else high[gene]) + 0.0


class Box:
    def __init__(self, space: Space) -> None:
        self.size, self.levels = space.genes, space.levels
        self.width = np.maximum(space.high - space.low, np.finfo(float).tiny)
        # Rounded outward, so that a point on a side becomes exactly the bound.
        self.low = np.nextafter(space.low / self.width, -np.inf)
        self.high = np.nextafter(space.high / self.width, np.inf)
        self.reals, self.discrete = np.flatnonzero(space.levels == 0), np.flatnonzero(space.levels)
        self.unordered, self.log_scaled = space.kinds == CHOICE, space.kinds == LOG
        self.count = math.inf if len(self.reals) else math.prod(map(float, space.levels))
        """How many points the box holds."""
        self._logarithmic = np.flatnonzero(space.kinds == LOG_INT)
        self._first = np.where(space.kinds == LOG_INT, space.slots.low[space.free], 0.0)[self.discrete]
        self._gene_low, self._gene_high = space.low, space.high
        self.space, self._coding = space, real_coding(space, np.empty((0, space.size)))
        self._points = every_point(space) if space.structured else None
        if space.structured:
            self.count = math.inf if self._points is None else len(self._points)
        sparse = [place for place in space.shares if (place.variable.most or place.size) < place.size]
        self._sparse = [np.flatnonzero(np.isin(space.free, range(place.first, place.span.stop))) for place in sparse]
        self.of_shares, self.has_sparse_shares = space.kinds == SHARE, bool(sparse)
        self.usual_size = self.size
        """How many genes a point has, at most, whose variables are present."""
        if space.conditions:
            samples = self.genomes(self.uniform(np.random.default_rng(0), _SAMPLES))
            self.usual_size -= int(space.absent_slots(self._coding.points(samples))[:, space.free].sum(axis=1).min())

    def genomes(self, points: Floats) -> Floats:
        return self.snapped(points * self.width)

    def compiled_genomes(self, points: Floats) -> Floats:
        """The same as `genomes`, in one pass of a kernel."""
        genomes = np.empty(points.shape)
        _scale_and_clip(np.ascontiguousarray(points), self.width, self._gene_low, self._gene_high, genomes)
        return self._canonical(genomes)

    def snapped(self, genomes: Floats) -> Floats:
        """The nearest genomes in the box, such that equal points have equal bytes. Adding 0 turns -0 into 0."""
        return self._canonical(np.fmin(np.fmax(genomes, self._gene_low), self._gene_high) + 0.0)

    def _canonical(self, genomes: Floats) -> Floats:
        if self.space.orderings or self.space.shares:
            self._coding.canonical(genomes)
        if len(self.discrete) or self.space.conditions:
            return self.at_levels(genomes, self.levels_of(genomes))
        return genomes

    def every_genome(self) -> Floats:
        """For a box whose `count` is small."""
        if self._points is not None:
            return self.snapped(self._coding.genomes_of(self._points))
        levels = np.indices(self.levels.tolist(), float).reshape(self.size, -1).T
        return self.at_levels(np.empty(levels.shape), levels)

    def pattern(self, points: Floats) -> Floats:
        """What no descent changes: the discrete genes, and which shares are above 0 where only some may be."""
        return np.hstack([points[..., self.discrete], *(points[..., genes] > 0 for genes in self._sparse)])

    def exchanges(self, rng: np.random.Generator, genome: Floats, most: int) -> Floats:
        """Up to that many genomes for each set of shares, in which one share gives its amount to one that was 0."""
        found = [np.empty((0, self.size))]
        for genes in self._sparse:
            used, unused = genes[genome[genes] > 0], genes[genome[genes] == 0]
            pairs = rng.choice(len(used) * len(unused), min(most, len(used) * len(unused)), replace=False)
            givers, takers, rows = used[pairs % len(used)], unused[pairs // len(used)], np.arange(len(pairs))
            exchanged = np.tile(genome, (len(pairs), 1))
            exchanged[rows, takers], exchanged[rows, givers] = genome[givers], 0.0
            found.append(self.snapped(exchanged))
        return np.vstack(found)

    def levels_of(self, genomes: Floats) -> Floats:
        """Which of its values each discrete gene has, counted from 0."""
        counts = genomes.copy()
        counts[:, self._logarithmic] = np.exp(genomes[:, self._logarithmic])
        return np.rint(counts[:, self.discrete]) - self._first

    def at_levels(self, genomes: Floats, levels: Floats) -> Floats:
        """Set the discrete genes, in place."""
        genomes[:, self.discrete] = levels.clip(0, self.levels[self.discrete] - 1) + self._first
        genomes[:, self._logarithmic] = np.log(genomes[:, self._logarithmic])
        return self._coding.canonical(genomes) if self.space.structured else genomes

    def clipped(self, points: Floats) -> Floats:
        return np.fmin(np.fmax(points, self.low), self.high)

    def uniform(self, rng: np.random.Generator, count: int) -> Floats:
        return self.low + rng.random((count, self.size))

    def latin(self, rng: np.random.Generator, count: int) -> Floats:
        """Uniform points, one in each of `count` slices of every side."""
        slices = rng.random((count, self.size)).argsort(axis=0)
        return self.low + (slices + rng.random((count, self.size))) / count

    def around(self, rng: np.random.Generator, point: Floats, count: int, least: float = 0.01) -> Floats:
        """Points that differ from one in some genes, each by a distance of its own, from `least` to half a side."""
        shape = count, self.size
        draws = rng.random(shape)
        changed = draws <= np.maximum(rng.random((count, 1)) ** 2, draws.min(axis=1, keepdims=True))
        moves = rng.standard_normal(shape) * least * (0.5 / least) ** rng.random((count, 1))
        if len(self.discrete):
            one_level = np.where(self.levels > 0, 1 / np.maximum(self.levels, 1), 0.0)
            moves = np.copysign(np.maximum(np.abs(moves), one_level), moves)
            moves = np.where(self.unordered, self.uniform(rng, count) - point, moves)
        return self.clipped(point + changed * moves)
