"""Random numbers as a pure function of (seed, cell, generation, draw), so that no shard needs another's.

All of it is integer arithmetic, float arithmetic and `sqrt`: it vectorises, and gives the same bits on every CPU.
"""

from typing import Any

import numpy as np
from numba import uint32
from numba.extending import intrinsic

from cellswarm.arrays import Array
from cellswarm.compiling import kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_GOLDEN32 = 0x9E3779B9
_F, _U = np.float32, np.uint32

# Streams keep apart the numbers that one cell uses for different ends in one generation.
PROPOSE, LEARN, UNIFORM, NOISE = 0, 1, 2, 3
_STREAMS = 16


@kernel(inline=True)
def _mix(z: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel(inline=True)
def bits(key: np.uint64, draw: int) -> np.uint64:
    """64 random bits: the draw-th word under a key."""
    return _mix(np.uint64(key) + (np.uint64(draw) + np.uint64(1)) * _GOLDEN)


@kernel(inline=True)
def key(seed: int, cell: int, generation: int, stream: int) -> np.uint64:
    """The key of one cell's draws in one generation. `cell` is the global index; `stream` is below 16."""
    return bits(bits(bits(np.uint64(seed), 0), generation * _STREAMS + stream), cell)


@kernel(inline=True)
def uniform(key: np.uint64, draw: int) -> float:
    """Uniform on [0, 1)."""
    return np.int64(bits(key, draw) >> np.uint64(11)) * 2.0**-53


@kernel(inline=True)
def bits32(key: np.uint64, draw: int) -> np.uint32:
    """32 random bits, in 32-bit arithmetic, so that twice as many fit a vector. `draw` counts modulo 2**32."""
    return _hash32(_U(draw), _U(key), _U(np.uint64(key) >> np.uint64(32)))


@intrinsic
def _hash32(_typing: Any, draw: Any, low: Any, high: Any) -> Any:
    """A keyed permutation of 32-bit words. numba would widen its steps to 64 bits, so they are spelled out."""

    def emit(_context: Any, code: Any, _signature: Any, arguments: Any) -> Any:
        draw, low, high = arguments
        word = draw.type

        def folded(z: Any, shift: int) -> Any:
            return code.xor(z, code.lshr(z, word(shift)))

        z = code.add(code.mul(draw, word(_GOLDEN32)), low)
        z = code.xor(code.mul(folded(z, 16), word(0x21F0AAAD)), high)
        return folded(code.mul(folded(z, 15), word(0x735A2D97)), 15)

    return uint32(uint32, uint32, uint32), emit


@kernel(inline=True)
def uniform32(key: np.uint64, draw: int) -> np.float32:
    """Uniform on (0, 1) in single precision, in steps of 2**-23: the quickest draw, for a loop over genes."""
    return _F(np.int32((bits32(key, draw) >> _U(8)) | _U(1))) * _F(2.0**-24)


@kernel(inline=True)
def uniform16_pair(key: np.uint64, draw: int) -> tuple[np.float32, np.float32]:
    """Two independent uniforms on (0, 1) from one 32-bit draw, in steps of 2**-16."""
    word = bits32(key, draw)
    high, low = _F(np.int32(word >> _U(16))), _F(np.int32(word & _U(0xFFFF)))
    return (high + _F(0.5)) * _F(2.0**-16), (low + _F(0.5)) * _F(2.0**-16)


@kernel(inline=True)
def below(key: np.uint64, draw: int, count: int) -> int:
    """A whole number from 0 to count - 1."""
    return int(uniform(key, draw) * count)


@kernel(inline=True)
def pick(word: np.uint64, part: int, count: int) -> Any:
    """A whole number below `count`, from one of a random word's four parts of 16 bits."""
    sixteen_bits = (word >> np.uint64(16 * part)) & np.uint64(0xFFFF)
    return np.int64((sixteen_bits * np.uint64(count)) >> np.uint64(16))


@kernel(inline=True)
def normal(key: np.uint64, draw: int) -> float:
    return np.float64(normal_pair(bits(key, draw))[0])


@kernel(inline=True)
def normal_pair(word: np.uint64) -> tuple[np.float32, np.float32]:
    """Two independent standard normals from 64 bits, by Box and Muller, in single precision. They reach 6.6."""
    return _on_circle(_squared_radius(_U(word >> np.uint64(32))), _U(word))


@kernel
def fill_uniform_pairs(key: np.uint64, a: Array, b: Array) -> None:
    for j in range(len(a)):
        a[j], b[j] = uniform32(key, 2 * j), uniform32(key, 2 * j + 1)


@kernel
def fill_normal_pairs(key: np.uint64, a: Array, b: Array) -> None:
    """The quickest way to many normals, in two float32 arrays."""
    # Three short loops beat one long one, whose steps would wait for each other.
    turns = bits(key, 0)
    for j in range(len(a)):
        a[j], b[j] = _U(bits32(key, j)).view(_F), _U(bits32(turns, j)).view(_F)
    for j in range(len(a)):
        a[j] = _squared_radius(_F(a[j]).view(_U))
    for j in range(len(a)):
        a[j], b[j] = _on_circle(a[j], _F(b[j]).view(_U))


@kernel(inline=True)
def exponential(key: np.uint64, draw: int) -> float:
    """Exponential with mean 1. It reaches 16.6."""
    return -np.float64(_log(uniform32(key, draw)))


@kernel(inline=True)
def logistic(key: np.uint64, draw: int) -> np.float32:
    """Below v with probability 1 / (1 + exp(-v))."""
    u = uniform32(key, draw)
    return _log(u / (_F(1) - u))


@kernel(inline=True)
def _squared_radius(word: np.uint32) -> np.float32:
    return _F(-2) * _log((_F(np.int32(word >> _U(1))) + _F(0.5)) * _F(2.0**-31))


@kernel(inline=True)
def _on_circle(squared_radius: np.float32, turn: np.uint32) -> tuple[np.float32, np.float32]:
    radius = np.sqrt(squared_radius)
    # An angle within an eighth of a turn either way; two more bits carry it to one of the four axes.
    angle = _F(np.int32(turn)) * _F(np.pi / 4 * 2.0**-31)
    square = angle * angle
    sine = angle * (_F(1) + square * (_F(-1 / 6) + square * (_F(1 / 120) + square * _F(-1 / 5040))))
    cosine = _F(1) + square * (_F(-1 / 2) + square * (_F(1 / 24) + square * _F(-1 / 720 + 1 / 70000)))
    along = radius * (cosine if _U(turn & _U(1)) else -cosine)
    across = radius * sine
    swap = _U(turn & _U(2)) != 0
    return (across if swap else along), (along if swap else across)


@kernel(inline=True)
def _log(x: np.float32) -> np.float32:
    """The natural logarithm: x = m * 2**e with m near 1, and the series of atanh for m."""
    pattern = np.float32(x).view(np.int32)
    exponent = np.int32(np.int32(pattern - np.int32(0x3F3504F3)) >> np.int32(23))
    mantissa = np.int32(pattern - np.int32(exponent << np.int32(23))).view(np.float32)
    s = (mantissa - _F(1)) / (mantissa + _F(1))
    t = s * s
    return _F(exponent) * _F(0.6931471805599453) + s * (_F(2) + t * (_F(2 / 3) + t * (_F(2 / 5) + t * _F(2 / 7))))
