"""Builds the machine's program: folds what is known, shares what repeats, and hands out registers."""

from collections import Counter
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.objectives.formula.instructions import Op, Term
from cellswarm.objectives.formula.machine import TILE, Program

_MEMORY_CELLS = 1 << 17
_REGISTER_STRIDE = TILE + 24  # room for a last strip, which also keeps registers off the same cache sets
_ROOM_TO_ALIGN = 8
_COMBINING = Op.ADD, Op.SUBTRACT, Op.MULTIPLY
_IDENTITY = {Op.ADD: 0.0, Op.MULTIPLY: 1.0, Op.MIN: np.inf, Op.MAX: -np.inf}

# What is worked out while compiling: all that an index or a range may need, and what is dear in a fit.
FOLDS: dict[Op, Callable[..., Array]] = {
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


class Line(NamedTuple):
    op: Op
    operands: tuple[int, ...] = ()
    start: int = 0
    k: float = 0.0
    c: float = 0.0


class Finished(NamedTuple):
    """A stage before it has registers. Its last line is reduced into one cell, or into a cell for each lane."""

    lines: list[Line]
    lanes: int
    reduction: Op
    cells: Ints | int


class _Instruction(NamedTuple):
    op: Op
    operands: tuple[int, ...]  # lines
    constants: Term


class _Merger:
    """Turns the lines that the last one needs into instructions. A term takes in the lines that it alone reads."""

    def __init__(self, lines: list[Line]) -> None:
        self._lines, self._readers = lines, Counter([len(lines) - 1])
        for index in reversed(range(len(lines))):
            self._readers.update(set(lines[index].operands) if self._readers[index] else ())

    def instructions(self) -> dict[int, _Instruction]:
        """By the line whose value each gives, in order."""
        found, needed = {}, {len(self._lines) - 1}
        for index in reversed(range(len(self._lines))):
            if index in needed:
                found[index] = self._instruction(self._lines[index])
                needed.update(found[index].operands)
        return dict(reversed(found.items()))

    def _instruction(self, line: Line) -> _Instruction:
        if line.op == Op.SQUARE and (inner := self._own(line.operands[0], *_COMBINING)):
            return self._combination(inner, Term(squares_last=True))
        if line.op == Op.SQUARE:
            a, term = self._first_operand(line.operands[0], Term(squares_last=True))
            return _Instruction(line.op, (a,), term)
        if line.op in _COMBINING:
            return self._combination(line, Term())
        return _Instruction(line.op, line.operands, Term(line.k, line.c))

    def _combination(self, line: Line, term: Term) -> _Instruction:
        op, (a, b) = line.op, line.operands
        if self._own(b, Op.SQUARE):  # only a term's first operand can be squared
            op, a, b = Op.SUBTRACT_FROM if op == Op.SUBTRACT else op, b, a
        scaling = self._own(b, Op.AFFINE) if op in (Op.ADD, Op.SUBTRACT) else None
        if scaling and scaling.c == 0 and np.signbit(scaling.c):  # adding -0.0 changes no number
            [b], term = scaling.operands, term._replace(s=scaling.k)
        if op == Op.SUBTRACT:
            op, term = Op.ADD, term._replace(s=-term.s)
        a, term = self._first_operand(a, term)
        return _Instruction(op, (a, b), term)

    def _first_operand(self, a: int, term: Term) -> tuple[int, Term]:
        if square := self._own(a, Op.SQUARE):
            [a], term = square.operands, term._replace(squares_first=True)
        if affine := self._own(a, Op.AFFINE):
            [a], term = affine.operands, term._replace(k=affine.k, c=affine.c)
        return a, term

    def _own(self, index: int, *ops: Op) -> Line | None:
        """That line, if it has one of these ops and one reader."""
        return self._lines[index] if self._readers[index] == 1 and self._lines[index].op in ops else None


class Assembler:
    def __init__(self) -> None:
        self.finished: list[Finished] = []
        self._stages: list[tuple[int, ...]] = []
        self._code: list[tuple[int, ...]] = []
        self._constants: list[Term] = []
        self.indices, self.tables, self._blank = _Shelf(np.int64), _Shelf(float), _Shelf(float)

    def finish(self, stage: "Stage", result: Number, reduction: Op, groups: Ints, size: int) -> Stored:
        """End a stage by reducing each lane's result into its group's cell, one of `size` new ones."""
        first = self._blank.append(np.full(size, _IDENTITY[reduction]))
        if stage.lanes:
            plain = size == 1 and reduction in (Op.ADD, Op.MULTIPLY)
            cells = ~first if plain else self.indices.append(first + groups)
            begin, lines = len(self._code), stage.lines[: stage.line_of(result) + 1]
            self._emit(lines)
            self.finished.append(Finished(lines, stage.lanes, reduction, first if plain else first + groups))
            self._stages.append((begin, len(self._code), stage.lanes, reduction, cells))
        return Stored(Op.MEMORY, first + np.arange(size))

    def _emit(self, lines: list[Line]) -> None:
        instructions = _Merger(lines).instructions()
        last_reader = {operand: index for index, each in instructions.items() for operand in each.operands}
        places = {index: place for place, index in enumerate(instructions, len(self._code))}
        registers: dict[int, int] = {}
        free: list[int] = []
        fresh = count(step=_REGISTER_STRIDE)
        for index, (op, operands, constants) in instructions.items():
            # Taken before the operands' are freed, since an instruction may read those again.
            registers[index] = free.pop() if free else next(fresh)
            sources = [places[operand] for operand in operands] or [lines[index].start]
            if op == Op.CONSTANT:  # the machine reads operands for it too, and another stage's may be too short
                sources = [places[index]]
            self._code.append((op, registers[index], *(sources * 3)[:3]))
            self._constants.append(constants)
            free += [registers[read] for read in set(operands) if last_reader[read] == index]

    def program(self, results: Ints, *, last_columns: bool = False) -> Program:
        blank = self._blank.array()
        code = np.array(self._code, np.int64).reshape(-1, 5)
        return Program(
            stages=np.array(self._stages, np.int64).reshape(-1, 5),
            code=code,
            constants=np.array(self._constants, float).reshape(-1, len(Term._fields)),
            indices=self.indices.array(),
            tables=self.tables.array(),
            blank=blank,
            results=results,
            last_columns=last_columns,
            registers=np.zeros(code[:, 1].max(initial=0) + _REGISTER_STRIDE + _ROOM_TO_ALIGN),
            addresses=np.zeros(len(code), np.int64),
            memory=np.zeros((np.clip(_MEMORY_CELLS // len(blank), 1, TILE), len(blank))),
        )


class _Shelf:
    """Arrays laid end to end."""

    def __init__(self, dtype: type) -> None:
        self._parts: dict[int, Array] = {0: np.empty(0, dtype)}
        self._length = 0

    def append(self, part: Array) -> int:
        """Returns where the part starts."""
        start = self._length
        self._parts[start] = part
        self._length += len(part)
        return start

    def part(self, start: int) -> Array:
        return self._parts[start]

    def array(self) -> Array:
        return np.concatenate(list(self._parts.values()))


class Stage:
    """The instructions of one expression over `lanes` lanes."""

    def __init__(self, assembler: Assembler, lanes: int) -> None:
        self.assembler, self.lanes = assembler, lanes
        self.lines: list[Line] = []
        self._seen: dict[object, int] = {}

    def apply(self, op: Op, *operands: Number) -> Number:
        values = [operand.values for operand in operands if isinstance(operand, Known)]
        if len(values) == len(operands) and op in FOLDS:
            with np.errstate(all="ignore"):
                return known(FOLDS[op](*values))
        if len(operands) == 2 and values and values[0].size == 1:
            constant_first = isinstance(operands[0], Known)
            other = operands[1] if constant_first else operands[0]
            shortcut = self._with_constant(op, other, values[0].item(), constant_first)
            if shortcut is not None:
                return shortcut
        lines = tuple(map(self.line_of, operands))
        return self._add(Line(Op.SQUARE, lines[:1]) if op == Op.MULTIPLY and lines[0] == lines[1] else Line(op, lines))

    def _with_constant(self, op: Op, other: Number, constant: float, constant_first: bool) -> Number | None:
        if op in (Op.ADD, Op.SUBTRACT, Op.MULTIPLY):
            # a * k + c, with k = ±1 or c = -0.0, rounds exactly as the plain operation does.
            subtracted = (-1.0, constant) if constant_first else (1.0, -constant)
            k, c = {Op.ADD: (1.0, constant), Op.MULTIPLY: (constant, -0.0), Op.SUBTRACT: subtracted}[op]
            return self._add(Line(Op.AFFINE, (self.line_of(other),), k=k, c=c))
        if op != Op.POWER or constant_first or not (constant == 0.5 or abs(constant) in range(1, 17)):
            return None
        if constant == 0.5:
            return self.apply(Op.SQRT, other)
        if constant < 0:
            return self.apply(Op.POWER, self.apply(Op.DIVIDE, known(1), other), known(-constant))
        if constant == 1:
            return other
        root = self.apply(Op.POWER, other, known(constant // 2))
        square = self.apply(Op.MULTIPLY, root, root)
        return self.apply(Op.MULTIPLY, square, other) if constant % 2 else square

    def look_up(self, table: Floats, index: Number) -> Computed:
        return self._add(Line(Op.LOOKUP, (self.line_of(index),), k=self.assembler.tables.append(table)))

    def line_of(self, number: Number) -> int:
        if isinstance(number, Computed):
            return number.line
        if isinstance(number, Known) and number.values.size == 1:
            return self._add(Line(Op.CONSTANT, k=number.values.item())).line
        op = Op.TABLE if isinstance(number, Known) else number.where
        array = np.broadcast_to(number[-1], self.lanes)
        key = op, array.tobytes()
        if key not in self._seen:
            if op == Op.POINT and self.lanes > 1 and (np.diff(array) == 1).all():
                line = Line(Op.SLICE, start=int(array[0]))
            elif op == Op.TABLE:
                line = Line(op, start=self.assembler.tables.append(array))
            else:
                if self.lanes > 1 and (array == array[0]).all():
                    op = Op.ONE_SLOT if op == Op.POINT else Op.ONE_CELL
                line = Line(op, start=self.assembler.indices.append(array))
            self._seen[key] = self._add(line).line
        return self._seen[key]

    def _add(self, line: Line) -> Computed:
        key = line.op, line.operands, line.start, float(line.k).hex(), line.c.hex()  # 0.0 and -0.0 differ
        if key not in self._seen:
            self._seen[key] = len(self.lines)
            self.lines.append(line)
        return Computed(self._seen[key])
