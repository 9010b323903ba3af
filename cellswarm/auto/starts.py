"""Where descents start: anywhere in the box, or a hop away from the best point."""

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.search.arena import Arena

_CHOICE = 3  # points drawn anywhere, of which a descent takes the best
_MOST_SWAPPED = 50  # genes, among whose pairs one is chosen


def draw_starts(arena: Arena, *, fit: bool) -> Floats:
    box, rng, kind = arena.box, arena.rng, arena.rng.random()
    if kind < (0.1 if fit else 0.25):
        return box.around(rng, arena.best, 1, 0.05)
    if fit and kind < 0.25 and len(swapped := _swapped(arena)):
        return swapped
    starts = box.uniform(rng, arena.in_whole_batches(_CHOICE))
    if fit:  # its bounds are often generous by powers of ten
        origin, decades = box.clipped(np.zeros(box.size)), 4 * rng.random() ** 2
        starts = origin + (starts - origin) * 10 ** (-decades * rng.random(starts.shape))
    if kind < (0.6 if fit else 0.4):
        redrawn = rng.permutation(box.size) <= rng.integers((box.size + 1) // 2)
        return np.where(redrawn, starts[:1], arena.best)
    return starts


def _swapped(arena: Arena) -> Floats:
    """The best point with the values of two genes exchanged, if any fit each other's bounds.

    A fit's terms are often alike, and a descent cannot make two of them trade places.
    """
    box = arena.box
    genes = arena.rng.permutation(box.size)[:_MOST_SWAPPED]
    placed = (arena.best * box.width)[genes, None] / box.width[genes]  # row's value in column's place
    fits = (box.low[genes] < placed) & (placed < box.high[genes])
    pairs = np.argwhere(np.triu(fits & fits.T, 1))
    if not len(pairs):
        return np.empty((0, box.size))
    (one, other), point = arena.rng.choice(pairs), arena.best.copy()
    point[genes[one]], point[genes[other]] = placed[other, one], placed[one, other]
    return point[None]
