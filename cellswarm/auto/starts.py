"""Where descents start: anywhere in the box, or a hop away from the best point."""

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.search.context import SearchContext

_CHOICE = 3  # points drawn anywhere, of which a descent takes the best


def draw_starts(context: SearchContext) -> Floats:
    box, rng, kind = context.box, context.rng, context.rng.random()
    if kind < 0.25:
        return box.around(rng, context.best, 1, 0.05)
    starts = box.uniform(rng, context.in_whole_batches(_CHOICE))
    if kind < 0.4:
        redrawn = rng.permutation(box.size) <= rng.integers((box.size + 1) // 2)
        return np.where(redrawn, starts[:1], context.best)
    return starts
