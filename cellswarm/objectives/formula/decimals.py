"""Comparisons of stepped and whole values, decided as in decimal arithmetic: 0.1 + 0.2 <= 0.3 holds.

Such a value is a multiple of 1 / d, and the formula tells that *denominator* d. Rounding to the nearest multiple
then removes the error of binary floats. What depends on a real variable is left as floats have it.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Ints
from cellswarm.objectives.formula.assembler import Assembler, Computed, Known, Line, Number, Stage, Stored, known
from cellswarm.objectives.formula.instructions import Op
from cellswarm.objectives.formula.precision import INEXACT, common_denominator, denominator_of_slots, fraction_of
from cellswarm.space import Space

Denominator = int | None  # None for what depends on a real variable

_ROUNDING = 1e-14  # the share of its terms within which an inexact difference counts as 0
_FINEST_EXACT = 10**8  # with a larger denominator, the error of floats may exceed half a step
_LARGEST_DENOMINATOR = 10**100
_WHOLE = (Op.FLOOR, Op.ROUND, Op.LESS, Op.EQUAL)
_BENIGN = (Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.ABS, Op.MIN, Op.MAX, Op.SELECT, Op.NAN_TO_ZERO)
_LINEAR = (Op.ADD, Op.SUBTRACT, Op.ABS, Op.MIN, Op.MAX, Op.MODULO, Op.NAN_TO_ZERO)


class _Reduction(NamedTuple):
    first_cell: int
    stage: "DecimalStage"
    term: Number
    op: Op


class DecimalAssembler(Assembler):
    """`in_constraints`: floor, %, sqrt and the like get decimals too. In an objective they work as in Python."""

    def __init__(self, space: Space, *, in_constraints: bool) -> None:
        super().__init__()
        self.space, self.in_constraints = space, in_constraints
        self.all_real = space.genes == space.size and not space.levels.any()
        self._reductions: list[_Reduction] = []

    def finish(self, stage: Stage, result: Number, reduction: Op, groups: Ints, size: int) -> Stored:
        assert isinstance(stage, DecimalStage)
        cells = super().finish(stage, result, reduction, groups, size)
        if size:
            self._reductions.append(_Reduction(int(cells.indices[0]), stage, result, reduction))
        return cells

    def denominator_of_cell(self, cell: int) -> Denominator:
        _, stage, term, op = self._reductions[bisect_right(self._reductions, cell, key=lambda r: r.first_cell) - 1]
        denominator = stage.denominator(term) if stage.lanes else 1
        return INEXACT if op == Op.MULTIPLY and denominator not in (None, 1) else denominator


class DecimalStage(Stage):
    assembler: DecimalAssembler

    def __init__(self, assembler: DecimalAssembler, lanes: int) -> None:
        super().__init__(assembler, lanes)
        self._denominators: list[Denominator] = []

    def apply(self, op: Op, *operands: Number) -> Number:
        is_comparison = op in (Op.LESS, Op.EQUAL)
        magnifies_errors = self.assembler.in_constraints and op not in _BENIGN
        if not (is_comparison or magnifies_errors) or all(isinstance(operand, Known) for operand in operands):
            return super().apply(op, *operands)
        denominator = self._common(operands)
        if denominator is None or denominator == 1:
            return super().apply(op, *operands)
        if is_comparison:
            return super().apply(op, self.difference(*operands), known(0))
        if op == Op.MODULO and denominator != INEXACT:
            multiples = [self._multiples(operand, denominator) for operand in operands]
            return super().apply(Op.DIVIDE, super().apply(op, *multiples), known(float(denominator)))
        return super().apply(op, *map(self._corrected, operands))

    def difference(self, a: Number, b: Number) -> Number:
        """a - b, which is exactly 0 where the two are equal as decimals."""
        gap, denominator = self.apply(Op.SUBTRACT, a, b), self._common((a, b))
        if denominator is None or denominator == 1:
            return gap
        if INEXACT < denominator <= _FINEST_EXACT:
            return super().apply(Op.DIVIDE, self._multiples(gap, denominator), known(float(denominator)))
        error = self.apply(Op.MULTIPLY, self.largest([*self.terms(a), *self.terms(b)]), known(_ROUNDING))
        error = self.apply(Op.MIN, error, known(0.5))  # large whole numbers, such as powers, still differ by 1
        return self.apply(Op.SELECT, super().apply(Op.LESS, self.apply(Op.ABS, gap), error), known(0), gap)

    def terms(self, number: Number) -> list[Number]:
        """The parts that are added or subtracted to give the number, without their signs."""
        if not isinstance(number, Computed):
            return [number]
        terms: list[Number] = []
        waiting, seen = [number.line], set()
        while waiting:
            if (index := waiting.pop()) in seen:
                continue
            seen.add(index)
            line = self.lines[index]
            if line.op in (Op.ADD, Op.SUBTRACT):
                waiting += line.operands
            elif line.op == Op.AFFINE and abs(line.k) == 1:
                terms.append(known(line.c))
                waiting += line.operands
            else:
                terms.append(Computed(index))
        return terms

    def largest(self, numbers: list[Number]) -> Number:
        largest: Number = known(0)
        for number in numbers:
            largest = self.apply(Op.MAX, largest, self.apply(Op.ABS, number))
        return largest

    def denominator(self, number: Number) -> Denominator:
        if isinstance(number, Known):
            return common_denominator(number.values)
        if isinstance(number, Stored):
            return self._of_stored(number.where, number.indices)
        for line in self.lines[len(self._denominators) : number.line + 1]:
            denominator = self._of_line(line)
            self._denominators.append(INEXACT if (denominator or 0) > _LARGEST_DENOMINATOR else denominator)
        return self._denominators[number.line]

    def is_whole(self, number: Number) -> bool:
        return not self.lanes or self.denominator(number) == 1

    def _corrected(self, number: Number) -> Number:
        """The float that is nearest to the decimal which the number stands for."""
        denominator = self.denominator(number)
        if not denominator or denominator == 1:
            return number
        return super().apply(Op.DIVIDE, self._multiples(number, denominator), known(float(denominator)))

    def _multiples(self, number: Number, denominator: int) -> Number:
        return super().apply(Op.ROUND, self.apply(Op.MULTIPLY, number, known(float(denominator))))

    def _common(self, numbers: Iterable[Number]) -> Denominator:
        if not self.lanes or self.assembler.all_real:
            return None
        return _least_common([self.denominator(number) for number in numbers])

    def _of_stored(self, where: Op, indices: Ints) -> Denominator:
        if where == Op.POINT:
            return denominator_of_slots(self.assembler.space, indices)
        return self.assembler.denominator_of_cell(int(indices.flat[0]))

    def _of_line(self, line: Line) -> Denominator:
        op, tables, indices = line.op, self.assembler.tables, self.assembler.indices
        if op == Op.SLICE:
            return self._of_stored(Op.POINT, line.start + np.arange(self.lanes))
        if op in (Op.POINT, Op.ONE_SLOT, Op.MEMORY, Op.ONE_CELL):
            return self._of_stored(Op.POINT if op in (Op.POINT, Op.ONE_SLOT) else Op.MEMORY, indices.part(line.start))
        if op in (Op.TABLE, Op.LOOKUP):
            return common_denominator(tables.part(line.start if op == Op.TABLE else int(line.k)))
        if op == Op.CONSTANT:
            return _of_constant(line.k)
        operands = [self._denominators[operand] for operand in line.operands]
        if op in _WHOLE:
            return 1
        if op == Op.SELECT or op in _LINEAR:
            return _least_common(operands[-2:])
        exact = [operand for operand in operands if operand is not None]
        if len(exact) < len(operands):
            return None
        if op in (Op.MULTIPLY, Op.SQUARE):
            return exact[0] * exact[-1]
        if op == Op.AFFINE:
            return math.lcm(exact[0] * _of_constant(line.k), _of_constant(line.c))
        if op == Op.DIVIDE and self.lines[line.operands[1]].op == Op.CONSTANT:
            divisor = fraction_of(self.lines[line.operands[1]].k)
            return exact[0] * math.lcm(exact[1], divisor.numerator) if divisor else INEXACT
        return INEXACT


def _of_constant(value: float) -> int:
    return 1 if math.isnan(value) else common_denominator(np.array(value))  # NaN stands for what is absent


def _least_common(denominators: list[Denominator]) -> Denominator:
    exact = [denominator for denominator in denominators if denominator is not None]
    if len(exact) < len(denominators):
        return None
    common = math.lcm(*exact)
    return common if common <= _LARGEST_DENOMINATOR else INEXACT
