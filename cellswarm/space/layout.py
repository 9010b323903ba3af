"""The kinds of variable, and the slots that each variable has in a point."""

from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.errors import BadInput
from cellswarm.job import Variable

REAL, LOG, STEPPED, LOG_INT, CHOICE, BIT, ORDERING, SHARE = range(8)
DISCRETE, UNORDERED, LOGARITHMIC = (STEPPED, LOG_INT, CHOICE, BIT, ORDERING), (CHOICE, BIT), (LOG, LOG_INT)
"""Sets of kinds, for `among`."""
LARGEST_BOUND = 1e150  # a box's squared width must not overflow
_LARGEST_WHOLE = 2.0**53
_ROUNDING = 1e-13  # in a sum of bounds


def among(kinds: Ints, chosen: tuple[int, ...]) -> Array:
    """`np.isin` for kinds, at a tenth of its cost on a small problem."""
    return np.array([kind in chosen for kind in range(SHARE + 1)])[kinds]


class Slots(NamedTuple):
    """Per slot. A stepped value is (origin + steps * step) / scale: whole numbers, so that 3 steps of 0.1 are 0.3."""

    kind: Ints
    low: Floats
    high: Floats
    origin: Floats
    step: Floats
    scale: Floats


class Place(NamedTuple):
    """Where a variable stands in a point."""

    variable: Variable
    first: int
    size: int
    vector: bool
    whole: bool

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.size)


def size_of(name: str, variable: Variable) -> int | None:
    """None for a scalar."""
    lists = variable.low, variable.high, variable.integrality, variable.items
    sizes = {len(part) for part in lists if isinstance(part, list)}
    sizes |= {variable.size} if variable.size else set()
    if len(sizes) > 1 or 0 in sizes:
        raise BadInput(f"its lists must have one length, above 0, not {sorted(sizes)}", f"variables.{name}")
    if not sizes and variable.type in ("permutation", "shares"):
        needed = "'size' or 'items'" if variable.type == "permutation" else "'size'"
        raise BadInput(f"a variable of type {variable.type!r} needs {needed}", f"variables.{name}")
    return sizes.pop() if sizes else None


def slots_of(name: str, variable: Variable, size: int | None) -> Slots:
    def each(value: Any, dtype: Any = float) -> Array:
        return np.full(size or 1, value, dtype=dtype)

    def refuse(faulty: Array, reason: str) -> None:
        if faulty.any():
            index = faulty.argmax()
            field = f"variables.{name}" + (f"[{index}]" if size else "")
            raise BadInput(f"[{low[index]:g}, {high[index]:g}] {reason}", field)

    if size and variable.type == "shares":
        return _share_slots(variable, size, f"variables.{name}")
    if size and variable.type == "permutation":
        return Slots(each(ORDERING, np.int64), each(0), each(size - 1), each(0), each(1), each(1))
    if variable.type in ("bit", "choice"):
        unordered, last = (CHOICE, len(variable.choices) - 1) if variable.choices else (BIT, 1)
        return Slots(each(unordered, np.int64), each(0), each(last), each(0), each(1), each(1))
    low, high = each(variable.low), each(variable.high)
    whole = each(variable.integrality or variable.type == "int", bool)
    refuse(low > high, "has its low bound above its high bound")
    refuse(np.maximum(-low, high) > LARGEST_BOUND, f"is too wide: bounds must lie within ±{LARGEST_BOUND:g}")
    refuse(variable.log & (low <= 0), "must be positive to be log-scaled")
    refuse(whole & (np.ceil(low) > np.floor(high)), "holds no whole number")
    refuse(whole & ((variable.step or 1) % 1 != 0), "is a range of whole numbers, so its step must be whole")
    refuse(whole & (np.maximum(-low, high) > _LARGEST_WHOLE / 2), "is too wide for whole numbers")
    low, high = np.where(whole, np.ceil(low), low), np.where(whole, np.floor(high), high)
    origin, step, scale = np.where(whole, low, 0.0), each(1), each(1)
    if variable.step is not None:
        refuse(high - low > variable.step * _LARGEST_WHOLE / 2, "has too many steps")
        scale = each(_decimal_scale(variable.step, low, high))
        origin, step = (np.where(scale > 1, np.rint(part * scale), part) for part in (low, variable.step))
        steps = np.floor((high * scale - origin) / step + 1e-9)
        high = np.minimum(high, (origin + steps * step) / scale)
    stepped = whole | (variable.step is not None)
    kind = np.where(stepped, LOG_INT, LOG) if variable.log else np.where(stepped, STEPPED, REAL)
    return Slots(each(kind, np.int64), low, high, origin, step, scale)


def _decimal_scale(step: float, low: Floats, high: Floats) -> float:
    """The power of ten that makes the step and the low bounds whole, or 1 where floats cannot hold that."""
    places = max(-int(Decimal(repr(number)).as_tuple().exponent) for number in (step, *np.unique(low).tolist()))
    return 10.0**places if 0 < places <= 22 and np.maximum(-low, high).max() * 10.0**places < _LARGEST_WHOLE else 1.0


def _share_slots(variable: Variable, size: int, field: str) -> Slots:
    bounds = (0 if variable.low is None else variable.low, 1 if variable.high is None else variable.high)
    low, high = (np.full(size, bound, float) for bound in bounds)
    if not ((low >= 0) & (low <= high) & (high <= 1)).all():
        raise BadInput("each share's bounds must be such that 0 <= low <= high <= 1", field)
    most, needed = variable.most or size, low > 0
    if needed.sum() > most:
        raise BadInput(f"{needed.sum()} shares have a low bound above 0, but `most` is {most}", field)
    if low.sum() > 1 + _ROUNDING:
        raise BadInput(f"the low bounds sum to {low.sum():g}, so the shares cannot sum to 1", field)
    reach = high[needed].sum() + np.sort(high[~needed])[::-1][: most - needed.sum()].sum()
    if reach < 1 - _ROUNDING:
        raise BadInput(f"{min(most, size)} shares within their high bounds sum to at most {reach:g}, not 1", field)
    return Slots(np.full(size, SHARE), high if size == 1 else low, high, np.zeros(size), np.ones(size), np.ones(size))
