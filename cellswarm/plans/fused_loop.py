"""The loop over generations, fused with a compiled objective."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numba
import numpy as np

from cellswarm.arrays import Array, Floats, Genomes
from cellswarm.block import Block
from cellswarm.coding import Layout
from cellswarm.compiling import Kernel, kernel
from cellswarm.method import Cells
from cellswarm.native.addresses import address_of, call_at
from cellswarm.native.memory import copy_row
from cellswarm.native.stopwatch import as_compiling
from cellswarm.objectives.base import Compiled
from cellswarm.problem import Problem
from cellswarm.scores import (
    CAUSES,
    CELL,
    COUNT,
    SUMMARY_WIDTH,
    VALUE,
    VIOLATION,
    best_row,
    better,
    cause_of,
    judge,
    reaches,
    take_values,
)


class Window(NamedTuple):
    """A stretch of generations to run without the driver."""

    start: int
    generations: int
    evaluations: int  # left in the budget at the start
    cells: int  # in the whole run
    target: float
    horizon: int


class Trace(NamedTuple):
    """What a window found."""

    summaries: Floats  # a row per generation, as `scores.judge` writes it
    best: Genomes  # one row: the best trial, up to the generation that reached the target
    best_score: Floats
    failed: Genomes  # the first trial that failed, per cause
    failed_at: Floats  # its evaluation's number within the window; inf where there is none

    @classmethod
    def empty(cls, generations: int, like: Genomes) -> "Trace":
        rows = np.zeros((1 + len(CAUSES), like.shape[1]), like.dtype)
        summaries = np.empty((generations, SUMMARY_WIDTH))
        return cls(summaries, rows[:1], np.full((1, 2), np.inf), rows[1:], np.full(len(CAUSES), np.inf))


class _Kernels(NamedTuple):
    """Their addresses."""

    propose: int
    accept: int
    learn: int
    decode: int
    objective: int
    constrain: int


class _Bench(NamedTuple):
    """What evaluation needs beside the trials."""

    layout: Layout
    points: Array
    responses: Floats
    objective_data: Any
    constraint_data: Any
    sign: float
    weights: Floats
    signs: Floats
    values: Floats  # what the objective writes: with one objective, `responses` itself


@kernel
def exchange_alone(block: Block) -> None:
    """The exchange of a block that holds every cell: the ring closes on itself, and GB is the block's best."""
    count, halo = len(block.trials), block.halo
    for side in range(2 * halo):
        source, target = (count + side, side) if side < halo else (side, count + side)
        copy_row(block.genomes, source, block.genomes, target)
        copy_row(block.scores, source, block.scores, target)
        copy_row(block.shared, source, block.shared, target)
    if len(block.best):
        leader = best_row(block.scores)
        copy_row(block.genomes, leader, block.best, 0)
        copy_row(block.scores, leader, block.best_score, 0)


@kernel
def _run(
    kernels: _Kernels, block: Block, bench: _Bench, window: Window, trace: Trace, step: int, proposed: bool
) -> int:
    """Run the window from `step` on, and return the step reached. A block that is not alone stops at its exchange."""
    while True:
        generation, summary = window.start + step, trace.summaries[step]
        if not proposed:
            call_at(kernels.propose, (block, generation))
        proposed = False
        paid = max(0, min(len(block.trials), window.evaluations - step * window.cells - block.first))
        points, responses = bench.points[:paid], bench.responses[:paid]
        call_at(kernels.decode, (block.trials[:paid], bench.layout, points))
        values = bench.values[:paid]
        call_at(kernels.objective, (points, values, bench.objective_data, block.seed, generation, block.first))
        if len(bench.signs) > 1:
            take_values(values, bench.signs, responses, block.trial_scores)
        call_at(kernels.constrain, (points, responses, bench.constraint_data, block.seed, generation, block.first))
        judge(responses, bench.sign, bench.weights, block.first, block.trial_scores, summary)
        _note(block, responses, window, trace, step)
        call_at(kernels.accept, (block, generation))
        step += 1
        if len(block.trials) < window.cells:
            return step
        exchange_alone(block)
        call_at(kernels.learn, (block, generation))
        if step == window.generations or reaches(summary[VIOLATION], summary[VALUE], window.target):
            return step


@kernel(inline=True)
def _note(block: Block, responses: Floats, window: Window, trace: Trace, step: int) -> None:
    best = trace.best_score
    if better(trace.summaries, step, best, 0) and not reaches(best[0, VIOLATION], best[0, VALUE], window.target):
        copy_row(block.trials, int(trace.summaries[step, CELL]) - block.first, trace.best, 0)
        best[0, VIOLATION], best[0, VALUE] = trace.summaries[step, VIOLATION], trace.summaries[step, VALUE]
    for row in range(int(trace.summaries[step, COUNT])):
        if block.trial_scores[row, VALUE] == np.inf:
            cause = cause_of(responses, row)
            if trace.failed_at[cause] == np.inf:
                trace.failed_at[cause] = step * window.cells + block.first + row
                copy_row(block.trials, row, trace.failed, cause)


@as_compiling  # finding compiled code is part of it
def fuse(problem: Problem, plan: Cells, block: Block) -> Callable[[Window, Trace, int, bool], int]:
    """The loop, compiled for this block and objective."""
    objective, constraints, coding = problem.objective, problem.constraints, plan.coding
    assert isinstance(objective, Compiled)
    points = coding.room_for(block.trials)
    responses = np.empty((len(points), 1 + len(objective.labels) + len(constraints.labels)))
    weights = problem.weights.of_margins(len(objective.labels))
    values = np.empty((len(points), len(problem.signs))) if objective.names else responses
    data = objective.data, constraints.data
    bench = _Bench(coding.layout, points, responses, *data, problem.sign, weights, problem.signs, values)
    kernels = plan.propose, plan.accept, plan.learn, coding.decode, objective.kernel, constraints.kernel
    loop, addresses = _compiled(kernels, numba.typeof(block), numba.typeof(bench))
    # The plan and the problem keep the kernels alive.
    return partial(loop, addresses, block, bench)


@lru_cache
def _compiled(kernels: tuple[Kernel, ...], block: Any, bench: Any) -> tuple[Kernel, _Kernels]:
    """`block` and `bench` are types."""
    whole, genomes = numba.int64, block[0]
    layout, points, responses, objective_data, constraint_data, *_ = bench
    arguments = [
        *[(block, whole)] * 3,
        (genomes, layout, points),
        *((points, responses, data, whole, whole, whole) for data in (objective_data, constraint_data)),
    ]
    addresses = _Kernels(*map(address_of, kernels, arguments))
    window, trace = Window(0, 0, 0, 0, 0.0, 0), Trace.empty(1, np.empty((1, 1), genomes.dtype.name))
    signature = numba.typeof(addresses), block, bench, numba.typeof(window), numba.typeof(trace), whole, numba.boolean
    return _run.compile(signature), addresses
