"""Which decimals some floats stand for, and how closely an equality must hold."""

import math
from fractions import Fraction

import numpy as np

from cellswarm.arrays import Floats, Ints
from cellswarm.space import DISCRETE, Space

INEXACT = 0
"""The denominator of what is no short decimal, such as a root. A product or a common multiple with it is 0 too."""
_MOST_VALUES = 10_000
_RELATIVE_TOLERANCE = 1e-6


def fraction_of(value: float) -> Fraction | None:
    """The decimal that was typed, or that a few roundings turned into this float, as with 0.7 + 0.1."""
    if not math.isfinite(value):
        return None
    typed, short = f"{value:.15g}", f"{value:.9g}"
    if float(typed) == value:
        return Fraction(typed)
    if value.is_integer():
        return Fraction(value)
    return Fraction(short) if math.isclose(float(short), value, rel_tol=1e-12) else None


def common_denominator(values: Floats) -> int:
    """A number d of which each value times d is whole. It is 1 only if the floats themselves are whole."""
    fractional = np.unique(values[values != np.rint(values)])
    if len(fractional) > _MOST_VALUES:
        return INEXACT
    denominator = 1
    for value in fractional.tolist():
        fraction = fraction_of(value)
        if fraction is None:
            return INEXACT
        denominator = math.lcm(denominator, fraction.denominator, 10)
    return denominator


def denominator_of_slots(space: Space, indices: Ints) -> int | None:
    """The common denominator of all values of these slots; None if one of them is real."""
    slots = space.slots
    stepped = np.isin(slots.kind[indices], DISCRETE)
    if not (stepped | (slots.low[indices] == slots.high[indices])).all():
        return None
    steps = (slots.step[indices] / slots.scale[indices])[stepped]
    return common_denominator(np.append(slots.low[indices], steps))


def is_absolute(tolerance: float, size: float) -> bool:
    """Whether `tolerance` holds as it is for terms of this size. One looser than the default does while it is below."""
    return size > tolerance if tolerance > _RELATIVE_TOLERANCE else size * _RELATIVE_TOLERANCE >= tolerance


def relative_tolerance(tolerance: float) -> float:
    """The share of their size within which small terms must be equal."""
    return max(tolerance, _RELATIVE_TOLERANCE)


def tolerance_for(tolerance: float, size: float) -> float:
    """How closely terms of this size must be equal. A size of 0 is an unknown one."""
    if not size or is_absolute(tolerance, size):
        return tolerance
    return min(tolerance, size * relative_tolerance(tolerance))
