"""Runs a compiled formula over a batch of points.

A program is a list of *stages*. A stage is one expression over many *lanes*, the turns of a `sum(... for ...)`
or the observations of a fit, reduced into cells of each point's memory. Lanes and points are laid side by side
in a *tile*, and a register holds a number for each, so every instruction is a short loop of vector instructions.
"""

import math
from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.compiling import kernel
from cellswarm.lanes import STRIP, all_of, elementary, live, mask_of, product, strip_at, strips, total, where

TILE = 512
CHAINED = -1  # in place of a register: the value passes from one link of a chain to the next
_LINKED = 128  # lanes that go through a chain together


class Op(IntEnum):
    # Loads: of consecutive slots of the point, of a table, of one slot or memory cell for all lanes, of any for each.
    SLICE = auto()
    TABLE = auto()
    ONE_SLOT = auto()
    ONE_CELL = auto()
    POINT = auto()
    MEMORY = auto()
    # Links. They are so quick that storing each one's value would cost more, so neighbours run as a *chain*.
    AFFINE = auto()
    SQUARE = auto()
    ADD = auto()
    SUBTRACT = auto()
    SUBTRACT_FROM = auto()
    MULTIPLY = auto()
    # A strip at a time.
    CONSTANT = auto()
    DIVIDE = auto()
    SQRT = auto()
    ABS = auto()
    FLOOR = auto()
    ROUND = auto()
    MIN = auto()
    MAX = auto()
    LESS = auto()
    EQUAL = auto()
    SELECT = auto()
    NAN_TO_ZERO = auto()
    EXP = auto()
    LOG = auto()
    SIN = auto()
    COS = auto()
    # One lane at a time.
    LOOKUP = auto()
    MODULO = auto()
    POWER = auto()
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


class Program(NamedTuple):
    stages: Ints  # per stage: its first instruction and the one past its last, lanes, reduction, and its cells
    code: Ints  # per instruction: the op, and where its target register and its three operands begin
    constants: Floats  # two per instruction
    indices: Ints
    tables: Floats
    blank: Floats  # a point's memory before the first stage
    results: Ints  # the cells that are the responses
    last_columns: bool  # whether they go to the responses' last columns, or the first
    registers: Floats
    memory: Floats


@kernel
def execute(points: Array, responses: Floats, program: Program, seed: int, generation: int, first: int) -> None:
    memory, results = program.memory, program.results
    column = responses.shape[1] - len(results) if program.last_columns else 0
    for top in range(0, len(points), len(memory)):
        group = points[top : top + len(memory)]
        for cell in range(len(program.blank)):
            for row in range(len(group)):
                memory[row, cell] = program.blank[cell]
        for stage in program.stages:
            lanes = stage[2]
            height = max(1, TILE // lanes)
            for row in range(0, len(group), height):
                for lane in range(0, lanes, TILE):
                    rows = slice(row, min(row + height, len(group)))
                    _run_tile(program, stage, group[rows], memory[rows], lane, min(TILE, lanes - lane))
        for result in range(len(results)):
            for row in range(len(group)):
                responses[top + row, column + result] = memory[row, results[result]]


@kernel(inline=True)
def _run_tile(program: Program, stage: Ints, points: Array, memory: Floats, lane: int, width: int) -> None:
    # From a cache line on, wherever unpickling has put the array.
    registers, code = program.registers[-(np.int64(program.registers.ctypes.data) // 8) & 7 :], program.code
    line, count = stage[0], len(points) * width
    while line < stage[1]:
        op, out, end = code[line, 0], registers[code[line, 1] :], line + 1
        if op <= Op.MEMORY:
            _load(op, out, points, memory, program, code[line, 2] + lane, width)
        elif op <= Op.MULTIPLY:
            while end < stage[1] and Op.AFFINE <= code[end, 0] <= Op.MULTIPLY:
                end += 1
            _run_chain(code[line:end], program.constants[line:end], registers, count)
        else:
            a, b, c = registers[code[line, 2] :], registers[code[line, 3] :], registers[code[line, 4] :]
            _run_alone(op, out, a, b, c, program.constants[line, 0], program.tables, count)
        line = end
    _reduce(stage[3], registers[code[line - 1, 1] :], memory, program.indices, stage[4], lane, width)


@kernel(inline=True)
def _load(op: int, out: Floats, points: Array, memory: Floats, program: Program, start: int, width: int) -> None:
    if op <= Op.TABLE:
        for row in range(len(points)):
            point = points[row]
            for j in strips(width):
                out[j + row * width] = all_of(1) * point[j + start] if op == Op.SLICE else program.tables[j + start]
        return
    if op <= Op.ONE_CELL:
        index = program.indices[start]
        for row in range(len(points)):
            value = points[row, index] if op == Op.ONE_SLOT else memory[row, index]
            for j in strips(width):
                out[j + row * width] = value
        return
    row = column = 0
    for lane in range(len(points) * width):
        index = program.indices[start + column]
        out[lane] = points[row, index] if op == Op.POINT else memory[row, index]
        row, column = (row, column + 1) if column + 1 < width else (row + 1, 0)


@kernel(inline=True)
def _run_chain(code: Ints, constants: Floats, registers: Floats, count: int) -> None:
    for first in range(0, count, _LINKED):
        lanes = strip_at(first, _LINKED)
        value = registers[lanes + code[0, 2]]
        for link in range(len(code)):
            op, other = code[link, 0], lanes + code[link, 3]
            if code[link, 2] != CHAINED:
                value = registers[lanes + code[link, 2]]
            if op == Op.SQUARE:
                value *= value
            elif op == Op.AFFINE:
                value = value * constants[link, 0] + constants[link, 1]
            elif op == Op.ADD:
                value += registers[other]
            elif op == Op.MULTIPLY:
                value *= registers[other]
            else:
                value = value - registers[other] if op == Op.SUBTRACT else registers[other] - value
            if code[link, 1] != CHAINED:
                registers[lanes + code[link, 1]] = value


@kernel(inline=True)
def _run_alone(op: int, out: Floats, a: Floats, b: Floats, c: Floats, k: float, tables: Floats, count: int) -> None:
    if op > Op.COS:
        for i in range(count):
            is_index = op == Op.LOOKUP and not np.isnan(a[i])
            out[i] = tables[int(k + a[i])] if is_index else _of_one_lane(op, a[i], b[i])
        return
    far = 0
    for first in range(0, count, STRIP):
        j = strip_at(first, STRIP)
        if op >= Op.SIN:
            out[j] = elementary.sin(a[j], op - Op.SIN)
            far |= mask_of(abs(a[j]) > elementary.LARGEST_ANGLE)
        else:
            out[j] = _of_strip(op, a[j], b[j], c[j], k)
    for i in range(count if far else 0):
        if abs(a[i]) > elementary.LARGEST_ANGLE:
            out[i] = math.sin(a[i]) if op == Op.SIN else math.cos(a[i])


@kernel(inline=True)
def _reduce(op: int, values: Floats, memory: Floats, indices: Ints, cells: int, lane: int, width: int) -> None:
    """`cells` is where each lane's cell is listed in `indices`; or, if negative, ~cell of a plain sum or product."""
    for row in range(len(memory)):
        own = values[row * width :]
        if cells < 0 and op == Op.MULTIPLY:
            products = all_of(1)
            for j in strips(width):
                products *= where(live(j), own[j], 1)
            memory[row, ~cells] *= product(products)
        elif cells < 0:
            sums = all_of(0)
            for j in strips(width):
                sums += own[j]
            memory[row, ~cells] += total(sums)
        else:
            for i in range(width):
                cell, value = indices[cells + lane + i], own[i]
                if op == Op.ADD:
                    memory[row, cell] += value
                elif op == Op.MULTIPLY:
                    memory[row, cell] *= value
                elif np.isnan(value) or (value < memory[row, cell] if op == Op.MIN else value > memory[row, cell]):
                    memory[row, cell] = value


@kernel(inline=True)
def _of_strip(op: int, a: Any, b: Any, c: Any, k: float) -> Any:
    """A NaN is never lost in a comparison or a choice: where Python would raise, the evaluation fails."""
    if op == Op.EXP:
        return elementary.exp(a)
    if op == Op.LOG:
        return elementary.log(a)
    if op == Op.CONSTANT:
        return all_of(k)
    if op == Op.DIVIDE:
        return a / b
    if op == Op.SQRT:
        return np.sqrt(a)
    if op == Op.ABS:
        return abs(a)
    if op == Op.FLOOR:
        return np.floor(a)
    if op == Op.ROUND:
        return np.rint(a)
    if op >= Op.SELECT:
        return where(a != a, a, where(a != 0, b, c)) if op == Op.SELECT else where(a != a, all_of(0), a)
    if op <= Op.MAX:
        value = min(a, b) if op == Op.MIN else max(a, b)
    else:
        value = where(a < b if op == Op.LESS else a == b, all_of(1), 0)
    return where((a != a) | (b != b), np.nan, value)


@kernel
def _of_one_lane(op: int, a: float, b: float) -> float:
    if np.isnan(a) or np.isnan(b):
        return np.nan
    if op == Op.MODULO:
        return a % b
    if op == Op.POWER:
        return a**b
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
