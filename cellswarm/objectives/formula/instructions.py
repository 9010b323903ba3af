"""The machine's instructions, and what each of them computes."""

import math
from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.compiling import kernel
from cellswarm.lanes import elementary, filled, fused, where


class Op(IntEnum):
    # Loads: of consecutive slots of the point, of a table, of one slot or memory cell for all lanes, of any for each.
    SLICE = auto()
    TABLE = auto()
    ONE_SLOT = auto()
    ONE_CELL = auto()
    POINT = auto()
    MEMORY = auto()
    # Arithmetic. It is so quick that storing each value would cost more, so neighbours are merged into a `Term`.
    AFFINE = auto()
    SQUARE = auto()
    ADD = auto()
    SUBTRACT = auto()
    SUBTRACT_FROM = auto()
    MULTIPLY = auto()
    # A strip at a time.
    CONSTANT = auto()
    DIVIDE = auto()
    SQRT = auto()
    ABS = auto()
    FLOOR = auto()
    ROUND = auto()
    MIN = auto()
    MAX = auto()
    LESS = auto()
    EQUAL = auto()
    SELECT = auto()
    NAN_TO_ZERO = auto()
    EXP = auto()
    LOG = auto()
    SIN = auto()
    COS = auto()
    # One lane at a time.
    LOOKUP = auto()
    MODULO = auto()
    POWER = auto()
    TAN = auto()
    ASIN = auto()
    ACOS = auto()
    ATAN = auto()
    ATAN2 = auto()
    SINH = auto()
    COSH = auto()
    TANH = auto()
    ASINH = auto()
    ACOSH = auto()
    ATANH = auto()
    LOG2 = auto()
    LOG10 = auto()
    LOG1P = auto()
    EXPM1 = auto()
    ERF = auto()
    ERFC = auto()
    GAMMA = auto()
    LGAMMA = auto()
    HYPOT = auto()


class Term(NamedTuple):
    """The constants of an instruction that does several steps, each of which rounds as it would alone.

    It takes t = k a + c, and may square it. Its op then gives t + s b, b - t or t b, and it may square that too.
    """

    k: float = 1.0
    c: float = -0.0
    s: float = 1.0
    squares_first: bool = False
    squares_last: bool = False


@kernel(inline=True)
def of_term(op: int, a: Floats, b: Floats, j: Any, term: Term) -> Any:
    value = fused(a[j], term.k, term.c)  # k is ±1 or c is 0, so even the plain form would round only once
    if term.squares_first:
        value *= value
    if op == Op.ADD:
        value += term.s * b[j]
    elif op == Op.SUBTRACT_FROM:
        value = b[j] - value
    elif op == Op.MULTIPLY:
        value *= b[j]
    return value * value if term.squares_last else value


@kernel(inline=True)
def of_strip(op: int, a: Any, b: Any, c: Any, k: float) -> Any:
    """A NaN is never lost in a comparison or a choice: where Python would raise, the evaluation fails."""
    if op == Op.EXP:
        return elementary.exp(a)
    if op == Op.LOG:
        return elementary.log(a)
    if op == Op.CONSTANT:
        return filled(a, k)
    if op == Op.DIVIDE:
        return a / b
    if op == Op.SQRT:
        return np.sqrt(a)
    if op == Op.ABS:
        return abs(a)
    if op == Op.FLOOR:
        return np.floor(a)
    if op == Op.ROUND:
        return np.rint(a)
    if op >= Op.SELECT:
        return where(a != a, a, where(a != 0, b, c)) if op == Op.SELECT else where(a != a, filled(a, 0), a)
    if op <= Op.MAX:
        value = min(a, b) if op == Op.MIN else max(a, b)
    else:
        value = where(a < b if op == Op.LESS else a == b, filled(a, 1), 0)
    return where((a != a) | (b != b), np.nan, value)


@kernel
def of_one_lane(op: int, a: float, b: float) -> float:
    if np.isnan(a) or np.isnan(b):
        return np.nan
    if op == Op.MODULO:
        return a % b
    if op == Op.POWER:
        return a**b
    if op == Op.TAN:
        return math.tan(a)
    if op == Op.ASIN:
        return math.asin(a)
    if op == Op.ACOS:
        return math.acos(a)
    if op == Op.ATAN:
        return math.atan(a)
    if op == Op.ATAN2:
        return math.atan2(a, b)
    if op == Op.SINH:
        return math.sinh(a)
    if op == Op.COSH:
        return math.cosh(a)
    if op == Op.TANH:
        return math.tanh(a)
    if op == Op.ASINH:
        return math.asinh(a)
    if op == Op.ACOSH:
        return math.acosh(a)
    if op == Op.ATANH:
        return math.atanh(a)
    if op == Op.LOG2:
        return math.log2(a)
    if op == Op.LOG10:
        return math.log10(a)
    if op == Op.LOG1P:
        return math.log1p(a)
    if op == Op.EXPM1:
        return math.expm1(a)
    if op == Op.ERF:
        return math.erf(a)
    if op == Op.ERFC:
        return math.erfc(a)
    if op == Op.GAMMA:
        return math.gamma(a)
    if op == Op.LGAMMA:
        return math.lgamma(a)
    return math.hypot(a, b)
