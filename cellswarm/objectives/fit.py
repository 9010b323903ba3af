"""Least squares: a formula for each side of an equation, over the columns of a table."""

import ast
from dataclasses import dataclass
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.errors import BadInput
from cellswarm.files.inputs import Files
from cellswarm.job import Job
from cellswarm.objectives.base import Compiled
from cellswarm.objectives.formula.assembler import Known, Number, known
from cellswarm.objectives.formula.compiler import MAX_OPERATIONS, Compiler, Scope
from cellswarm.objectives.formula.functions import CONSTANTS
from cellswarm.objectives.formula.machine import Op, Program, execute
from cellswarm.objectives.formula.source import Source
from cellswarm.objectives.table import MissingColumn, Table, read_table
from cellswarm.record.result_data import finite
from cellswarm.space import LOG, Space

_OPERATIONS_PER_ROW = 200  # allowed on top of a formula's limit
_NEAR_BOUND = 1e-9  # of the box


class Equation:
    def __init__(self, text: str, space: Space) -> None:
        self.source, self.space = Source(text, "objective.fit"), space
        signs = self.source.find(r"(?<![<>=!])=(?!=)")
        tree = self.source.parse(signs[0]) if len(signs) == 1 else None
        if not isinstance(tree, ast.Tuple) or len(tree.elts) != 2:
            raise BadInput("write it as two formulas with one = between them, as in y = a*x + b", "objective.fit")
        self.left, self.right = tree.elts

    def __reduce__(self) -> tuple[Any, ...]:
        return Equation, (self.source.text, self.space)  # a long sum's tree is too deep for pickle

    def free_names(self, side: ast.expr) -> dict[str, ast.Name]:
        """The names that are neither variables nor loop variables, and so must be columns or constants."""
        names = self.source.names(side)
        bound = {self.source.name(name) for name in names if isinstance(name.ctx, ast.Store)} | set(self.space.places)
        return {self.source.name(name): name for name in reversed(names) if self.source.name(name) not in bound}

    def begin(self, columns: dict[str, Floats]) -> tuple[Compiler, Scope, Number, Number]:
        """A scope with a lane per row, and both sides in it."""
        rows = len(next(iter(columns.values())))
        compiler = Compiler(self.space, MAX_OPERATIONS + _OPERATIONS_PER_ROW * rows)
        compiler.source = self.source
        scope = compiler.scope(rows, {name: known(column) for name, column in columns.items()})
        return compiler, scope, compiler.number(self.left, scope), compiler.number(self.right, scope)

    def per_row(self, columns: dict[str, Floats], part: str) -> Program:
        """A program whose responses are each row's `left` side, `right` side, or `residual`."""
        compiler, scope, left, right = self.begin(columns)
        number = {"left": left, "right": right}.get(part) or scope.stage.apply(Op.SUBTRACT, left, right)
        rows = scope.stage.lanes
        cells = compiler.assembler.finish(scope.stage, number, Op.ADD, np.arange(rows), rows)
        return compiler.assembler.program(cells.indices)


def _run(program: Program, points: Array) -> Floats:
    responses = np.empty((len(points), len(program.results)))
    execute(np.ascontiguousarray(points, float), responses, program, 0, 0, 0)
    return responses


@dataclass(kw_only=True)
class Fit(Compiled):
    equation: Equation
    columns: dict[str, Floats]
    predictors: list[str]
    """The columns on the right side."""
    left: str
    residual_program: Program

    def residuals(self, points: Array) -> Floats:
        """A row per point, of left minus right for each observation."""
        return _run(self.residual_program, points)

    def sides(self, point: Array, columns: dict[str, Floats] | None = None) -> tuple[Floats, Floats]:
        """Observed and fitted values, on the data or on other columns. A column that is not given is NaN."""
        given = columns or self.columns
        missing = np.full(len(next(iter(given.values()))), np.nan)
        table = {name: np.asarray(given.get(name, missing), float) for name in self.columns}
        left, right = (_run(self.equation.per_row(table, side), point[None])[0] for side in ("left", "right"))
        return left, right

    def details(self, point: Array) -> dict[str, Any]:
        space, residuals = self.equation.space, self.residuals(point[None])[0]
        slots = space.free[space.levels == 0]
        genes = space.genes_of(point)
        near = np.minimum(genes - space.low, space.high - genes) <= _NEAR_BOUND * (space.high - space.low)
        freedom = len(residuals) - space.genes
        deviation = float(np.sqrt(residuals @ residuals / freedom)) if freedom > 0 else np.nan
        errors = deviation * self._sensitivities(point, slots)
        return {
            "standard_errors": {space.name_of(slot): finite(error) for slot, error in zip(slots, errors, strict=True)},
            "on_bound": [space.name_of(slot) for slot in space.free[near]],
            "residual_standard_deviation": finite(deviation),
            "observations": len(residuals),
        }

    def _sensitivities(self, point: Floats, slots: Array) -> Floats:
        """The root of the diagonal of (J'J)^-1; NaN for a parameter that the data do not determine."""
        box = self.equation.space.slots
        width = (box.high - box.low)[slots]
        steps = 1e-6 * np.where(
            (np.abs(point[slots]) > _NEAR_BOUND * width) | (box.kind[slots] == LOG), point[slots], 1e-3 * width
        )
        shifts = np.zeros((len(slots), len(point)))
        shifts[np.arange(len(slots)), slots] = steps
        with np.errstate(all="ignore"):
            jacobian = (self.residuals(point + shifts) - self.residuals(point - shifts)) / (2 * steps[:, None])
            norms = np.linalg.norm(jacobian, axis=1)
            usable = np.isfinite(norms) & (norms > 0)
            sensitivities = np.full(len(slots), np.nan)
            if usable.any():
                directions, singular, _ = np.linalg.svd(jacobian[usable] / norms[usable, None], full_matrices=False)
                flat = singular < 1e-8 * singular[0]
                spread = np.linalg.norm(directions[:, ~flat] / singular[~flat], axis=1) / norms[usable]
                sensitivities[usable] = np.where((np.abs(directions[:, flat]) > 1e-4).any(axis=1), np.nan, spread)
        return sensitivities


def build(job: Job, files: Files) -> Fit:
    equation, file = Equation(str(job.objective.fit), Space(job.variables)), job.objective.data
    if file is None:
        raise BadInput("a fit needs 'data', the name of a CSV or TSV file", "objective.data")
    table = _read_columns(equation, files.read(file, "objective.data"), file)
    compiler, scope, left, right = equation.begin(table.columns)
    for side in (left, right):
        for row in np.flatnonzero(~np.isfinite(side.values)) if isinstance(side, Known) else ():
            raise BadInput(f"{file}, line {table.lines[row]}: one side of the fit has no value there", "objective.data")
    square = scope.stage.apply(Op.POWER, scope.stage.apply(Op.SUBTRACT, left, right), known(2))
    return Fit(
        kernel=execute,
        data=compiler.assembler.program(compiler.total(scope, square)),
        notes=table.notes,
        equation=equation,
        columns=table.columns,
        predictors=[name for name in table.columns if name in equation.free_names(equation.right)],
        left=equation.source.written(equation.left),
        residual_program=equation.per_row(table.columns, "residual"),
    )


def _read_columns(equation: Equation, content: bytes, file: str) -> Table:
    """A column named like a constant, such as `e`, is the column."""
    names = equation.free_names(equation.right) | equation.free_names(equation.left)
    wanted = sorted(names, key=lambda name: names[name].col_offset)
    while wanted:
        try:
            return read_table(content, file, wanted, exact=CONSTANTS)
        except MissingColumn as missing:
            name, words = missing.args
            if name not in CONSTANTS:
                equation.source.refuse(names[name], f"{name!r} is not a variable, and is an {words}")
            wanted.remove(name)
    raise BadInput(f"it uses no column of {file}", "objective.fit")
