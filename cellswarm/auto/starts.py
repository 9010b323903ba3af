"""Where descents start: anywhere in the box, or a hop away from the best point."""

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.search.box import Box
from cellswarm.search.context import SearchContext

_CHOICE = 3  # points drawn anywhere, of which a descent takes the best
_LEAST_RATIO = 30  # of a gene's bounds, for it to span decades
_SHARE_BY_DECADE, _DRAWN_PER_GENE, _MOST_DRAWN = 0.9, 10, 100


def spans_decades(context: SearchContext) -> bool:
    """Such bounds are typical of a calibration, whose best basin is narrow and lies toward zero."""
    box = context.box
    return not len(box.discrete) and 2 * _wide_genes(box).sum() >= box.size


def _wide_genes(box: Box) -> Array:
    positive = (box.space.low > 0) & ~box.log_scaled
    return positive & (box.high > _LEAST_RATIO * box.low)


def _drawn_by_decade(context: SearchContext) -> Floats:
    box = context.box
    count, wide = context.in_whole_batches(min(_DRAWN_PER_GENE * box.size, _MOST_DRAWN)), _wide_genes(box)
    starts = box.uniform(context.rng, count)
    low, high = box.low[wide], box.high[wide]
    starts[:, wide] = low * (high / low) ** (starts[:, wide] - low)
    return starts


def draw_starts(context: SearchContext) -> Floats:
    box, rng = context.box, context.rng
    if spans_decades(context) and rng.random() < _SHARE_BY_DECADE:
        return _drawn_by_decade(context)
    kind = rng.random()
    if kind < 0.25:
        return box.around(rng, context.best, 1, 0.05)
    starts = box.uniform(rng, context.in_whole_batches(_CHOICE))
    if kind < 0.4:
        redrawn = rng.permutation(box.size) <= rng.integers((box.size + 1) // 2)
        return np.where(redrawn, starts[:1], context.best)
    return starts
