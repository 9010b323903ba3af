"""How a formula reads a variable. One that is absent reads as NaN, so an evaluation that needs it fails."""

import ast
from bisect import bisect_right
from typing import Any, NamedTuple

import numpy as np

from cellswarm.arrays import Ints
from cellswarm.objectives.formula.assembler import Number, Stage, Stored, known
from cellswarm.objectives.formula.decimals import DecimalAssembler, DecimalStage
from cellswarm.objectives.formula.instructions import Op
from cellswarm.objectives.formula.source import Source
from cellswarm.space import Place
from cellswarm.space.conditions import Operation, Presence, Slot, Term


class Chosen(NamedTuple):
    """A choice variable or a permutation of items, whose slots hold an index into them."""

    choices: list[Any]
    indices: Ints


def element(place: Place, lanes: Any, positions: Ints) -> Chosen | Stored:
    # A lane that an `if` shuts out is computed all the same, so its index too must stay within the point.
    slots, choices = place.first + np.minimum(positions, place.size - 1), place.variable.offered
    return Chosen(choices, slots) if choices else Stored(Op.POINT, slots)


class Absences:
    """A program's first stages work out which of the conditional variables are present."""

    def __init__(self, assembler: DecimalAssembler) -> None:
        space = assembler.space
        self._names, self._firsts = list(space.places), [place.first for place in space.places.values()]
        self._present: dict[str, Stored] = {}
        for name, condition in space.conditions.items():
            stage = DecimalStage(assembler, 1)
            cells = assembler.finish(stage, self._compiled(condition, stage), Op.ADD, np.zeros(0, np.int64), 1)
            self._present[name] = Stored(Op.MEMORY, cells.indices[0])

    def read(self, stage: Stage, number: Number, slots: Ints) -> Number:
        """The number that comes from these slots of one variable, or NaN where that is absent."""
        if not (self._present and slots.size):
            return number
        present = self._present.get(self._names[bisect_right(self._firsts, slots.flat[0]) - 1])
        return number if present is None else stage.apply(Op.SELECT, present, number, known(np.nan))

    def zero_if_absent(self, stage: Stage, number: Number, source: Source, *nodes: ast.expr) -> Number:
        """The number that these formulas give, or 0 where it is NaN because they need an absent variable."""
        names = (
            dict.fromkeys(source.name(name) for node in nodes for name in source.names(node)) if self._present else {}
        )
        for name in filter(self._present.__contains__, names):
            number = stage.apply(Op.SELECT, self._present[name], number, stage.apply(Op.NAN_TO_ZERO, number))
        return number

    def _compiled(self, term: Term, stage: Stage) -> Number:
        match term:
            case Operation(name, operands):  # in plain floats, as NumPy works it out for the user's x
                return Stage.apply(stage, Op[name.upper()], *(self._compiled(operand, stage) for operand in operands))
            case Slot(slot, table):
                value = Stored(Op.POINT, np.array(slot))
                return value if table is None else stage.look_up(np.array(table), value)
            case Presence(variable):
                return self._present[variable]
        return known(term)
