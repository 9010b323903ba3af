"""From a job's constraints to a program that gives their margins."""

import ast
from collections.abc import Container
from itertools import pairwise

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.job import Job
from cellswarm.objectives.base import NO_CONSTRAINTS, Compiled
from cellswarm.objectives.formula.assembler import Known, Number, known
from cellswarm.objectives.formula.compiler import Compiler
from cellswarm.objectives.formula.instructions import Op
from cellswarm.objectives.formula.interpreter import without_compiling
from cellswarm.objectives.formula.machine import execute
from cellswarm.objectives.formula.precision import is_absolute, relative_tolerance
from cellswarm.objectives.formula.scope import Scope
from cellswarm.objectives.formula.source import Source
from cellswarm.space import LOGARITHMIC, UNORDERED, Space

_STRICTLY = 1e-300  # a margin of 0 becomes a breach
_SAMPLES, _MOST_SAMPLED_SLOTS, _MOST_SAMPLED_TERMS = 32, 1_000_000, 32


def build_constraints(job: Job, space: Space, *, without: Container[int] = ()) -> Compiled:
    """`without` has the places of the constraints to leave out."""
    texts = {index: text for index, text in enumerate(job.constraints) if index not in without}
    if not texts:
        return NO_CONSTRAINTS
    compiler = Compiler(space, in_constraints=True)
    cells, labels = margin_cells(compiler, texts, job.tolerance)
    program = compiler.assembler.program(np.concatenate(cells), last_columns=True)
    stand_in = without_compiling(compiler.assembler, program, tuple(labels))
    return Compiled(kernel=execute, data=program, labels=tuple(labels), stand_in=stand_in)


def margin_cells(compiler: Compiler, texts: dict[int, str], tolerance: float) -> tuple[list[Ints], list[str]]:
    """Compile constraints, given by their places in the job. Returns the cell and the label of each margin."""
    labels, cells, sizes = [], [], _TermSizes(compiler.space)
    for index, text in texts.items():
        compiler.source = Source(text, f"constraints.{index}")
        for op, left, right in comparisons(compiler.source):
            orders = [(right, left)] if isinstance(op, ast.Gt | ast.GtE) else [(left, right)]
            size = np.inf
            if isinstance(op, ast.Eq):
                orders.append((right, left))
                size = sizes.smallest(compiler.source, left, right)
            for smaller, larger in orders:
                scope = compiler.scope()
                sides = compiler.number(smaller, scope), compiler.number(larger, scope)
                margin = scope.stage.difference(*sides)
                if isinstance(op, ast.Eq):
                    margin = scope.stage.apply(Op.SUBTRACT, margin, _allowance(scope, sides, size, tolerance))
                else:
                    margin = scope.stage.apply(Op.ADD, margin, known(_STRICTLY if type(op) in (ast.Lt, ast.Gt) else 0))
                margin = compiler.absences.zero_if_absent(scope.stage, margin, compiler.source, left, right)
                cells.append(compiler.total(scope, margin))
                labels.append(text)
    return cells, labels


def comparisons(source: Source) -> list[tuple[ast.cmpop, ast.expr, ast.expr]]:
    """Each link of a constraint, such as the two of 0 <= a <= 1, with its sides."""
    if lone_signs := source.find(r"(?<![<>=!])=(?![<>=])"):
        source.refuse_at(lone_signs[0], "write an equality with ==")
    tree = source.parse()
    if not isinstance(tree, ast.Compare):
        source.refuse(tree, "a constraint compares two formulas with <=, >= or ==")
    links = [(op, *sides) for op, sides in zip(tree.ops, pairwise([tree.left, *tree.comparators]), strict=True)]
    for op, left, _ in links:
        if not isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE | ast.Eq):
            source.refuse(left, "a constraint compares with <=, >= or ==")
    return links


def tied_by_equalities(constraints: list[str], space: Space, chosen: Array) -> Array:
    """A mask of the chosen slots, and of the variables that share an equality with one of them, however indirectly."""
    equalities = []
    for index, text in enumerate(constraints):
        source = Source(text, f"constraints.{index}")
        for op, *sides in comparisons(source):
            if isinstance(op, ast.Eq):
                names = {source.name(name) for side in sides for name in source.names(side)}
                places = [space.places[name] for name in names & space.places.keys()]
                equalities.append([slice(place.first, place.first + place.size) for place in places])
    tied, count = chosen.copy(), 0
    while tied.sum() > count:
        count = tied.sum()
        for spans in equalities:
            if any(tied[span].any() for span in spans):
                for span in spans:
                    tied[span] = True
    return tied


def _allowance(scope: Scope, sides: tuple[Number, Number], least_size: float, tolerance: float) -> Number:
    """How far the sides of an equality may differ: the tolerance, or less where all their terms are small."""
    if is_absolute(tolerance, least_size):
        return known(tolerance)
    stage = scope.stage
    size = stage.largest([known(least_size), *stage.terms(sides[0]), *stage.terms(sides[1])])
    return stage.apply(Op.MIN, known(tolerance), stage.apply(Op.MULTIPLY, size, known(relative_tolerance(tolerance))))


class _TermSizes:
    """Measures an equality's terms across the box, so that x - y == 0 keeps some room where x and y are both 0."""

    def __init__(self, space: Space) -> None:
        self._space, self._compiler = space, Compiler(space, in_constraints=True)

    def smallest(self, source: Source, left: ast.expr, right: ast.expr) -> float:
        """The size that the smallest term reaches; infinite if none is ever other than 0."""
        compiler = self._compiler
        compiler.restart(source)
        scope = compiler.scope()
        terms = [term for side in (left, right) for term in scope.stage.terms(compiler.number(side, scope))]
        sizes = [abs(term.values.item()) for term in terms if isinstance(term, Known) and term.values.item()]
        if varying := [term for term in terms if not isinstance(term, Known)][:_MOST_SAMPLED_TERMS]:
            program = compiler.assembler.program(np.concatenate([compiler.total(scope, term) for term in varying]))
            points = self._points(logarithms_low=len(sizes) + len(varying) > 1)
            values = np.empty((len(points), len(varying)))
            formulas = without_compiling(compiler.assembler, program)
            formulas.kernel(points, values, formulas.data, 0, 0, 0)
            sizes += np.abs(values).max(axis=0, where=np.isfinite(values), initial=0).tolist()
        return min((size for size in sizes if size > 0), default=np.inf)

    def _points(self, *, logarithms_low: bool) -> Floats:
        """A log-scaled variable is never 0, so its terms need no more room than they have at its low bound."""
        slots, size = self._space.slots, self._space.size
        count = min(_SAMPLES, max(1, _MOST_SAMPLED_SLOTS // size))
        points = np.random.default_rng(0).uniform(slots.low, slots.high, (count, size))
        points[0] = slots.high
        points = np.where(np.isin(slots.kind, UNORDERED), np.rint(points), points)
        return np.where(np.isin(slots.kind, LOGARITHMIC) & logarithms_low, slots.low, points)
