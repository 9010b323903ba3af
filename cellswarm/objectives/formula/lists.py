"""Lists of numbers in a formula, which may be nested, and which a whole variable or a permutation may index."""

import ast
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Floats, Ints
from cellswarm.objectives.formula.assembler import Known, Number, known
from cellswarm.objectives.formula.decimals import DecimalStage
from cellswarm.objectives.formula.instructions import Op
from cellswarm.objectives.formula.source import Source


class Table(NamedTuple):
    """A list, or a list within one."""

    numbers: Floats
    """Those of the outermost list, row after row."""
    shape: tuple[int, ...]
    shift: Number | None
    """The part of its start that depends on the point."""
    starts: Ints
    """Where it starts among the numbers, in each lane."""

    @property
    def stride(self) -> int:
        return int(np.prod(self.shape[1:]))

    def item(self, lanes: Ints, positions: Ints) -> "Table | Known":
        """For a table without a shift."""
        starts = (self.starts[lanes] if self.starts.ndim else self.starts) + positions * self.stride
        if len(self.shape) > 1:
            return Table(self.numbers, self.shape[1:], None, starts)
        # A lane that an `if` shuts out may be past the end.
        return known(np.append(self.numbers, 0)[np.minimum(starts, len(self.numbers))])

    def item_at(self, stage: DecimalStage, index: Number) -> "Table | Number":
        """Where the index depends on the point. One that is outside the list gives NaN, so the evaluation fails."""
        length = known(self.shape[0])
        from_end = stage.apply(Op.MULTIPLY, stage.apply(Op.LESS, index, known(0)), length)
        position = stage.apply(Op.ADD, index, from_end)
        inside = stage.apply(Op.MIN, stage.apply(Op.LESS, known(-1), position), stage.apply(Op.LESS, position, length))
        shift = stage.apply(Op.MULTIPLY, stage.apply(Op.SELECT, inside, position, known(np.nan)), known(self.stride))
        shift = shift if self.shift is None else stage.apply(Op.ADD, self.shift, shift)
        if len(self.shape) > 1:
            return Table(self.numbers, self.shape[1:], shift, self.starts)
        starts = known(self.starts.clip(0, max(len(self.numbers) - self.shape[0], 0)))
        last = known(len(self.numbers))
        return stage.look_up(np.append(self.numbers, 0), stage.apply(Op.MIN, stage.apply(Op.ADD, shift, starts), last))


def table_of(node: ast.List | ast.Tuple, source: Source, number_of: Callable[[ast.expr], float]) -> Table:
    def nested(part: ast.expr) -> Floats:
        if not isinstance(part, ast.List | ast.Tuple):
            return np.array(number_of(part))
        rows = list(map(nested, part.elts))
        if len({row.shape for row in rows}) > 1:
            source.refuse(part, "the lists within a list must have one length")
        return np.array(rows)

    numbers = nested(node)
    return Table(numbers.ravel(), numbers.shape, None, np.array(0))
