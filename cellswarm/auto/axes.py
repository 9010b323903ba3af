"""A global search along each axis, for a sum of functions of one gene each.

Intervals are split as in STEP (Langerman and others, 1994), and dips are refined by parabolas, as Baudiš and
Pošík (2015) proposed.
"""

import math

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.auto.local.section import EPSILON
from cellswarm.compiling import kernel
from cellswarm.scores import VALUE
from cellswarm.search.context import Asking, SearchContext

MOST_ROUNDS, PATIENCE = 250, 60
ROUNDS_FOR_ONE_DIP = 8
_LOPSIDED = 4.0  # the ratio of the widths on a dip's two sides
_COARSE = 0.01  # of a rise: values with larger errors could pass for a sum by chance
_FLOOR = 1e-3  # of an axis's typical height: how far below its best the search hopes to get


def genes_add_up(context: SearchContext) -> Asking[bool]:
    """Whether two points keep the sum of their values when they swap half of their genes."""
    value = context.best_score[VALUE]
    return adds_up(context, (yield from context.evaluate(crossed(context, context.best)))[:, VALUE], value)


def crossed(context: SearchContext, point: Floats) -> Floats:
    """Another point, and the two that result when both swap half of their genes."""
    other = context.box.uniform(context.rng, 1)[0]
    swapped = context.rng.permutation(len(point)) % 2 == 0
    return np.array([other, np.where(swapped, point, other), np.where(swapped, other, point)])


def adds_up(context: SearchContext, crossed_values: Floats, value: float) -> bool:
    rises = crossed_values - value
    error = abs(rises[0] - rises[1] - rises[2])
    printing = 2 * sum(map(context.exactness.of_value, [value, *crossed_values.tolist()]))
    if printing > _COARSE * np.abs(rises).max():
        return False
    return bool(rises.any() and error <= 1e-9 * np.abs(rises).max() + 64 * EPSILON * abs(value) + printing < np.inf)


def rounding(context: SearchContext, value: float, lowest_rise: float) -> float:
    """The noise in a rise, from the rounding of values."""
    return 16 * EPSILON * (abs(value) - lowest_rise) + 3 * context.exactness.of_value(value)


def misses(rise: float, expected: float, noise: float) -> bool:
    """Whether joining the best places gave another rise than their sum, so that the genes interact after all."""
    return not abs(rise - expected) <= 1e-6 * -expected + noise


def search_axes(context: SearchContext) -> Asking[None]:
    """A second time if the first began so high that rounding hid the finest gains."""
    first = abs(context.best_score[VALUE])
    yield from _search_through_best(context)
    if abs(context.best_score[VALUE]) < 1e-3 * first:
        yield from _search_through_best(context)


def _search_through_best(context: SearchContext) -> Asking[None]:
    """Each round tries one more place on every axis through the best point, then joins the best places."""
    box, base, value = context.box, context.best, context.best_score[VALUE]
    genes = np.arange(box.size)
    places, rises, last_gain = base[:, None], np.zeros((box.size, 1)), 0
    for round_ in range(MOST_ROUNDS):
        lowest = rises.min(axis=1)
        noise = rounding(context, value, lowest.sum())
        tried = (box.low, box.high)[round_] if round_ < 2 else _next_places(places, rises, noise, round_)
        if round_ == 2:  # three places on each axis are enough for a bowl
            yield from context.evaluate(tried[None])
        measured = (yield from context.evaluate_singly(base, genes, tried))[:, VALUE] - value
        places, rises = _with_one_more(places, tried), _with_one_more(rises, measured)
        _sort_in_last(places, rises)
        if np.count_nonzero(measured < lowest - noise):
            last_gain, expected = round_, rises.min(axis=1).sum()
            joined = yield from context.evaluate(places[genes, rises.argmin(axis=1)][None])
            if misses(joined[0, VALUE] - value, expected, box.size * noise):
                return
        one_dip = round_ - last_gain >= ROUNDS_FOR_ONE_DIP and dips(rises, noise).sum(axis=1).max() <= 1
        if one_dip or round_ - last_gain >= PATIENCE:
            return


def _with_one_more(table: Floats, column: Floats) -> Floats:
    return np.concatenate([table, column[:, None]], axis=1)


@kernel
def _sort_in_last(places: Floats, rises: Floats) -> None:
    """Move each axis's last place, with its rise, to where it belongs among the others."""
    for axis in range(len(places)):
        at = places.shape[1] - 1
        while at and places[axis, at] < places[axis, at - 1]:
            places[axis, at], places[axis, at - 1] = places[axis, at - 1], places[axis, at]
            rises[axis, at], rises[axis, at - 1] = rises[axis, at - 1], rises[axis, at]
            at -= 1


def dips(rises: Floats, noise: float) -> Array:
    return (rises[:, 1:-1] < rises[:, :-2] - noise) & (rises[:, 1:-1] < rises[:, 2:] - noise)


def _next_places(places: Floats, rises: Floats, noise: float, round_: int) -> Floats:
    """The bottom of a dip that may be the deepest; or else the middle of the interval likeliest to hide one."""
    genes = np.arange(len(places))
    middles, hardness, vertices, bottoms = candidates(places, rises, noise, any_bowl=round_ == 2)
    easiest, deepest = middles[genes, hardness.argmin(axis=1)], (genes, bottoms.argmin(axis=1))
    closer = vertices[deepest]
    if round_ % 2 and round_ > ROUNDS_FOR_ONE_DIP:
        # Where one wall of a dip is much the steeper, parabolas creep along the other, and never narrow the dip.
        left, place, right = (places[genes, deepest[1] + step] for step in range(3))
        between = np.copysign(np.sqrt((place - left) * (right - place)), left + right - 2 * place)
        lopsided = np.maximum(place - left, right - place) > _LOPSIDED * np.minimum(place - left, right - place)
        closer = np.where(lopsided, place + between, closer)
    return easiest if round_ % 8 == 7 else np.where(bottoms[deepest] < -noise, closer, easiest)


def candidates(places: Floats, rises: Floats, noise: float, *, any_bowl: bool) -> tuple[Floats, Floats, Floats, Floats]:
    """For each axis: its intervals' middles and hardness, and its parabolas' vertices and heights.

    The harder an interval, the less likely it is to hide a lower dip.
    A parabola through three neighbouring places counts if they form a dip, or with `any_bowl` if it opens upward.
    """
    axes, count = places.shape
    heights, ordered = np.empty((axes, count)), np.sort(rises, axis=1)
    middles, hardness = np.empty((2, axes, count - 1))
    vertices, bottoms = np.empty((2, axes, count - 2))
    _rate_intervals(places, rises, ordered, noise, heights, middles, hardness)
    _fit_parabolas(places, heights, any_bowl, vertices, bottoms)
    return middles, hardness, vertices, bottoms


@kernel
def _rate_intervals(
    places: Floats, rises: Floats, ordered: Floats, noise: float, heights: Floats, middles: Floats, hardness: Floats
) -> None:
    """Heights are measured from an axis's lowest rise. A failure is as high as the highest that did not fail."""
    axes, count = places.shape
    for axis in range(axes):
        lowest = highest = ordered[axis, 0]
        for at in range(count):
            highest = ordered[axis, at] if ordered[axis, at] < np.inf else highest
        for at in range(count):
            heights[axis, at] = min(rises[axis, at], highest) - lowest
        median = (min(ordered[axis, (count - 1) // 2], highest) + min(ordered[axis, count // 2], highest)) / 2
        depth = noise + _FLOOR * (median - lowest)
        for at in range(count - 1):
            width = places[axis, at + 1] - places[axis, at]
            roots = math.sqrt(heights[axis, at] + depth) + math.sqrt(heights[axis, at + 1] + depth)
            middles[axis, at] = places[axis, at] + width / 2
            hardness[axis, at] = roots / width if width > 0 else np.inf


@kernel
def _fit_parabolas(places: Floats, heights: Floats, any_bowl: bool, vertices: Floats, bottoms: Floats) -> None:
    for axis in range(len(places)):
        for at in range(vertices.shape[1]):
            place, height = places[axis, at + 1], heights[axis, at + 1]
            left, right = place - places[axis, at], places[axis, at + 2] - place
            left_slope, right_slope = (height - heights[axis, at]) / left, (heights[axis, at + 2] - height) / right
            bend = (right_slope - left_slope) / (left + right)
            tilt = left_slope + bend * left
            offset = -tilt / (2 * bend)
            between = (bend > 0) & (-left < offset) & (offset < right)
            is_dip = (left_slope < 0) & (right_slope > 0)
            vertices[axis, at] = place + offset
            bottoms[axis, at] = height + tilt * offset / 2 if between & (is_dip | any_bowl) else np.inf
