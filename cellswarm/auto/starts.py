"""Where descents start: anywhere in the box, or a hop away from the best point."""

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.search.context import SearchContext

_CHOICE = 3  # points drawn anywhere, of which a descent takes the best
_MOST_SWAPPED = 50  # genes, among whose pairs one is chosen


def draw_starts(context: SearchContext, *, fit: bool) -> Floats:
    box, rng, kind = context.box, context.rng, context.rng.random()
    if kind < (0.1 if fit else 0.25):
        return box.around(rng, context.best, 1, 0.05)
    if fit and kind < 0.25 and len(swapped := _swapped(context)):
        return swapped
    starts = box.uniform(rng, context.in_whole_batches(_CHOICE))
    if fit:  # its bounds are often generous by powers of ten
        origin, decades = box.clipped(np.zeros(box.size)), 4 * rng.random() ** 2
        starts = origin + (starts - origin) * 10 ** (-decades * rng.random(starts.shape))
    if kind < (0.6 if fit else 0.4):
        redrawn = rng.permutation(box.size) <= rng.integers((box.size + 1) // 2)
        return np.where(redrawn, starts[:1], context.best)
    return starts


def _swapped(context: SearchContext) -> Floats:
    """The best point with the values of two genes exchanged, if any fit each other's bounds.

    A fit's terms are often alike, and a descent cannot make two of them trade places.
    """
    box = context.box
    genes = context.rng.permutation(box.size)[:_MOST_SWAPPED]
    placed = (context.best * box.width)[genes, None] / box.width[genes]  # row's value in column's place
    fits = (box.low[genes] < placed) & (placed < box.high[genes])
    pairs = np.argwhere(np.triu(fits & fits.T, 1))
    if not len(pairs):
        return np.empty((0, box.size))
    (one, other), point = context.rng.choice(pairs), context.best.copy()
    point[genes[one]], point[genes[other]] = placed[other, one], placed[one, other]
    return point[None]
