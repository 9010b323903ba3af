"""A fit's equation: two formulas over the job's variables and a table's columns."""

import ast
from typing import Any, NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.errors import BadInput
from cellswarm.objectives.formula.assembler import Number, known
from cellswarm.objectives.formula.compiler import MAX_OPERATIONS, Compiler
from cellswarm.objectives.formula.instructions import Op
from cellswarm.objectives.formula.machine import Program, execute
from cellswarm.objectives.formula.scope import Scope
from cellswarm.objectives.formula.source import Source
from cellswarm.space import Space

_OPERATIONS_PER_ROW = 200  # allowed on top of a formula's limit


class Sides(NamedTuple):
    """Both sides, compiled in a scope with a lane per row. They can be finished into one program only."""

    compiler: Compiler
    scope: Scope
    left: Number
    right: Number
    uncertainties: Floats | None

    def residual(self) -> Number:
        difference = self.scope.stage.apply(Op.SUBTRACT, self.left, self.right)
        if self.uncertainties is None:
            return difference
        return self.scope.stage.apply(Op.DIVIDE, difference, known(self.uncertainties))

    def sum_of_squares(self) -> Program:
        square = self.scope.stage.apply(Op.POWER, self.residual(), known(2))
        return self.compiler.assembler.program(self.compiler.total(self.scope, square))

    def per_row(self, number: Number) -> Program:
        """A program whose responses are the number's value in each row."""
        rows = self.scope.stage.lanes
        cells = self.compiler.assembler.finish(self.scope.stage, number, Op.ADD, np.arange(rows), rows)
        return self.compiler.assembler.program(cells.indices)


class Equation:
    def __init__(self, text: str, space: Space, sigma: str | None = None) -> None:
        self.source, self.space = Source(text, "objective.fit"), space
        self.sigma = sigma
        """The column of uncertainties, by which the residuals are divided."""
        signs = self.source.find(r"(?<![<>=!])=(?!=)")
        tree = self.source.parse(signs[0]) if len(signs) == 1 else None
        if not isinstance(tree, ast.Tuple) or len(tree.elts) != 2:
            raise BadInput("write it as two formulas with one = between them, as in y = a*x + b", "objective.fit")
        self.left, self.right = tree.elts
        self.names = self.free_names(self.right) | self.free_names(self.left)

    def __reduce__(self) -> tuple[Any, ...]:
        return Equation, (self.source.text, self.space, self.sigma)  # a long sum's tree is too deep for pickle

    def free_names(self, side: ast.expr) -> dict[str, ast.Name]:
        """The names that are neither variables nor loop variables, and so must be columns or constants."""
        first_uses = {self.source.name(node): node for node in reversed(self.source.free_names(side))}
        return {name: node for name, node in first_uses.items() if name not in self.space.places}

    def compile(self, columns: dict[str, Floats]) -> Sides:
        rows = len(next(iter(columns.values())))
        compiler = Compiler(self.space, MAX_OPERATIONS + _OPERATIONS_PER_ROW * rows)
        compiler.source = self.source
        scope = compiler.scope(rows, {name: known(column) for name, column in columns.items() if name in self.names})
        left, right = compiler.number(self.left, scope), compiler.number(self.right, scope)
        return Sides(compiler, scope, left, right, None if self.sigma is None else columns[self.sigma])


def responses_of(program: Program, points: Array) -> Floats:
    responses = np.empty((len(points), len(program.results)))
    execute(np.ascontiguousarray(points, float), responses, program, 0, 0, 0)
    return responses
