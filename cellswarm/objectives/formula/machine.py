"""Runs a compiled formula over a batch of points.

A program is a list of *stages*. A stage is one expression over many *lanes*, the turns of a `sum(... for ...)`
or the observations of a fit, reduced into cells of each point's memory. Lanes and points are laid side by side
in a *tile*, and a register holds a number for each, so every instruction is a short loop of vector instructions.
Numbers that already lie as they would in a register are read in place.
"""

import math
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.compiling import kernel
from cellswarm.lanes import (
    REGISTER_OF_SINGLES,
    STRIP,
    all_of,
    elementary,
    live,
    mask_of,
    positions,
    product,
    strip_at,
    strips,
    total,
    where,
    whole,
)
from cellswarm.native.memory import CACHE_LINE_BYTES, floats_at
from cellswarm.objectives.formula.instructions import Op, Term, of_one_lane, of_strip, of_term

TILE = 512
_FLOAT_BYTES = 8


class Program(NamedTuple):
    stages: Ints  # per stage: its first instruction and the one past its last, lanes, reduction, and its cells
    code: Ints  # per instruction: the op, where its register begins, and the instructions that are its three operands
    constants: Floats  # per instruction: a `Term`; the others use at most its k
    indices: Ints
    tables: Floats
    blank: Floats  # a point's memory before the first stage
    results: Ints  # the cells that are the responses
    last_columns: bool  # whether they go to the responses' last columns, or the first
    registers: Floats
    addresses: Ints  # per instruction: where its value is for the present tile
    memory: Floats


class _Tile(NamedTuple):
    slots: Array  # those of its points, end to end, and of all the later points
    point_size: int
    memory: Floats  # a row for each of its points
    lane: int  # the first of the stage's lanes that it has
    width: int  # how many it has
    pitch: int  # in a register, from one point's first lane to the next one's
    length: int  # in a register, from its very first lane to its last


@kernel
def execute(points: Array, responses: Floats, program: Program, seed: int, generation: int, first: int) -> None:
    memory, results, slots, size = program.memory, program.results, points.reshape(-1), points.shape[1]
    column = responses.shape[1] - len(results) if program.last_columns else 0
    for line in range(len(program.code)):
        program.addresses[line] = _register(program, line)
    for top in range(0, len(points), len(memory)):
        group = memory[: len(points) - top]
        for cell in range(len(program.blank)):
            for row in range(len(group)):
                group[row, cell] = program.blank[cell]
        for stage in program.stages:
            lanes, pitch = stage[2], _pitch(program, stage, size)
            height = max(1, TILE // pitch)
            for row in range(0, len(group), height):
                rows = group[row : row + height]
                for lane in range(0, lanes, TILE):
                    width = min(TILE, lanes - lane)
                    length = (len(rows) - 1) * pitch + width
                    _run_tile(
                        program, stage, _Tile(slots[(top + row) * size :], size, rows, lane, width, pitch, length)
                    )
        for result in range(len(results)):
            for row in range(len(group)):
                responses[top + row, column + result] = group[row, results[result]]


@kernel(inline=True)
def _register(program: Program, line: int) -> int:
    """The address of an instruction's register. They begin on a cache line, wherever unpickling has put the array."""
    address = np.int64(program.registers.ctypes.data)
    return int(address + -address % CACHE_LINE_BYTES + _FLOAT_BYTES * program.code[line, 1])


@kernel(inline=True)
def _pitch(program: Program, stage: Ints, point_size: int) -> int:
    """A point's size if that is a little more than the stage's lanes, so that slices can be read in place.

    The lanes in between hold any numbers at all, which would slow down a sine and mislead a lookup.
    """
    lanes = int(stage[2])
    if not lanes < point_size <= 1.25 * lanes:
        return lanes
    for line in range(stage[0], stage[1]):
        if program.code[line, 0] >= Op.SIN:
            return lanes
    return point_size


@kernel(inline=True)
def _run_tile(program: Program, stage: Ints, tile: _Tile) -> None:
    code, addresses = program.code, program.addresses
    for line in range(stage[0], stage[1]):
        op = code[line, 0]
        if op == Op.SLICE:
            _read_in_place_or_copy(program, line, tile.slots, tile.point_size, tile)
        elif op == Op.TABLE:
            _read_in_place_or_copy(program, line, program.tables, 0, tile)
        elif op <= Op.MEMORY:
            _gather(op, floats_at(addresses, line), program.indices[code[line, 2] + tile.lane :], tile)
        elif op <= Op.MULTIPLY:
            _run_term(program, line, tile.length)
        else:
            _run_alone(program, line, tile.length)
    _reduce(stage[3], floats_at(addresses, stage[1] - 1), program.indices, stage[4], tile)


@kernel(inline=True)
def _read_in_place_or_copy(program: Program, line: int, source: Array, step: int, tile: _Tile) -> None:
    """Consecutive numbers for each point. In `source`, one point's begin `step` after those of the point before."""
    source = source[program.code[line, 2] + tile.lane :]
    lies_as_in_register = len(tile.memory) == 1 or step == tile.pitch
    if lies_as_in_register and source.dtype == program.registers.dtype and len(source) >= tile.length + STRIP:
        program.addresses[line] = source.ctypes.data  # the last strip passes the tile's end, but not the array's
        return
    program.addresses[line] = _register(program, line)
    out = floats_at(program.addresses, line)
    rows, width = (1, tile.length) if lies_as_in_register else (len(tile.memory), tile.width)
    for row in range(rows):
        for j in strips(width, REGISTER_OF_SINGLES):
            out[whole(j) + row * tile.pitch] = source[j + row * step]


@kernel(inline=True)
def _gather(op: int, out: Floats, indices: Ints, tile: _Tile) -> None:
    is_of_point, is_of_one = op == Op.ONE_SLOT or op == Op.POINT, op <= Op.ONE_CELL
    for column in range(1 if is_of_one else tile.width):
        index = indices[column]
        for row in range(len(tile.memory)):
            value = tile.slots[row * tile.point_size + index] if is_of_point else tile.memory[row, index]
            if is_of_one:
                for j in strips(tile.width, REGISTER_OF_SINGLES):
                    out[whole(j) + row * tile.pitch] = value
            else:
                out[row * tile.pitch + column] = value


@kernel(inline=True)
def _run_term(program: Program, line: int, length: int) -> None:
    code, constants, addresses = program.code[line], program.constants[line], program.addresses
    out, a, b = floats_at(addresses, line), floats_at(addresses, code[2]), floats_at(addresses, code[3])
    op, term = code[0], Term(constants[0], constants[1], constants[2], constants[3] != 0, constants[4] != 0)
    # Each branch passes a constant, so that each form of a term gets a loop of its own, with no choice inside it.
    if op == Op.ADD:
        _run_by_squares(Op.ADD.value, out, a, b, term, length)
    elif op == Op.SUBTRACT_FROM:
        _run_by_squares(Op.SUBTRACT_FROM.value, out, a, b, term, length)
    elif op == Op.MULTIPLY:
        _run_by_squares(Op.MULTIPLY.value, out, a, b, term, length)
    else:
        _run_by_squares(Op.AFFINE.value, out, a, b, term, length)


@kernel(inline=True)
def _run_by_squares(op: int, out: Floats, a: Floats, b: Floats, term: Term, length: int) -> None:
    k, c, s, squares_first, squares_last = term
    if squares_first and squares_last:
        _run_form(op, out, a, b, Term(k, c, s, True, True), length)
    elif squares_first:
        _run_form(op, out, a, b, Term(k, c, s, True, False), length)
    elif squares_last:
        _run_form(op, out, a, b, Term(k, c, s, False, True), length)
    else:
        _run_form(op, out, a, b, Term(k, c, s, False, False), length)


@kernel(inline=True)
def _run_form(op: int, out: Floats, a: Floats, b: Floats, term: Term, length: int) -> None:
    for lane in range(0, length, STRIP):
        j = strip_at(lane, STRIP)
        out[j] = of_term(op, a, b, j, term)


@kernel(inline=True)
def _run_alone(program: Program, line: int, length: int) -> None:
    code, addresses = program.code[line], program.addresses
    op, k, out = code[0], program.constants[line, 0], floats_at(addresses, line)
    a, b, c = floats_at(addresses, code[2]), floats_at(addresses, code[3]), floats_at(addresses, code[4])
    if op > Op.COS:
        for i in range(length):
            is_index = op == Op.LOOKUP and not np.isnan(a[i])
            out[i] = program.tables[int(k + a[i])] if is_index else of_one_lane(op, a[i], b[i])
        return
    if op >= Op.SIN:
        _run_sine(out, a, op - Op.SIN, length)
        return
    for lane in range(0, length, REGISTER_OF_SINGLES):
        j = strip_at(lane, REGISTER_OF_SINGLES)
        out[j] = of_strip(op, a[j], b[j], c[j], k)


@kernel(inline=True)
def _run_sine(out: Floats, angles: Floats, right_angles: int, length: int) -> None:
    """The sine, or with one right angle the cosine. Very large angles are left to the C library."""
    far = 0
    for lane in range(0, length, REGISTER_OF_SINGLES):
        j = strip_at(lane, REGISTER_OF_SINGLES)
        out[j] = elementary.sin(angles[j], right_angles)
        far |= mask_of((abs(angles[j]) > elementary.LARGEST_ANGLE) & (positions(j) < length))
    for i in range(length if far else 0):
        if abs(angles[i]) > elementary.LARGEST_ANGLE:
            out[i] = math.cos(angles[i]) if right_angles else math.sin(angles[i])


@kernel(inline=True)
def _reduce(op: int, values: Floats, indices: Ints, cells: int, tile: _Tile) -> None:
    """`cells` is where each lane's cell is listed in `indices`; or, if negative, ~cell of a plain sum or product."""
    memory = tile.memory
    if cells < 0 and op == Op.MULTIPLY:
        for row in range(len(memory)):
            products = all_of(1)
            for j in strips(tile.width):
                products *= where(live(j), values[j + row * tile.pitch], 1)
            memory[row, ~cells] *= product(products)
    elif cells < 0 and tile.width == 1:
        for row in range(len(memory)):
            memory[row, ~cells] += values[row * tile.pitch]
    elif cells < 0:
        for row in range(len(memory)):
            sums = all_of(0)
            for j in strips(tile.width):
                sums += values[j + row * tile.pitch]
            memory[row, ~cells] += total(sums)
    else:
        for row in range(len(memory)):
            for i in range(tile.width):
                cell, value = indices[cells + tile.lane + i], values[row * tile.pitch + i]
                if op == Op.ADD:
                    memory[row, cell] += value
                elif op == Op.MULTIPLY:
                    memory[row, cell] *= value
                elif np.isnan(value) or (value < memory[row, cell] if op == Op.MIN else value > memory[row, cell]):
                    memory[row, cell] = value
