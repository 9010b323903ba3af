"""What a point would add to a front. Both are in the front's scale, from 0 at its best to 1 at its worst."""

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.compiling import kernel

_REFERENCE = 1.3  # of the hypervolume


def gains(values: Floats, front: Floats) -> Floats:
    """For each row; negative where the front dominates it. `front` is in the order of its first objective.

    With two objectives a gain is the root of the added hypervolume. With more it is the lead over the front.
    """
    found = np.empty(len(values))
    _gains(np.ascontiguousarray(values), np.ascontiguousarray(front), found)
    return found


def with_point(front: Floats, values: Floats) -> Floats:
    """The front in its order, with one more point. It may then hold dominated ones."""
    place = np.searchsorted(front[:, 0], values[0])
    return np.concatenate([front[:place], values[None], front[place:]])


@kernel
def _gains(values: Floats, front: Floats, found: Floats) -> None:
    for row in range(len(values)):
        found[row] = _lead(values[row], front)
        if found[row] > 0 and front.shape[1] == 2:
            found[row] = np.sqrt(_added_area(values[row], front))


@kernel(inline=True)
def _lead(point: Floats, front: Floats) -> float:
    """By how much the point could worsen in every objective before the front dominated it."""
    least = np.inf
    for member in range(len(front)):
        ahead = -np.inf
        for objective in range(len(point)):
            ahead = max(ahead, front[member, objective] - point[objective])
        least = min(least, ahead)
    return least


@kernel(inline=True)
def _added_area(point: Floats, front: Floats) -> float:
    area, left, ceiling = 0.0, point[0], _REFERENCE
    for member in range(len(front)):
        right = min(front[member, 0], _REFERENCE)
        if right > left:
            area, left = area + (right - left) * max(ceiling - point[1], 0.0), right
        ceiling = min(ceiling, front[member, 1])
        if ceiling <= point[1]:
            break
    return area + max(_REFERENCE - left, 0.0) * max(ceiling - point[1], 0.0)
