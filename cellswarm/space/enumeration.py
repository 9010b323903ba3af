"""Every point of a small space with conditions, permutations or shares."""

import itertools
import math

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.space import DISCRETE, Place, Space

_MOST_POINTS, _MOST_NUMBERS = 2**16, 2**22
_LONGEST_ORDERING = 8


def every_point(space: Space) -> Floats | None:
    """None if there are too many."""
    most, points = min(_MOST_POINTS, _MOST_NUMBERS // space.size), space.slots.low[None].copy()
    for name in space.in_order:
        place = space.places[name]
        present = space.present(points)[name] if name in space.conditions else np.ones(len(points), bool)
        if not present.any():
            continue
        values = _values(space, place, most // int(present.sum()))
        if values is None:
            return None
        varied = points[present].repeat(len(values), axis=0)
        varied[:, place.span] = np.tile(values, (present.sum(), 1))
        points = np.vstack([points[~present], varied])
    return points


def _values(space: Space, place: Place, most: int) -> Floats | None:
    """A row for each value of the variable, if it has at most that many."""
    kind, low, high, origin, step, scale = (column[place.span] for column in space.slots)
    if place.variable.type == "permutation":
        if place.size > _LONGEST_ORDERING or math.factorial(place.size) > most:
            return None
        return np.array(list(itertools.permutations(range(place.size))), float)
    if place.variable.most == 1 and place.size <= most:
        return np.eye(place.size)[low > 0 if low.any() else high == 1]
    levels = np.rint((high - low) * scale / step) + 1
    if not (np.isin(kind, DISCRETE) | (low == high)).all() or np.log2(levels).sum() > math.log2(max(most, 1)):
        return None
    steps = np.array(list(itertools.product(*map(range, levels.astype(int).tolist()))), float)
    return np.clip((origin + steps * step) / scale, low, high)
