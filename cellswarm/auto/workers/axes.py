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
_MOST_PLACES = 32  # under way on one axis
_DIPS_AT_ONCE = 2
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly, however many are taken


class Axes(Stateful):
    """What it knows of each axis it reads from the archive: the points that differ from `base` in that gene alone."""

    saved = ("tested", "wanted", "base", "value", "spent", "last_gain", "expected")

    def __init__(self, context: SearchContext) -> None:
        self._context, self._drawn = context, Drawn()
        self._offer, self.breadth = Offer(lambda: self._drawn), _MOST_PLACES * context.box.size
        self.tested, self.wanted = context.noisy or context.constrained, False
        self.base, self.value = context.best_genome, np.inf
        self.spent = self.last_gain = 0
        self.expected = 0.0
        """How the value changes when the best places of all axes are joined."""

    def test(self) -> Asking[bool]:
        """Whether the genes add up. It needs no earlier result, so its points are among the first."""
        context = self._context
        points = np.vstack([context.best, axes.crossed(context, context.best)])
        values = (yield from context.evaluate(points))[:, VALUE]
        self.tested, self.wanted = True, not context.constrained and axes.adds_up(context, values[1:], values[0])
        return False

    def step(self) -> Asking[bool]:
        context, offer, genes = self._context, self._offer, self._context.box.size
        if genes > _MOST_GENES:
            yield from axes.search_axes(context)
            self.wanted = False
            return True
        if self.value == np.inf:
            self.base, self.value = context.best_genome, context.best_score[VALUE]
        patience = axes.ROUNDS_FOR_ONE_DIP if self._plan() else axes.PATIENCE
        arrivals = yield from context.collect(offer, max(genes // 2, offer.open // 6, 1))
        self.spent += len(arrivals)
        interact = any(axes.misses(outcome[VALUE] - self.value, *note) for _, note, outcome in arrivals if note)
        fruitless = self.spent - self.last_gain >= patience * genes + 2 * offer.open
        self.wanted = bool(arrivals) and not (interact or fruitless or self.spent > 2 * axes.MOST_ROUNDS * genes)
        return not self.wanted

    def _plan(self) -> bool:
        """Choose the next points. Returns whether no axis has shown more than one dip."""
        context, box, lines = self._context, self._context.box, self._lines()
        expected = sum(rises.min() for _, rises in lines)
        noise = axes.rounding(context, self.value, expected)
        if expected < self.expected - noise:
            self.expected, self.last_gain = expected, self.spent
        count, wishes = math.ceil(2 * min(context.workers, self.breadth) / box.size) + 2, []
        for gene in context.rng.permutation(box.size).tolist():
            tried, rises = lines[gene]
            urgent, others = _next_places(box.low[gene], box.high[gene], tried, rises, noise, count)
            wishes += [(0, gene, place) for place in urgent]
            wishes += [(rank, gene, place) for rank, place in enumerate(others, 1)]
        _, genes, places = zip(*sorted(wishes, key=lambda wish: wish[0]), strict=True)
        genomes = np.tile(self.base, (len(genes), 1))
        genomes[np.arange(len(genes)), genes] = np.array(places) * box.width[list(genes)]
        joined = box.genomes(np.array([[places[rises.argmin()] for places, rises in lines]]))[0]
        self._drawn = [(joined, (expected, box.size * noise)), *((genome, None) for genome in box.snapped(genomes))]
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


def _next_places(
    low: float, high: float, places: Floats, rises: Floats, noise: float, count: int
) -> tuple[list[float], list[float]]:
    """The urgent ones: the bounds, and the bottoms of the deepest dips. Then the likeliest intervals, or a grid."""
    urgent = [side for side in (low, high) if np.abs(places - side).min() > 1e-12]
    grid = (low + (high - low) * ((0.5 + _GOLDEN * np.arange(count)) % 1)).tolist()
    if len(places) < 3:
        return urgent, grid
    found = axes.candidates(places[None], rises[None], noise, any_bowl=len(places) < 6)
    middles, hardness, vertices, bottoms = (rows[0] for rows in found)
    deepest = bottoms.argsort()[:_DIPS_AT_ONCE]
    urgent += vertices[deepest[bottoms[deepest] < -noise]].tolist()
    return urgent, [*middles[hardness.argsort()].tolist(), *grid][:count]
