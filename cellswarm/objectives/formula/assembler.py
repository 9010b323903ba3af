"""Builds the machine's program: folds what is known, shares what repeats, and hands out registers."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.objectives.formula.machine import REGISTER, STRIP, Op, Program

_MEMORY_CELLS = 1 << 17
_IDENTITY = {Op.ADD: 0.0, Op.MULTIPLY: 1.0, Op.MIN: np.inf, Op.MAX: -np.inf}

# What is worked out while compiling: all that an index or a range may need, and what is dear in a fit.
_FOLDS: dict[Op, Callable[..., Array]] = {
    Op.ADD: np.add,
    Op.SUBTRACT: np.subtract,
    Op.MULTIPLY: np.multiply,
    Op.DIVIDE: np.divide,
    Op.POWER: lambda a, b: np.power(a, b) + 0 * (np.sign(a) + np.sign(b)),  # keeps a NaN, as the machine does
    Op.SQRT: np.sqrt,
    Op.ABS: np.abs,
    Op.EXP: np.exp,
    Op.LOG: np.log,
    Op.SIN: np.sin,
    Op.COS: np.cos,
    Op.FLOOR: np.floor,
    Op.ROUND: np.rint,
    Op.MODULO: np.mod,
    Op.MIN: np.minimum,
    Op.MAX: np.maximum,
    Op.LESS: lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, a < b),
    Op.EQUAL: lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, a == b),
    Op.SELECT: lambda a, b, c: np.where(np.isnan(a), a, np.where(a != 0, b, c)),
}


class Known(NamedTuple):
    """Numbers that do not depend on the point: one for all lanes, or one for each."""

    values: Floats


class Stored(NamedTuple):
    """Numbers in the point's slots (Op.POINT) or in its memory (Op.MEMORY)."""

    where: Op
    indices: Ints


class Computed(NamedTuple):
    line: int


Number = Known | Stored | Computed


def known(value: float | Array) -> Known:
    return Known(np.asarray(value, dtype=float))


class _Line(NamedTuple):
    op: Op
    operands: tuple[int, ...] = ()
    start: int = 0
    k: float = 0.0
    c: float = 0.0


class Assembler:
    def __init__(self) -> None:
        self._stages: list[tuple[int, ...]] = []
        self._code: list[tuple[int, ...]] = []
        self._constants: list[tuple[float, float]] = []
        self.indices, self.tables, self._blank = _Shelf(np.int64), _Shelf(float), _Shelf(float)

    def finish(self, stage: "Stage", result: Number, reduction: Op, groups: Ints, count: int) -> Stored:
        """End a stage by reducing each lane's result into its group's cell, one of `count` new ones."""
        first = self._blank.append(np.full(count, _IDENTITY[reduction]))
        if stage.lanes:
            cells = ~first if count == 1 and reduction == Op.ADD else self.indices.append(first + groups)
            begin = len(self._code)
            self._emit(stage.lines[: stage.line_of(result) + 1])
            self._stages.append((begin, len(self._code), stage.lanes, reduction, cells))
        return Stored(Op.MEMORY, first + np.arange(count))

    def _emit(self, lines: list[_Line]) -> None:
        last_use = {len(lines) - 1: len(lines)}
        for index in reversed(range(len(lines))):
            for operand in lines[index].operands if index in last_use else ():
                last_use.setdefault(operand, index)
        registers: dict[int, int] = {}
        free: list[int] = []
        fresh = itertools.count()
        for index in sorted(last_use):
            line = lines[index]
            # Taken before the operands' are freed: a loop that writes where it reads is not vectorised.
            registers[index] = free.pop() if free else next(fresh)
            operands = [registers[operand] for operand in line.operands] or [line.start]
            self._code.append((line.op, registers[index], *(operands * 3)[:3]))
            self._constants.append((line.k, line.c))
            free += [registers[operand] for operand in set(line.operands) if last_use[operand] == index]

    def program(self, results: Ints, *, last_columns: bool = False) -> Program:
        blank = self._blank.array()
        code = np.array(self._code, np.int64).reshape(-1, 5)
        return Program(
            stages=np.array(self._stages, np.int64).reshape(-1, 5),
            code=code,
            constants=np.array(self._constants, float).reshape(-1, 2),
            indices=self.indices.array(),
            tables=self.tables.array(),
            blank=blank,
            results=results,
            last_columns=last_columns,
            registers=np.zeros((code[:, 1].max(initial=0) + 1, REGISTER)),
            memory=np.zeros((np.clip(_MEMORY_CELLS // len(blank), 1, STRIP), len(blank))),
        )


class _Shelf:
    """Arrays laid end to end."""

    def __init__(self, dtype: type) -> None:
        self._parts: list[Array] = [np.empty(0, dtype)]
        self._length = 0

    def append(self, part: Array) -> int:
        self._parts.append(part)
        self._length += len(part)
        return self._length - len(part)

    def array(self) -> Array:
        return np.concatenate(self._parts)


class Stage:
    """The instructions of one expression over `lanes` lanes."""

    def __init__(self, assembler: Assembler, lanes: int) -> None:
        self.assembler, self.lanes = assembler, lanes
        self.lines: list[_Line] = []
        self._seen: dict[object, int] = {}

    def apply(self, op: Op, *operands: Number) -> Number:
        values = [operand.values for operand in operands if isinstance(operand, Known)]
        if len(values) == len(operands) and op in _FOLDS:
            with np.errstate(all="ignore"):
                return known(_FOLDS[op](*values))
        if len(operands) == 2 and values and values[0].size == 1:
            constant_first = isinstance(operands[0], Known)
            shortcut = self._with_constant(op, operands[constant_first], values[0].item(), constant_first)
            if shortcut is not None:
                return shortcut
        return self._add(_Line(op, tuple(map(self.line_of, operands))))

    def _with_constant(self, op: Op, other: Number, constant: float, constant_first: bool) -> Number | None:
        if op in (Op.ADD, Op.SUBTRACT, Op.MULTIPLY):
            # a * k + c, with k = ±1 or c = -0.0, rounds exactly as the plain operation does.
            subtracted = (-1.0, constant) if constant_first else (1.0, -constant)
            k, c = {Op.ADD: (1.0, constant), Op.MULTIPLY: (constant, -0.0), Op.SUBTRACT: subtracted}[op]
            return self._add(_Line(Op.AFFINE, (self.line_of(other),), k=k, c=c))
        if op != Op.POWER or constant_first or constant not in range(1, 17):
            return None
        if constant == 1:
            return other
        root = self.apply(Op.POWER, other, known(constant // 2))
        square = self.apply(Op.MULTIPLY, root, root)
        return self.apply(Op.MULTIPLY, square, other) if constant % 2 else square

    def look_up(self, table: Floats, index: Number) -> Computed:
        return self._add(_Line(Op.LOOKUP, (self.line_of(index),), k=self.assembler.tables.append(table)))

    def line_of(self, number: Number) -> int:
        if isinstance(number, Computed):
            return number.line
        if isinstance(number, Known) and number.values.size == 1:
            return self._add(_Line(Op.CONSTANT, k=number.values.item())).line
        op = Op.TABLE if isinstance(number, Known) else number.where
        array = np.broadcast_to(number[-1], self.lanes)
        key = op, array.tobytes()
        if key not in self._seen:
            if op == Op.POINT and self.lanes and (self.lanes == 1 or (np.diff(array) == 1).all()):
                line = _Line(Op.SLICE, start=int(array[0]))
            else:
                line = _Line(
                    op, start=(self.assembler.tables if op == Op.TABLE else self.assembler.indices).append(array)
                )
            self._seen[key] = self._add(line).line
        return self._seen[key]

    def _add(self, line: _Line) -> Computed:
        key = line.op, line.operands, line.start, float(line.k).hex(), line.c.hex()  # 0.0 and -0.0 differ
        if key not in self._seen:
            self._seen[key] = len(self.lines)
            self.lines.append(line)
        return Computed(self._seen[key])
