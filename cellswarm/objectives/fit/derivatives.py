"""Derivatives by central differences, with a step found for each parameter.

No fixed share of a parameter's value or range suits as the step: a peak that is 300 s wide may stand at Unix time
1.7e9. So the step grows from far too small, where rounding spoils the difference, until curvature spoils it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats

_GROWTH = float(np.exp(2.5))  # irrational, so that rounded differences do not agree by chance
_MOST_STEPS = 60
_ROUNDING = 1e-15  # no derivative is known better
_SETTLED = 1e-4  # an error this small is no accident
# With many responses the search takes long, so the step that suits most parameters is tried first.
_MANY_RESPONSES, _USUAL_SHARE, _GOOD_ENOUGH = 10_000, 3e-6, 3e-9


class Jacobian(NamedTuple):
    matrix: Floats
    """A row per response, and a column per parameter."""
    errors: Floats
    """The relative error of each column. It is infinite where no derivative was found."""


def jacobian_of(function: Callable[[Floats], Floats], point: Floats, slots: Array, widths: Floats) -> Jacobian:
    """`function` gives a row of responses for each row of points, which may lie outside the box.

    The parameters are the point's `slots`, and `widths` are those of their ranges. Each takes about 25 evaluations.
    """
    matrix, errors = np.zeros((function(point[None]).shape[1], len(slots))), np.empty(len(slots))
    with np.errstate(all="ignore"):
        for column, (slot, width) in enumerate(zip(slots, widths, strict=True)):
            usual = _by_usual_step(function, point, slot) if len(matrix) >= _MANY_RESPONSES else None
            matrix[:, column], errors[column] = usual or _derivative(function, point, slot, width)
    return Jacobian(matrix, errors)


def _by_usual_step(function: Callable[[Floats], Floats], point: Floats, slot: int) -> tuple[Floats, float] | None:
    step = _USUAL_SHARE * abs(point[slot])
    below, middle, above = (_quotient(function, point, slot, step * _GROWTH**power) for power in (-1, 0, 1))
    error = max(_change(below, middle), _change(middle, above), _ROUNDING)
    return (middle, error) if error < _GOOD_ENOUGH else None


def _change(quotient: Floats, following: Floats) -> float:
    change = float(np.linalg.norm(following - quotient) / np.linalg.norm(quotient))
    return np.inf if np.isnan(change) else change


def _derivative(
    function: Callable[[Floats], Floats], point: Floats, slot: int, width: float
) -> tuple[Floats | float, float]:
    """The difference quotient that agrees best with those of the next smaller and larger steps, and its error."""
    size = abs(point[slot])
    step = max(4 * np.spacing(size), 1e-12 * min(size or 1.0, width))
    best: Floats | float = 0.0
    least_error = np.inf
    middle, change_below = _quotient(function, point, slot, step), np.inf
    for _ in range(_MOST_STEPS):
        step *= _GROWTH
        above = _quotient(function, point, slot, step)
        change_above = _change(middle, above)
        error = max(change_below, change_above, _ROUNDING)
        if error < least_error:
            best, least_error = middle, error
        past_the_best = least_error < _SETTLED and error > 100 * least_error
        if past_the_best or least_error == _ROUNDING or step > max(size, width):
            break
        middle, change_below = above, change_above
    return best, least_error


def _quotient(function: Callable[[Floats], Floats], point: Floats, slot: int, step: float) -> Floats:
    pair = np.array([point, point])
    pair[:, slot] += step, -step
    ahead, behind = function(pair)
    return (ahead - behind) / (pair[0, slot] - pair[1, slot])  # the step as it was rounded
