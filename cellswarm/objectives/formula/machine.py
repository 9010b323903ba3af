"""Runs a compiled formula over a batch of points.

A program is a list of *stages*. A stage is one expression over many *lanes*, the turns of a `sum(... for ...)`
or the observations of a fit, reduced into cells of each point's memory. Lanes and points are laid side by side
in strips, so every instruction is a short loop that vectorises.
"""

import math
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.compiling import kernel
from cellswarm.objectives.summing import total

STRIP = 256
REGISTER = STRIP + 16  # with room to start on a cache line, wherever the array lies


class Op(IntEnum):
    # Loads: of consecutive slots of the point, of any slots, of memory cells, of a table.
    SLICE = auto()
    POINT = auto()
    MEMORY = auto()
    TABLE = auto()
    # Cheap enough to vectorise.
    CONSTANT = auto()
    AFFINE = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    SQRT = auto()
    ABS = auto()
    # One lane at a time.
    EXP = auto()
    LOG = auto()
    POWER = auto()
    SIN = auto()
    COS = auto()
    TAN = auto()
    ASIN = auto()
    ACOS = auto()
    ATAN = auto()
    ATAN2 = auto()
    SINH = auto()
    COSH = auto()
    TANH = auto()
    ASINH = auto()
    ACOSH = auto()
    ATANH = auto()
    LOG2 = auto()
    LOG10 = auto()
    LOG1P = auto()
    EXPM1 = auto()
    ERF = auto()
    ERFC = auto()
    GAMMA = auto()
    LGAMMA = auto()
    HYPOT = auto()
    FLOOR = auto()
    ROUND = auto()
    MODULO = auto()
    MIN = auto()
    MAX = auto()
    LESS = auto()
    EQUAL = auto()
    SELECT = auto()
    LOOKUP = auto()


class Program(NamedTuple):
    stages: Ints  # per stage: its first instruction and the one past its last, lanes, reduction, and its cells
    code: Ints  # per instruction: the op, its target register, and three operands
    constants: Floats  # two per instruction
    indices: Ints
    tables: Floats
    blank: Floats  # a point's memory before the first stage
    results: Ints  # the cells that are the outputs
    last_columns: bool  # whether they go to the outputs' last columns, or the first
    registers: Floats
    memory: Floats


@kernel
def execute(points: Array, outputs: Floats, program: Program, seed: int, generation: int, first: int) -> None:
    memory, results = program.memory, program.results
    column = outputs.shape[1] - len(results) if program.last_columns else 0
    for top in range(0, len(points), len(memory)):
        group = points[top : top + len(memory)]
        for row in range(len(group)):
            for cell in range(len(program.blank)):
                memory[row, cell] = program.blank[cell]
        for stage in program.stages:
            lanes = stage[2]
            height = max(1, STRIP // lanes)
            for row in range(0, len(group), height):
                for lane in range(0, lanes, STRIP):
                    strip = group[row : row + height]
                    _run_strip(program, stage, strip, memory[row : row + height], lane, min(STRIP, lanes - lane))
        for row in range(len(group)):
            for result in range(len(results)):
                outputs[top + row, column + result] = memory[row, results[result]]


@kernel(inline=True)
def _run_strip(program: Program, stage: Ints, points: Array, memory: Floats, lane: int, width: int) -> None:
    registers, count = program.registers, len(points) * width
    line_up = -(np.int64(registers.ctypes.data) // 8) & 7
    padded = count if count < 8 else (count + 31) & -32  # whole vectors are quicker than a remainder
    out = registers[0, line_up:]
    for line in range(stage[0], stage[1]):
        code = program.code[line]
        op, out, k, c = code[0], registers[code[1], line_up:], program.constants[line, 0], program.constants[line, 1]
        if op <= Op.TABLE:
            for row in range(len(points)):
                _load(op, out[row * width : (row + 1) * width], points[row], memory[row], program, code[2] + lane)
        elif op <= Op.ABS:
            _vectorised(op, out, registers[code[2], line_up:], registers[code[3], line_up:], k, c, padded)
        else:
            a, b, third = registers[code[2], line_up:], registers[code[3], line_up:], registers[code[4], line_up:]
            if op == Op.EXP:
                for i in range(count):
                    out[i] = math.exp(a[i])
            elif op == Op.LOOKUP:
                for i in range(count):
                    out[i] = program.tables[int(k + a[i])]
            else:
                for i in range(count):
                    out[i] = apply(op, a[i], b[i], third[i])
    for row in range(len(points)):
        _reduce(stage[3], out[row * width : (row + 1) * width], memory[row], program.indices, stage[4], lane)


@kernel(inline=True)
def _load(op: int, out: Floats, point: Array, memory: Floats, program: Program, start: int) -> None:
    if op == Op.SLICE:
        slots = point[start:]
        for i in range(len(out)):
            out[i] = slots[i]
    elif op == Op.TABLE:
        table = program.tables[start:]
        for i in range(len(out)):
            out[i] = table[i]
    else:
        indices = program.indices[start:]
        for i in range(len(out)):
            index = np.uint64(indices[i])
            out[i] = point[index] if op == Op.POINT else memory[index]


@kernel(inline=True)
def _vectorised(op: int, out: Floats, a: Floats, b: Floats, k: float, c: float, count: int) -> None:
    if op == Op.AFFINE:
        for i in range(count):
            out[i] = a[i] * k + c
    elif op == Op.MULTIPLY:
        for i in range(count):
            out[i] = a[i] * b[i]
    elif op == Op.ADD:
        for i in range(count):
            out[i] = a[i] + b[i]
    elif op == Op.SUBTRACT:
        for i in range(count):
            out[i] = a[i] - b[i]
    elif op == Op.DIVIDE:
        for i in range(count):
            out[i] = a[i] / b[i]
    elif op == Op.CONSTANT:
        for i in range(count):
            out[i] = k
    else:
        for i in range(count):
            out[i] = math.sqrt(a[i]) if op == Op.SQRT else abs(a[i])


@kernel(inline=True)
def _reduce(op: int, values: Floats, memory: Floats, indices: Ints, cells: int, lane: int) -> None:
    """`cells` is where each lane's cell is listed in `indices`; or, if negative, ~cell of a plain sum."""
    if cells < 0:
        memory[~cells] += total(values)
        return
    for i in range(len(values)):
        cell = indices[cells + lane + i]
        if op == Op.ADD:
            memory[cell] += values[i]
        elif op == Op.MULTIPLY:
            memory[cell] *= values[i]
        else:
            memory[cell] = apply(op, memory[cell], values[i], 0.0)


@kernel
def apply(op: int, a: float, b: float, c: float) -> float:
    """A NaN is never lost in a comparison or a choice: where Python would raise, the evaluation fails."""
    if op == Op.SELECT:
        return a if np.isnan(a) else b if a != 0 else c
    if np.isnan(a) or np.isnan(b):
        return np.nan
    if op >= Op.FLOOR:
        if op == Op.FLOOR:
            return np.floor(a)
        if op == Op.ROUND:
            return np.rint(a)
        if op == Op.MODULO:
            return a % b
        if op == Op.LESS or op == Op.EQUAL:
            return 1.0 if (a < b if op == Op.LESS else a == b) else 0.0
        return b if (b < a if op == Op.MIN else b > a) else a
    if op == Op.POWER:
        return a**b
    if op == Op.LOG:
        return math.log(a)
    if op == Op.SIN:
        return math.sin(a)
    if op == Op.COS:
        return math.cos(a)
    if op == Op.TAN:
        return math.tan(a)
    if op == Op.ASIN:
        return math.asin(a)
    if op == Op.ACOS:
        return math.acos(a)
    if op == Op.ATAN:
        return math.atan(a)
    if op == Op.ATAN2:
        return math.atan2(a, b)
    if op == Op.SINH:
        return math.sinh(a)
    if op == Op.COSH:
        return math.cosh(a)
    if op == Op.TANH:
        return math.tanh(a)
    if op == Op.ASINH:
        return math.asinh(a)
    if op == Op.ACOSH:
        return math.acosh(a)
    if op == Op.ATANH:
        return math.atanh(a)
    if op == Op.LOG2:
        return math.log2(a)
    if op == Op.LOG10:
        return math.log10(a)
    if op == Op.LOG1P:
        return math.log1p(a)
    if op == Op.EXPM1:
        return math.expm1(a)
    if op == Op.ERF:
        return math.erf(a)
    if op == Op.ERFC:
        return math.erfc(a)
    if op == Op.GAMMA:
        return math.gamma(a)
    if op == Op.LGAMMA:
        return math.lgamma(a)
    return math.hypot(a, b)
