"""A job's variables, laid out flat.

A *point* is a float row with one slot per scalar, as the objective sees it; a choice's slot holds its index.
A *gene* is a slot that is not fixed, in the coordinates that methods search: the logarithm of a log-scaled
variable, or a count of steps, which is rounded.
"""

from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.errors import BadInput, unknown
from cellswarm.job import MAX_VARIABLES, Variable

REAL, LOG, STEPPED, LOG_INT, CHOICE, BIT = range(6)
DISCRETE, UNORDERED, LOGARITHMIC = (STEPPED, LOG_INT, CHOICE, BIT), (CHOICE, BIT), (LOG, LOG_INT)
"""Sets of kinds, for `np.isin`."""
LARGEST_BOUND = 1e150  # a box's squared width must not overflow
_LARGEST_WHOLE = 2.0**53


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


class Space:
    def __init__(self, variables: dict[str, Variable]) -> None:
        if not variables:
            raise BadInput("the job has no variables", "variables")
        self.places: dict[str, Place] = {}
        parts, self.size = [], 0
        for name, variable in variables.items():
            size = _size(name, variable)
            if self.size + (size or 1) > MAX_VARIABLES:
                raise BadInput(f"more than {MAX_VARIABLES:,} variables", "variables")
            parts.append(_slots(name, variable, size))
            whole = variable.type in ("int", "bit")
            self.places[name] = Place(variable, self.size, size or 1, size is not None, whole)
            self.size += size or 1
        self.slots = Slots(*(np.concatenate(column) for column in zip(*parts, strict=True)))
        self.free: Ints = np.flatnonzero(self.slots.low < self.slots.high)
        """The slot of each gene."""
        self.genes = len(self.free)
        self.kinds: Ints = self.slots.kind[self.free]
        discrete = np.isin(self.kinds, DISCRETE)
        # Half a step of room at each end gives the end values their share of the box.
        room = np.where(np.isin(self.slots.kind, DISCRETE), 0.5 * self.slots.step / self.slots.scale, 0.0)
        self.low, self.high = self.genes_of(self.slots.low - room), self.genes_of(self.slots.high + room)
        spans = (self.slots.high - self.slots.low) * self.slots.scale / self.slots.step
        self.levels: Ints = np.where(discrete, np.rint(spans[self.free]) + 1, 0).astype(np.int64)
        """How many values each gene has; 0 for a real one."""
        self.all_bits = bool(self.genes and (self.kinds == BIT).all())

    def genes_of(self, point: Floats) -> Floats:
        slots = self.slots
        genes = np.where(slots.kind == REAL, point, (point * slots.scale - slots.origin) / slots.step)
        logarithmic = np.isin(slots.kind, LOGARITHMIC)
        genes[..., logarithmic] = np.log(point[..., logarithmic])
        return genes[..., self.free]

    def named(self, point: Array, *, arrays: bool = False) -> dict[str, Any]:
        """A point as users see it. Vectors are lists, or with `arrays` NumPy arrays."""
        named: dict[str, Any] = {}
        for name, (variable, first, size, vector, whole) in self.places.items():
            part = point[first : first + size]
            values: Any
            if variable.choices is not None:
                values = [variable.choices[int(index)] for index in part]
            else:
                values = part.astype(np.int64 if whole else np.float64)
                values = values if arrays and vector else values.tolist()
            named[name] = values if vector else values[0]
        return named

    def name_of(self, slot: int) -> str:
        name, place = next(item for item in self.places.items() if slot < item[1].first + item[1].size)
        return f"{name}[{slot - place.first}]" if place.vector else name

    def point_of(self, named: dict[str, Any], field: str) -> Floats:
        """The point that a user wrote, checked. A fixed variable may be left out."""
        for name in named:
            if name not in self.places:
                raise BadInput(unknown("variable", name, self.places), field)
        point = self.slots.low.copy()
        for name, place in self.places.items():
            span = slice(place.first, place.first + place.size)
            if name in named:
                point[span] = _numbers(named[name], place, f"{field}.{name}")
            elif (self.slots.low[span] < self.slots.high[span]).any():
                raise BadInput(f"no value for {name!r}", field)
        steps = (point * self.slots.scale - self.slots.origin) / self.slots.step
        outside = ~((self.slots.low <= point) & (point <= self.slots.high))
        between = np.isin(self.slots.kind, DISCRETE) & ~np.isclose(steps, np.rint(steps), rtol=1e-14, atol=1e-9)
        if (outside | between).any():
            slot = int((outside | between).argmax())
            box = f"[{self.slots.low[slot]:g}, {self.slots.high[slot]:g}]"
            fault = f"is outside {box}" if outside[slot] else "is not one of the variable's values"
            raise BadInput(f"{self.name_of(slot)} = {point[slot]:g} {fault}", field)
        return point


def _numbers(given: Any, place: Place, field: str) -> Floats:
    values = given if place.vector else [given]
    if not isinstance(values, list | tuple | np.ndarray) or len(values) != place.size:
        raise BadInput(f"needs a list of {place.size} values", field)
    choices = place.variable.choices
    try:
        return np.array([float(value) if choices is None else choice_index(choices, value) for value in values], float)
    except (TypeError, ValueError, OverflowError):
        raise BadInput(f"{given!r:.60} is not {f'one of {choices}' if choices else 'a number'}", field) from None


def choice_index(choices: list[Any], value: Any) -> int:
    """To Python, 1, 1.0 and True are equal. Of equal choices, the one of the value's own type is meant."""
    equal = [index for index, choice in enumerate(choices) if choice == value]
    if not equal:
        raise ValueError(f"{value!r} is not a choice")

    def unlikeness(index: int) -> tuple[bool, bool]:
        choice = choices[index]
        return isinstance(choice, bool) != isinstance(value, bool | np.bool_), type(choice) is not type(value)

    return min(equal, key=unlikeness)


def _size(name: str, variable: Variable) -> int | None:
    sizes = {len(part) for part in (variable.low, variable.high, variable.integrality) if isinstance(part, list)}
    sizes |= {variable.size} if variable.size else set()
    if len(sizes) > 1 or 0 in sizes:
        raise BadInput(f"its lists must have one length, above 0, not {sorted(sizes)}", f"variables.{name}")
    return sizes.pop() if sizes else None


def _slots(name: str, variable: Variable, size: int | None) -> Slots:
    def each(value: Any, dtype: Any = float) -> Array:
        return np.full(size or 1, value, dtype=dtype)

    def refuse(faulty: Array, reason: str) -> None:
        if faulty.any():
            index = faulty.argmax()
            field = f"variables.{name}" + (f"[{index}]" if size else "")
            raise BadInput(f"[{low[index]:g}, {high[index]:g}] {reason}", field)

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
