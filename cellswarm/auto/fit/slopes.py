"""The slopes at a fit's best point, by differences of second order, with steps that balance noise and curvature."""

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.auto.fit.differences import Differences, norm, row_norms
from cellswarm.auto.local.section import EPSILON, Section
from cellswarm.method import Slopes
from cellswarm.search.archive import MARGINS, widened
from cellswarm.search.context import Asking, SearchContext

_NOISE_ORDER, _NOISE_STEP = 4, 1e-3
_MOST_ROUNDS = 4
_MOST_STEP = 0.24  # of the box, so that two fit on one side of any point
_GOOD_ERROR = 1e-7


def usual_cost(context: SearchContext) -> int:
    """The evaluations of a measurement in which half of the steps are corrected once."""
    return 3 * len(context.box.reals) + _NOISE_ORDER + 1


def measure_slopes(context: SearchContext) -> Asking[None]:
    """Leave them in the context's calibration, even if they are of no use: they are not measured twice."""
    memory, box = context.calibration, context.box
    genome, residuals = memory.genome, memory.residuals
    differences = Differences(Section(context, genome / box.width))
    point = differences.section.start
    sizes, outcome = differences.sizes(point), (yield from context.evaluate_genomes(genome[None]))[0]
    norms = row_norms(memory.jacobian)
    reach = np.fmin(norm(residuals) / norms, 1.0)  # the move that changes the residuals by their own size
    lengths = np.maximum(sizes, np.minimum(reach, 1e3 * sizes))
    noise = yield from differences.noise(point, residuals, np.fmin(reach, _NOISE_STEP * lengths), _NOISE_ORDER)
    noise = max(noise, EPSILON * (norm(residuals) + float(norms @ np.maximum(np.abs(point), sizes))), 1e-300)
    steps = np.fmin(_balanced(noise, norms, lengths), 0.1 * lengths)
    table, errors = np.zeros((len(point), len(residuals) + len(outcome) - MARGINS)), np.full(len(point), np.inf)
    genes, centre, count = np.arange(len(point)), np.append(residuals, outcome[MARGINS:]), len(residuals)
    for _ in range(_MOST_ROUNDS):
        steps = differences.varied(np.clip(steps, 16 * EPSILON * np.abs(point[genes]), _MOST_STEP))
        first, second, one_sided = yield from _derivatives(differences, centre, genes, steps)
        slope, bend = row_norms(first[:, :count]), row_norms(second[:, :count])
        # A gene's length is the move over which its slope changes by itself. A bend within the noise only bounds it.
        length = slope / np.maximum(bend - 3 * noise / steps**2, 0.5 * noise / steps**2)
        error = np.where(one_sided, 2.5, 0.7) * noise / (slope * steps) + (steps / length) ** 2 / 3
        better = error < errors[genes]
        table[genes[better]], errors[genes[better]] = first[better], error[better]
        wanted = np.where(
            slope > 0, _balanced(noise, slope, np.where(bend * steps**2 > 4 * noise, length, 30 * length)), 100 * steps
        )
        wanted = np.minimum(np.where(np.isnan(slope), steps / 30, wanted), _MOST_STEP)
        again = ~(errors[genes] < _GOOD_ERROR) & (np.abs(np.log(wanted / steps)) > np.log(3))
        genes, steps = genes[again], wanted[again]
        if not len(genes) or context.left < 2 * len(genes):
            break
    table /= box.width[box.reals, None]
    slopes = Slopes(genome, residuals, table[:, :count].T.copy(), errors, table[:, count:].T.copy(), outcome[MARGINS:])
    # One of these evaluations may itself have become the best.
    memory.keep_slopes(slopes, memory.genome if context.holds_best else genome, noise)


def _balanced(noise: float, slopes: Floats, lengths: Floats) -> Floats:
    return np.cbrt(noise * lengths**2 / slopes)


def _derivatives(
    differences: Differences, centre: Floats, genes: Ints, steps: Floats
) -> Asking[tuple[Floats, Floats, Array]]:
    """The first and second derivatives of the residuals and margins along these genes, from two more points each.

    Near a bound both points lie on one side.
    """
    section, places = differences.section, np.arange(2 * len(genes))
    start = section.start[genes]
    near = np.where(start + steps > section.high[genes], -steps, steps)
    one_sided = (start - near < section.low[genes]) | (start - near > section.high[genes])
    points = np.tile(section.start, (len(places), 1))
    points[places, np.tile(genes, 2)] += np.append(near, np.where(one_sided, 2 * near, -near))
    residuals = yield from differences.residuals(points)
    margins = widened(differences.outcomes, MARGINS + len(centre) - residuals.shape[1])[:, MARGINS:]
    moves = (points - section.start).sum(axis=1)[:, None]  # as they were rounded
    one, other = np.split((np.hstack([residuals, margins]) - centre) / moves, 2)
    move, other_move = np.split(moves, 2)
    half_bend = (one - other) / (move - other_move)
    return one - half_bend * move, 2 * half_bend, one_sided
