"""Works out a small program with NumPy, so that a job's first evaluation need not wait until the machine is compiled.

Its results may differ from the machine's by a rounding. So the job alone decides which of the two does a task.
"""

from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.objectives.base import Compiled
from cellswarm.objectives.formula.assembler import FOLDS, Assembler, Finished, Line
from cellswarm.objectives.formula.instructions import Op
from cellswarm.objectives.formula.machine import Program, execute

_MOST_LINES, _MOST_NUMBERS = 200, 2_000  # for one point; past these, the machine soon makes up for its compiling
_FUNCTIONS = FOLDS | {Op.SQUARE: np.square, Op.LOG10: np.log10, Op.TAN: np.tan, Op.ATAN: np.arctan, Op.TANH: np.tanh}
_FUNCTIONS[Op.NAN_TO_ZERO] = lambda a: np.where(np.isnan(a), 0.0, a)
_REDUCTIONS: dict[Op, np.ufunc] = {Op.ADD: np.add, Op.MULTIPLY: np.multiply, Op.MIN: np.minimum, Op.MAX: np.maximum}
_OF_POINT, _OF_MEMORY = (Op.POINT, Op.ONE_SLOT), (Op.MEMORY, Op.ONE_CELL)
_KNOWN_OPS = {*_FUNCTIONS, *_OF_POINT, *_OF_MEMORY, Op.SLICE, Op.TABLE, Op.CONSTANT, Op.AFFINE, Op.LOOKUP}


class _Script(NamedTuple):
    stages: list[Finished]
    program: Program


def without_compiling(assembler: Assembler, program: Program, labels: tuple[str, ...] = ()) -> Compiled:
    """The assembler's program, interpreted if it is small and has only the usual functions."""
    stages = assembler.finished
    lines, numbers = sum(len(stage.lines) for stage in stages), sum(len(stage.lines) * stage.lanes for stage in stages)
    is_small = lines <= _MOST_LINES and numbers <= _MOST_NUMBERS
    if is_small and all(line.op in _KNOWN_OPS for stage in stages for line in stage.lines):
        return Compiled(kernel=_interpret, data=_Script(stages, program), labels=labels)
    return Compiled(kernel=execute, data=program, labels=labels)


def _interpret(points: Array, responses: Floats, script: _Script, seed: int, generation: int, first: int) -> None:
    program = script.program
    points, memory = np.asarray(points, float), np.tile(program.blank, (len(points), 1))
    with np.errstate(all="ignore"):
        for lines, lanes, reduction, cells in script.stages:
            values: list[Array] = []
            for line in lines:
                operands = [values[operand] for operand in line.operands]
                values.append(
                    _computed(line, operands, program) if operands else _loaded(line, lanes, points, memory, program)
                )
            _reduce(reduction, np.broadcast_to(values[-1], (len(points), lanes)), memory, cells)
    column = responses.shape[1] - len(program.results) if program.last_columns else 0
    responses[:, column : column + len(program.results)] = memory[:, program.results]


def _loaded(line: Line, lanes: int, points: Floats, memory: Floats, program: Program) -> Array:
    span = slice(line.start, line.start + lanes)
    if line.op in _OF_POINT or line.op in _OF_MEMORY:
        return (points if line.op in _OF_POINT else memory).take(program.indices[span], axis=1)
    if line.op == Op.CONSTANT:
        return np.array(line.k)
    return points[:, span] if line.op == Op.SLICE else program.tables[span]


def _computed(line: Line, operands: list[Array], program: Program) -> Array:
    if line.op == Op.AFFINE:
        return operands[0] * line.k + line.c
    if line.op == Op.LOOKUP:
        absent = np.isnan(operands[0])
        return np.where(absent, np.nan, program.tables[(line.k + np.where(absent, 0, operands[0])).astype(int)])
    return _FUNCTIONS[line.op](*operands)


def _reduce(reduction: Op, values: Floats, memory: Floats, cells: Ints | int) -> None:
    """Lane after lane, so that a point's result does not depend on the other points."""
    if isinstance(cells, int):
        memory[:, cells] = _REDUCTIONS[reduction].accumulate(values, axis=1)[:, -1]
    else:
        _REDUCTIONS[reduction].at(memory.T, cells, values.T)
