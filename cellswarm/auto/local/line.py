"""The search along one direction. It is thorough, since a trial costs far less than the next gradient."""

from bisect import insort
from operator import itemgetter

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.local.section import Section
from cellswarm.scores import VALUE
from cellswarm.search.context import Asking

_STEEP, _GAP = 0.8, 1.5  # a share of the first slope; a ratio of lengths
_MOST_ROUNDS = 10
_WORTHWHILE = 0.03  # of the gain so far
_LADDER = [1.0, 0.5, 2.0, 0.2, 4.0, 0.05]  # the first lengths, of which many workers try several at once
_WORKERS_PER_RUNG = 12

Samples = list[tuple[float, float]]
"""Multiples of the step, in order and starting with 0, each with its value."""


def search_line(section: Section, point: Floats, value: float, step: Floats, slope: float) -> Asking[Samples]:
    """`slope` is the value's, per whole step. Beyond the box, the line runs along its sides."""
    samples, lengths = [(0.0, value)], _LADDER[: 1 + section.context.workers // _WORKERS_PER_RUNG]
    for _ in range(_MOST_ROUNDS):
        outcomes = yield from section.evaluate(np.array([point + length * step for length in lengths]))
        for sample in zip(lengths, outcomes[:, VALUE].tolist(), strict=True):
            insort(samples, sample)
        length = _next_length(samples, slope)
        if length is None:
            break
        lengths = [length]
    return samples


def lowest(samples: Samples) -> int:
    return samples.index(min(samples, key=itemgetter(1)))


def _next_length(samples: Samples, slope: float) -> float | None:
    """The vertex of a parabola around the best sample, if it promises enough."""
    best, last = lowest(samples), len(samples) - 1
    length, gain = samples[best][0], samples[0][1] - samples[best][1]
    if best == 0 or last == 1:
        reach, rise = samples[1][0], samples[1][1] - samples[0][1]
        bend = (rise / reach - slope) / reach
        tilt = slope + 2 * bend * length
        if best == 0:
            return max(-slope / (2 * bend), 0.01 * reach) if 0 < bend < np.inf else 0.2 * reach
    elif best < last and gain > -_STEEP * slope * length and samples[best + 1][0] > _GAP * length:
        return (length * samples[best + 1][0]) ** 0.5  # still falling as at first, toward a wall that is no parabola
    else:
        (a, fa), (b, fb), (c, fc) = samples[min(best, last - 1) - 1 :][:3]
        bend = ((fc - fb) / (c - b) - (fb - fa) / (b - a)) / (c - a)
        tilt = (fb - fa) / (b - a) + bend * (2 * length - a - b)
    if not bend < np.inf:
        return None
    vertex = length - tilt / (2 * bend) if bend > 0 else np.inf
    if bend > 0 and tilt * tilt / (4 * bend) < _WORTHWHILE * gain:
        return None
    vertex = min(vertex, 10 * length)
    return None if any(abs(vertex - tried) <= 0.01 * vertex for tried, _ in samples) else vertex
