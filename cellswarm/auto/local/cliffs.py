"""Where the value jumps or fails as one gene passes a threshold, a descent can take that threshold as a bound."""

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.local.section import Section
from cellswarm.scores import VALUE
from cellswarm.search.context import Asking

_REACH, _PRECISION = 1e-4, 1e-12  # of the box
_HALFWAY = 0.3  # of half the jump: a value that is so near its middle shows a slope
_STEEPER = 3.0  # a rise must exceed the change on the other side by this factor


def fence_off_cliffs(section: Section, point: Floats, value: float) -> Asking[bool]:
    """Narrow the section to this side of the cliffs next to the point. Returns whether there were any."""
    moves = _REACH * np.eye(len(point))
    ends = section.clipped(np.vstack([point + moves, point - moves]))
    rises = (yield from section.evaluate(ends))[:, VALUE] - value
    found = False
    for side in np.flatnonzero(rises > _STEEPER * np.abs(np.roll(rises, len(point)))).tolist():
        gene, opposite = side % len(point), (side + len(point)) % len(ends)
        if ends[opposite, gene] == point[gene]:  # at a bound, there is no other side to compare with
            continue
        edge = yield from _last_before_jump(section, point, ends[side], value + rises[side] / 2, value)
        if edge is not None:
            (section.high if side < len(point) else section.low)[gene], found = edge[gene], True
    return found


def _last_before_jump(
    section: Section, near: Floats, far: Floats, middle: float, value: float
) -> Asking[Floats | None]:
    """By bisection. There is none if the values pass through `middle` by degrees."""
    while np.abs(far - near).max() > _PRECISION * max(1.0, np.abs(near).max()):
        between = (near + far) / 2
        reached = (yield from section.evaluate(between[None]))[0, VALUE]
        if abs(reached - middle) < _HALFWAY * (middle - value):
            return None
        near, far = (between, far) if reached < middle else (near, between)
    return near
