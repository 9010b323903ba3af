"""exp, log, sin and cos on float64 lanes, within 2 units of the last place. The C library's take one lane at a time."""

import math
from typing import Any

import numpy as np

from cellswarm.compiling import kernel
from cellswarm.lanes.arithmetic import fused, reinterpret, where
from cellswarm.lanes.lane_type import filled

LARGEST_ANGLE = 1e6  # up to this angle, whole right angles are subtracted exactly

_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_WHOLE = 1.5 * 2.0**52  # adding it rounds to a whole number, and leaves that number in the lowest bits
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Each constant is a sum of parts. All but the last have few digits, so that their multiples are exact.
_LN2 = float.fromhex("0x1.62e42feep-1"), float.fromhex("0x1.a39ef35793c76p-33")
_RIGHT_ANGLE = tuple(map(float.fromhex, ("0x1.921fb544p0", "0x1.0b4611a6p-34", "0x1.3198a2e037073p-69")))
# Taylor's series, highest power first, without the terms that are added apart.
_EXP = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_ATANH = tuple(2 / k for k in range(21, 1, -2))
_SIN = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(17, 1, -2))
_COS = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(16, -1, -2))


@kernel(inline=True)
def polynomial(x: Any, coefficients: tuple[float, ...]) -> Any:
    value = filled(x, coefficients[0])
    for index in range(1, len(coefficients)):
        value = fused(value, x, coefficients[index])
    return value


@kernel(inline=True)
def _power_of_two(exponent: Any) -> Any:
    return reinterpret((exponent + _EXPONENT_BIAS) << _MANTISSA_BITS)


@kernel(inline=True)
def exp(x: Any) -> Any:
    x = min(max(x, -746.0), 710.0)
    doublings = np.rint(x * (1 / math.log(2)))
    rest = fused(doublings, -_LN2[1], fused(doublings, -_LN2[0], x))
    whole = reinterpret(doublings + _WHOLE)
    half = whole >> 1  # 2**whole is made in two factors, because at the ends of the range no one float holds it
    return polynomial(rest, _EXP) * _power_of_two(half) * _power_of_two(whole - half)


@kernel(inline=True)
def log(x: Any) -> Any:
    subnormal = x < 2.0**-1022
    bits = reinterpret(where(subnormal, x * 2.0**54, x))
    doublings = (bits - _ROOT_HALF) >> _MANTISSA_BITS
    excess = reinterpret(bits - (doublings << _MANTISSA_BITS)) - 1
    s = excess / (2 + excess)
    # log(1 + excess) = 2 atanh(s), and 2 s = excess - s * excess
    near_one = fused(s, fused(s * s, polynomial(s * s, _ATANH), -excess), excess)
    exponent = doublings - where(subnormal, filled(x, 54), 0)
    value = fused(exponent, _LN2[0], fused(exponent, _LN2[1], near_one))
    return where(x > 0, where(x < np.inf, value, x), where(x == 0, filled(x, -np.inf), np.nan))


@kernel(inline=True)
def sin(x: Any, right_angles: int) -> Any:
    """The sine of x plus so many right angles, for x up to LARGEST_ANGLE either way."""
    rounded = fused(x, 2 / math.pi, _WHOLE)
    quadrant, count, rest = reinterpret(rounded) + right_angles, _WHOLE - rounded, x
    for part in _RIGHT_ANGLE:
        rest = fused(count, part, rest)
    square = rest * rest
    sine = where(square == 0, x, fused(rest * square, polynomial(square, _SIN), rest))  # keeps the sign of a zero
    value = where((quadrant & 1) == 0, sine, polynomial(square, _COS))
    sign_bit = (quadrant & 2) << 62  # set in the third and fourth quadrants
    return reinterpret(reinterpret(value) ^ sign_bit)
