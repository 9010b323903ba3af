"""The evaluations that a trust-region descent can use, and the choice of those that enter its models."""

from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.auto.local.section import Section
from cellswarm.compiling import kernel
from cellswarm.scores import VALUE

_APART = 0.015  # of a point's distance from the centre: a point that is nearer than this to another adds little
_LONG_PROBE = 0.05  # of the box; a shorter move may leave a printed response as it was
_MOST_READ = 600
_FIRST_PER_GENE = 4  # points among which the probes along the axes are looked for


class Nearest(NamedTuple):
    rows: Ints
    scale: float
    """The distance, in the metric, within which there are enough points for a gradient."""


class Neighbourhood:
    """The points of a section whose responses are all finite. `columns` are those responses' places in an outcome."""

    def __init__(self, section: Section, outcome: Floats) -> None:
        context, box = section.context, section.context.box
        self.columns = VALUE + np.flatnonzero(np.isfinite(outcome[VALUE:]))
        genomes, outcomes = context.evaluations()
        responses = outcomes[:, self.columns]
        in_section = (genomes == box.genomes(section.whole(section.start[None])))[:, box.discrete].all(axis=1)
        usable = np.flatnonzero(in_section & np.isfinite(responses).all(axis=1))
        if len(usable) > _MOST_READ:  # the first points are spread widely, and hold the probes
            usable = np.append(usable[: _MOST_READ // 2], usable[-_MOST_READ // 2 :])
        self.points, self.responses = (genomes[usable] / box.width)[:, box.reals], responses[usable]
        if not len(usable):  # the start is a known trial that the models may not read
            self.add(section.start, outcome)

    def add(self, point: Floats, outcome: Floats) -> Floats | None:
        """Returns the outcome's responses, unless they are unusable."""
        responses = outcome[self.columns]
        if not np.isfinite(responses).all():
            return None
        self.points = np.concatenate([self.points, point[None]])
        self.responses = np.concatenate([self.responses, responses[None]])
        return responses

    def nearest(self, centre: Floats, whitening: Floats, count: int, least: float) -> Nearest:
        """Up to that many points, each at least so far from the centre."""
        offsets = (self.points - centre) @ whitening.T
        distances, rows = np.sqrt(np.einsum("ij,ij->i", offsets, offsets)), np.empty(count, np.int64)
        order = distances.argsort(kind="stable")[np.count_nonzero(distances < least) :]
        rows = rows[: _choose_apart(offsets, distances, order, rows)]
        return Nearest(rows, float(distances[rows[min(len(centre), len(rows) - 1)]]) if len(rows) else 0.0)

    def _probes(self) -> tuple[Array, Array]:
        """For each pair of points that lie far apart along one axis: that axis, and the responses that differ."""
        genes = self.points.shape[1]
        points, responses = (each[: _FIRST_PER_GENE * genes + 20] for each in (self.points, self.responses))
        moves = np.abs(points[:, None] - points)
        first, second = np.nonzero((np.count_nonzero(moves > 1e-14, axis=2) == 1) & (moves.max(axis=2) > _LONG_PROBE))
        return moves[first, second] > _LONG_PROBE, responses[first] != responses[second]

    def unprobed_genes(self) -> Ints:
        return np.flatnonzero(~self._probes()[0].any(axis=0))

    def dependence(self) -> Array:
        """Which genes each response may depend on: all but those along which probes have left it as it was."""
        moved, changed = self._probes()
        depends = (changed.T @ moved) | ~moved.any(axis=0)
        depends[~depends.any(axis=1)] = True  # a response that never changed is on a plateau
        return depends

    def half_bands(self) -> Floats:
        """An equality is two margins with a constant sum. This is how far inside both a point can be, or infinity."""
        margins = self.responses[:, 1:]
        changes, sizes = margins - margins[0], np.abs(margins).max(axis=0)
        signature = np.linspace(1, 2, len(margins)) @ changes
        opposed = np.abs(signature[:, None] + signature) < 1e-9 * sizes * (signature != 0)
        return np.where(opposed, -(margins[0][:, None] + margins[0]) / 2, np.inf).min(axis=1, initial=np.inf).clip(0)


@kernel
def _choose_apart(offsets: Floats, distances: Floats, order: Ints, chosen: Ints) -> int:
    """Fill `chosen` with rows in that order, less the near twins of earlier ones. Returns how many there are."""
    count = 0
    for row in order:
        distinct = True
        for other in chosen[:count]:
            if distinct and distances[row] - distances[other] < _APART * distances[row]:
                square = 0.0
                for gene in range(offsets.shape[1]):
                    square += (offsets[row, gene] - offsets[other, gene]) ** 2
                distinct = square >= (_APART * distances[row]) ** 2
        if distinct:
            chosen[count] = row
            count += 1
            if count == len(chosen):
                break
    return count
