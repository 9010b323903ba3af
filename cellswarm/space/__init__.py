"""A job's variables, laid out flat.

A *point* is a float row with one slot per scalar, as the objective sees it; a choice's slot holds its index.
A *gene* is a slot that is not fixed, in the coordinates that methods search: the logarithm of a log-scaled
variable, or a count of steps, which is rounded. A permutation's slots hold the index of the item at each position.
A variable whose condition does not hold is *absent*: it keeps its slots, but users never see them.
"""

from typing import Any

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.errors import BadInput, unknown
from cellswarm.job import MAX_VARIABLES, Variable
from cellswarm.space.conditions import conditions_of, value_at
from cellswarm.space.layout import (
    BIT,
    CHOICE,
    DISCRETE,
    LARGEST_BOUND,
    LOG,
    LOG_INT,
    LOGARITHMIC,
    ORDERING,
    REAL,
    SHARE,
    STEPPED,
    UNORDERED,
    Place,
    Slots,
    among,
    size_of,
    slots_of,
)

__all__ = [
    "BIT",
    "CHOICE",
    "DISCRETE",
    "LARGEST_BOUND",
    "LOG",
    "LOGARITHMIC",
    "LOG_INT",
    "ORDERING",
    "REAL",
    "SHARE",
    "STEPPED",
    "UNORDERED",
    "Place",
    "Slots",
    "Space",
    "among",
]
SUM_TOLERANCE = 1e-9  # of shares that a user wrote


class Space:
    def __init__(self, variables: dict[str, Variable]) -> None:
        if not variables:
            raise BadInput("the job has no variables", "variables")
        self.places: dict[str, Place] = {}
        parts, self.size = [], 0
        for name, variable in variables.items():
            size = size_of(name, variable)
            if self.size + (size or 1) > MAX_VARIABLES:
                raise BadInput(f"more than {MAX_VARIABLES:,} variables", "variables")
            parts.append(slots_of(name, variable, size))
            whole = variable.type in ("int", "bit", "permutation")
            self.places[name] = Place(variable, self.size, size or 1, size is not None, whole)
            self.size += size or 1
        self.slots = Slots(*(np.concatenate(column) for column in zip(*parts, strict=True)))
        self.free: Ints = np.flatnonzero(self.slots.low < self.slots.high)
        """The slot of each gene."""
        self.genes = len(self.free)
        self.kinds: Ints = self.slots.kind[self.free]
        discrete = among(self.kinds, DISCRETE)
        # Half a step of room at each end gives the end values their share of the box.
        room = np.where(among(self.slots.kind, DISCRETE), 0.5 * self.slots.step / self.slots.scale, 0.0)
        self.low, self.high = self.genes_of(self.slots.low - room), self.genes_of(self.slots.high + room)
        spans = (self.slots.high - self.slots.low) * self.slots.scale / self.slots.step
        self.levels: Ints = np.where(discrete, np.rint(spans[self.free]) + 1, 0).astype(np.int64)
        """How many values each gene has; 0 for a real one."""
        self.conditions, self.deciding = conditions_of(self.places)
        """The conditions by variable, each after those that it depends on; and the variables that they name."""
        self.in_order = [*(name for name in self.places if name not in self.conditions), *self.conditions]
        """The names, each after those that its condition depends on."""
        self.orderings = [place for place in self.places.values() if place.variable.type == "permutation"]
        self.shares = [place for place in self.places.values() if place.variable.type == "shares"]
        self.structured = bool(self.conditions or self.orderings or self.shares)
        """Whether the genes depend on each other, so that very different genomes can stand for one point."""
        self.all_bits = bool(self.genes and (self.kinds == BIT).all() and not self.structured)

    def genes_of(self, point: Floats) -> Floats:
        slots = self.slots
        genes = np.where(slots.kind == REAL, point, (point * slots.scale - slots.origin) / slots.step)
        logarithmic = among(slots.kind, LOGARITHMIC)
        genes[..., logarithmic] = np.log(point[..., logarithmic])
        return genes[..., self.free]

    def present(self, points: Array) -> dict[str, Array]:
        """For each conditional variable: whether it is present at the point, or at each of the points."""
        present: dict[str, Array] = {}
        with np.errstate(all="ignore"):
            for name, condition in self.conditions.items():
                present[name] = np.asarray(value_at(condition, points, present) != 0)
        return present

    def absent_slots(self, points: Array) -> Array:
        """A mask in the shape of the points."""
        absent = np.zeros(points.shape, bool)
        for name, present in self.present(points).items():
            absent[..., self.places[name].span] = ~present[..., None]
        return absent

    def blank_absent(self, points: Array) -> None:
        """Put the slots of absent variables at their low bounds, so that equal points have equal numbers."""
        if self.conditions:
            np.copyto(points, self.slots.low, where=self.absent_slots(points))

    def named(self, point: Array, *, arrays: bool = False) -> dict[str, Any]:
        """A point as users see it. Vectors are lists, or with `arrays` NumPy arrays."""
        named: dict[str, Any] = {}
        present = self.present(point) if self.conditions else {}
        for name, (variable, first, size, vector, whole) in self.places.items():
            if not present.get(name, True):
                continue
            part = point[first : first + size]
            values: Any
            if (offered := variable.offered) is not None:
                values = [offered[int(index)] for index in part]
            else:
                values = part.astype(np.int64 if whole else np.float64)
                values = values if arrays and vector else values.tolist()
            named[name] = values if vector else values[0]
        return named

    def variable_at(self, slot: int) -> tuple[str, Place]:
        return next((name, place) for name, place in self.places.items() if slot < place.first + place.size)

    def name_of(self, slot: int) -> str:
        name, place = self.variable_at(slot)
        return f"{name}[{slot - place.first}]" if place.vector else name

    def point_of(self, named: dict[str, Any], field: str) -> Floats:
        """The point that a user wrote, checked. A fixed variable may be left out, and an absent one is ignored."""
        for name in named:
            if name not in self.places:
                raise BadInput(unknown("variable", name, self.places), field)
        point = self.slots.low.copy()
        present: dict[str, Array] = {}
        for name in self.in_order:
            place = self.places[name]
            if name in self.conditions:
                present[name] = np.asarray(value_at(self.conditions[name], point, present) != 0)
            if not present.get(name, True):
                continue
            if name in named:
                point[place.span] = _numbers(named[name], place, f"{field}.{name}")
                if broken_rule(place.variable, point[place.span]):
                    raise BadInput(f"{name} must {rule_of(place.variable)}, but is {named[name]!r:.100}", field)
            elif (self.slots.low[place.span] < self.slots.high[place.span]).any():
                raise BadInput(f"no value for {name!r}", field)
        steps = (point * self.slots.scale - self.slots.origin) / self.slots.step
        outside = ~((self.slots.low <= point) & (point <= self.slots.high))
        between = among(self.slots.kind, DISCRETE) & ~np.isclose(steps, np.rint(steps), rtol=1e-14, atol=1e-9)
        if (outside | between).any():
            slot = int((outside | between).argmax())
            box = f"[{self.slots.low[slot]:g}, {self.slots.high[slot]:g}]"
            fault = f"is outside {box}" if outside[slot] else "is not one of the variable's values"
            raise BadInput(f"{self.name_of(slot)} = {point[slot]:g} {fault}", field)
        return point


def broken_rule(variable: Variable, values: Floats) -> Array:
    """Whether a variable's values, or each row of them, are no permutation or no shares although they should be."""
    if variable.type == "permutation":
        return np.asarray((np.sort(values) != np.arange(values.shape[-1])).any(axis=-1))
    if variable.type == "shares":
        too_many = np.count_nonzero(values, axis=-1) > (variable.most or values.shape[-1])
        return np.asarray(too_many | (np.abs(values.sum(axis=-1) - 1) > SUM_TOLERANCE))
    return np.zeros(values.shape[:-1], bool)


def rule_of(variable: Variable) -> str:
    if variable.type == "permutation":
        return "hold each of its items once"
    return "sum to 1" + (f", with at most {variable.most} shares above 0" if variable.most else "")


def _numbers(given: Any, place: Place, field: str) -> Floats:
    values = given if place.vector else [given]
    if not isinstance(values, list | tuple | np.ndarray) or len(values) != place.size:
        raise BadInput(f"needs a list of {place.size} values", field)
    choices = place.variable.offered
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
