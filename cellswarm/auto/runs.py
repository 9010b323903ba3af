"""How the runs of the correlated automata begin, in the two stages of `auto` that consist of them."""

import math

import numpy as np

from cellswarm.arrays import Floats, Genomes
from cellswarm.search.correlated import WIDE, Beginning, Correlated, first_run
from cellswarm.search.gaussian import default_cells, lower_root

_GENERATIONS_PER_GENE = 30  # that a run needs at the least


def wide_run(stage: Correlated, least: int = 0) -> Beginning:
    """Runs with ever more cells see through ever larger ripples."""
    context, gaussian = stage.context, stage.gaussian
    if not stage.runs:
        genes, left = context.box.size, max(context.left, 0)
        against_noise = min(math.isqrt(left), 12 * genes) if context.noisy else 0
        # The descents have seen to smooth functions, so even the first run is for a rugged one.
        against_ripples = min(2 * default_cells(genes), left // (_GENERATIONS_PER_GENE * genes))
        cells = max(stage.more_cells(), against_noise, against_ripples, least)
        return first_run(context, cells) if context.noisy else Beginning(cells, context.best, WIDE)
    mean = context.box.clipped(gaussian.mean) if context.noisy else context.best
    if stage.futile:
        mean = context.box.uniform(context.rng, 1)[0]
    return Beginning(max(stage.more_cells(), least), mean, WIDE / (1 + stage.runs % 2), _rounder(gaussian.root))


def nearby_run(stage: Correlated, least: int = 0) -> Beginning:
    """A run with few cells, near the best point."""
    context = stage.context
    cells = int(default_cells(context.box.size) * 3 ** context.rng.random())
    return Beginning(max(cells, least), context.best, WIDE * 0.03 ** context.rng.random())


def favourite(wide: Correlated) -> tuple[Genomes, Floats] | None:
    """Under noise, the middle of the trials is a better guess than the luckiest of them."""
    context = wide.context
    if not context.noisy:
        return None
    point = wide.gaussian.mean if wide.gaussian.age > 5 else context.favourite
    return context.box.genomes(point[None])[0], np.full(2, np.inf)


def _rounder(root: Floats) -> Floats | None:
    """The last run's shape, made milder: much of it holds for the next run too."""
    if root.ndim == 1 or not np.isfinite(root).all():
        return None
    axes, lengths, _ = np.linalg.svd(root)
    return lower_root(axes * np.sqrt(np.maximum(lengths / lengths[0], 1e-2)))
