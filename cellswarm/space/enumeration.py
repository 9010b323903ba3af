"""Every point of a small space with conditions, permutations or shares."""

import itertools
import math

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.space import DISCRETE, Place, Space
from cellswarm.space.conditions import value_at

_MOST_POINTS, _MOST_NUMBERS = 2**16, 2**22
_LONGEST_ORDERING = 8


def every_point(space: Space) -> Floats | None:
    """None if there are too many."""
    # Further columns say which of the conditional variables that others depend on are present.
    columns = dict(zip(sorted(space.deciding & space.conditions.keys()), itertools.count(space.size), strict=False))
    points = np.append(space.slots.low, np.zeros(len(columns)))[None]
    most = min(_MOST_POINTS, _MOST_NUMBERS // points.size)
    for name in space.in_order:
        place, present = space.places[name], np.ones(len(points), bool)
        if name in space.conditions:
            flags = {other: points[:, column] for other, column in columns.items()}
            present = value_at(space.conditions[name], points, flags) != 0
        if name in columns:
            points[:, columns[name]] = present
        if not present.any():
            continue
        values = _values(space, place, (most - int((~present).sum())) // int(present.sum()))
        if values is None:
            return None
        varied = points[present].repeat(len(values), axis=0)
        varied[:, place.span] = np.tile(values, (present.sum(), 1))
        points = np.vstack([points[~present], varied])
    return np.ascontiguousarray(points[:, : space.size])


def _values(space: Space, place: Place, most: int) -> Floats | None:
    """A row for each value of the variable, if it has at most that many."""
    kind, low, high, origin, step, scale = (column[place.span] for column in space.slots)
    if place.variable.type == "permutation":
        if place.size > _LONGEST_ORDERING or math.factorial(place.size) > most:
            return None
        return np.array(list(itertools.permutations(range(place.size))), float)
    if place.variable.most == 1 and place.size <= most:
        # One share is 1: the one that has a low bound, or else any that may be so large.
        return np.eye(place.size)[low > 0 if low.any() else high == 1]
    levels = np.rint((high - low) * scale / step) + 1
    if not (np.isin(kind, DISCRETE) | (low == high)).all() or np.log2(levels).sum() > math.log2(max(most, 1)):
        return None
    steps = np.array(list(itertools.product(*map(range, levels.astype(int).tolist()))), float)
    return np.clip((origin + steps * step) / scale, low, high)
