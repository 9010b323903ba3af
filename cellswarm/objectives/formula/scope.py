"""What the compiler keeps while it is inside a formula's loops and `if`s."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cellswarm.arrays import Array, Ints
from cellswarm.objectives.formula.assembler import Known, Number
from cellswarm.objectives.formula.decimals import DecimalStage


class Sequence(NamedTuple):
    """A vector, a range or a list. `item(lanes, positions)` gives the item at each position, as seen from its lane."""

    length: Ints
    item: Callable[[Ints, Ints], Any]


@dataclass(frozen=True)
class Scope:
    stage: DecimalStage
    names: dict[str, Any]
    """Loop variables, and a fit's columns."""
    live: Array | bool = True
    """The lanes that the `if`s around this place let through."""


def in_lanes(value: Any, lanes: Ints) -> Any:
    """What a name stands for in an inner scope, whose lanes come from these."""
    if type(value) is list:
        return [in_lanes(part, lanes) for part in value]
    *kind, array = value
    return type(value)(*kind, array[lanes] if array.ndim else array)


def narrowed(scope: Scope, test: Number, truth: int) -> Scope:
    return replace(scope, live=scope.live & ((test.values != 0) == truth)) if isinstance(test, Known) else scope
