"""The search along each axis, with many places on every axis under way at once."""

import math

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto import axes
from cellswarm.scores import VALUE
from cellswarm.search.context import Asking, SearchContext
from cellswarm.search.offer import Drawn, Offer
from cellswarm.search.state import Stateful

_MOST_GENES = 64  # with more, one place on each axis already fills the workers
_MOST_PLACES = 16  # under way on one axis
_DIPS_AT_ONCE = 2
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly, however many are taken


class Axes(Stateful):
    """What it knows of each axis it reads from the archive: the points that differ from `base` in that gene alone."""

    saved = ("tested", "wanted", "base", "value", "spent", "last_gain", "expected")

    def __init__(self, context: SearchContext) -> None:
        self._context, self._offer = context, Offer(self._draw)
        self.breadth = _MOST_PLACES * context.box.size
        self.tested, self.wanted = context.noisy or context.constrained, False
        self.base, self.value = context.best_genome, np.inf
        self.spent = self.last_gain = 0
        self.expected = 0.0
        """How the value changes when the best places of all axes are joined."""
        self._drawn: Drawn = []

    def test(self) -> Asking[bool]:
        """It needs no earlier result, so its points are among the first."""
        context = self._context
        points = np.vstack([context.best, axes.crossed(context, context.best)])
        values = (yield from context.evaluate(points))[:, VALUE]
        self.tested, self.wanted = True, not context.constrained and axes.adds_up(values[1:], values[0])
        return False

    def step(self) -> Asking[bool]:
        context, genes = self._context, self._context.box.size
        if genes > _MOST_GENES:
            yield from axes.search_axes(context)
            self.wanted = False
            return True
        if self.value == np.inf:
            self.base, self.value = context.best_genome, context.best_score[VALUE]
        one_dip = self._plan()
        awaited = max(min(genes, context.workers) // 2, self._offer.open // 6, genes // 4, 1)
        arrivals = yield from context.collect(self._offer, awaited)
        self.spent += len(arrivals)
        rounds, lag = (self.spent - self.last_gain) / genes, 2 * self._offer.open / genes
        patience = axes.ROUNDS_FOR_ONE_DIP if one_dip else axes.PATIENCE
        interact = any(
            note is not None and axes.misses(outcome[VALUE] - self.value, *note) for _, note, outcome in arrivals
        )
        self.wanted = (
            bool(arrivals) and not interact and rounds < patience + lag and self.spent < axes.MOST_ROUNDS * genes * 2
        )
        return not self.wanted

    def _draw(self) -> Drawn:
        return self._drawn

    def _plan(self) -> bool:
        """Choose the next points. Returns whether no axis has shown more than one dip."""
        context, box = self._context, self._context.box
        lines = self._lines()
        expected = sum(rises.min() for _, rises in lines)
        noise = axes.rounding(self.value, expected)
        if expected < self.expected - noise:
            self.expected, self.last_gain = expected, self.spent
        count = math.ceil(2 * min(context.workers, self.breadth) / box.size) + 2
        places = np.array(
            [_next_places(box.low[gene], box.high[gene], *line, noise, count) for gene, line in enumerate(lines)]
        )
        genomes = np.tile(self.base, (count, box.size, 1))
        genomes[:, np.arange(box.size), np.arange(box.size)] = places.T * box.width
        genomes = box.snapped(genomes[:, context.rng.permutation(box.size)].reshape(-1, box.size))
        joined = np.array([[places[rises.argmin()] for places, rises in lines]])
        self._drawn = [(box.genomes(joined)[0], (expected, box.size * noise)), *((genome, None) for genome in genomes)]
        return all(axes.dips(rises[None], noise).sum() <= 1 for _, rises in lines)

    def _lines(self) -> list[tuple[Floats, Floats]]:
        """For each axis, the places tried, in order, and how the value rises there."""
        genomes, outcomes = self._context.evaluations()
        moved = genomes != self.base
        single, lines = moved.sum(axis=1) == 1, []
        for gene, width in enumerate(self._context.box.width):
            rows = single & moved[:, gene]
            places, first = np.unique(np.append(self.base[gene], genomes[rows, gene]) / width, return_index=True)
            lines.append((places, np.append(0.0, outcomes[rows, VALUE] - self.value)[first]))
        return lines


def _next_places(low: float, high: float, places: Floats, rises: Floats, noise: float, count: int) -> Floats:
    """The bounds, the bottoms of the deepest dips, the middles of the likeliest intervals, and then a grid."""
    wanted = [side for side in (low, high) if np.abs(places - side).min() > 1e-12]
    if len(places) >= 3:
        middles, hardness, vertices, bottoms = (
            row[0] for row in axes.candidates(places[None], rises[None], noise, any_bowl=len(places) < 6)
        )
        deepest = bottoms.argsort()[:_DIPS_AT_ONCE]
        wanted += [*vertices[deepest[bottoms[deepest] < -noise]], *middles[hardness.argsort()[:count]]]
    wanted += list(low + (high - low) * ((0.5 + _GOLDEN * np.arange(count)) % 1))
    return np.array(wanted[:count])
