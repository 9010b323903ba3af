"""Exact sums of weights of any size.

A weight is a whole number of the file's last decimal place, cut into 32-bit digits. Each row of digits adds up
without error in 64 bits, so a value is rounded once, at the end: 0.1 + 0.2 - 0.3 is 0.
"""

import math
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.compiling import kernel
from cellswarm.objectives.instance.lines import Lines, Weight

_DIGIT_BITS = 32
_HALF_DIGIT = 1 << (_DIGIT_BITS - 1)
_PARTS, _PART_BITS = 5, 53 - _DIGIT_BITS  # a part times a digit is exact in a float
_LARGEST_SUM = 10**307


class Weights(NamedTuple):
    digits: Array  # int32, signed; a row per digit, the lowest first, and a column per term
    units: Floats  # what 1 is worth in each row, and in the carry out of the last, as a sum of short parts


class Scale(NamedTuple):
    places: int
    rounds: bool


class Sum(NamedTuple):
    """A sum in progress, from the lowest row up."""

    carry: int
    value: float
    error: float


def pack(weights: list[Weight], lines: Lines, doubled: Array | None = None) -> tuple[Weights, Scale]:
    """`doubled` marks the weights that count twice."""
    ratios = (weight.as_integer_ratio() for weight in weights if isinstance(weight, Decimal))
    denominator = math.lcm(*{ratio[1] for ratio in ratios})
    places = next(places for places in range(denominator) if 10**places % denominator == 0)
    scale = 10**places
    whole = [weight * scale if isinstance(weight, int) else _scaled(weight, scale) for weight in weights]
    if doubled is not None:
        whole = [weight << twice for weight, twice in zip(whole, doubled.tolist(), strict=True)]
    total = sum(map(abs, whole))
    if total > _LARGEST_SUM * scale:
        raise lines.fault(f"the weights add up to more than {_LARGEST_SUM:.0e}")
    rest = np.array(whole, np.int64 if total < 2**62 else object)
    rows: list[Array] = []
    while not rows or rest.any():
        digit = (rest + _HALF_DIGIT) % (2 * _HALF_DIGIT) - _HALF_DIGIT
        rows.append(digit.astype(np.int32))
        rest = (rest - digit) >> _DIGIT_BITS
    # The digit under a unit past the largest sum is always 0.
    units = [min(Fraction(1 << _DIGIT_BITS * row, scale), Fraction(10**308)) for row in range(len(rows) + 1)]
    rounds = total > (10**15 if places else 2**53)
    return Weights(np.array(rows), np.array([_short_parts(unit) for unit in units])), Scale(places, rounds)


def _scaled(weight: Decimal, scale: int) -> int:
    numerator, denominator = weight.as_integer_ratio()
    return numerator * scale // denominator


def _short_parts(number: Fraction) -> list[float]:
    parts = []
    for _ in range(_PARTS):
        mantissa, exponent = math.frexp(number)
        parts.append(math.ldexp(round(math.ldexp(mantissa, _PART_BITS)), exponent - _PART_BITS))
        number -= Fraction(parts[-1])
    return parts


def proportions(weights: Weights) -> Floats:
    """Floats in proportion to the weights, for a search: the whole numbers themselves, if they have two digits."""
    rows = len(weights.digits)
    shift = min(0, 2 - rows)
    total = np.zeros(weights.digits.shape[1])
    for row in range(rows):
        total += np.ldexp(weights.digits[row].astype(float), _DIGIT_BITS * (row + shift))
    return total


def exact_sum(weights: Weights, counted: Array, places: int) -> str:
    rows = weights.digits[:, counted].sum(axis=1, dtype=np.int64).tolist()
    whole = sum(total << _DIGIT_BITS * row for row, total in enumerate(rows))
    return f"{Decimal(f'{whole}e-{places}'):f}"


@kernel(inline=True)
def add_row(so_far: Sum, weights: Weights, row: int, total: int) -> Sum:
    """Take in the total of one row of digits."""
    total += so_far.carry
    carry = (total + _HALF_DIGIT) >> _DIGIT_BITS
    digit, value, error = total - (carry << _DIGIT_BITS), so_far.value, so_far.error
    for part in range(_PARTS if digit else 0):  # Knuth's two-sum
        term = digit * weights.units[row, part]
        rounded = value + term
        taken = rounded - value
        value, error = rounded, error + ((value - (rounded - taken)) + (term - taken))
    return Sum(carry, value, error)


@kernel(inline=True)
def finish(so_far: Sum, weights: Weights) -> float:
    whole = add_row(so_far, weights, len(weights.digits), 0)
    return whole.value + whole.error
