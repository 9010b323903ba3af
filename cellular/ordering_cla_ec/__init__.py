"""Ordering CLA-EC: a ring of annealers for permutations, whose automata find out which moves suit the problem."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from cellswarm.coding import real_coding
from cellswarm.method import EVERY_KIND, Cells, Method, Plan, Stream, Supports
from cellswarm.problem import Problem
from cellswarm.search.distinct import Distinct
from cellswarm.settings import Settings
from cellular.ordering_cla_ec import generations, walker
from cellular.ordering_cla_ec.asynchronous import Walk

_CELLS, _WIDEST_RADIUS = 5, 4


class Options(Settings):
    cells: Annotated[int, Field(ge=3)] | None = None
    """Left out: 5."""
    radius: Annotated[int, Field(ge=1, le=1000)] | None = None
    """Left out: as far as the ring reaches, up to 4."""


def plan(problem: Problem, options: Options) -> Plan:
    if workers := problem.job.workers:
        cell = replace(_ring(problem, 1, 0), topology="whole")
        return Stream(
            create=lambda budget: Distinct(problem, cell.coding, Walk(problem, cell, budget)),
            count=workers,
            coding=cell.coding,
            evaluations=cell.evaluations,
        )
    count = options.cells or max(_CELLS, len(problem.starts), 2 * (options.radius or 0) + 1)
    return _ring(problem, count, options.radius or min((count - 1) // 2, _WIDEST_RADIUS))


def _ring(problem: Problem, count: int, radius: int) -> Cells:
    space, constants = problem.space, walker.constants_for(problem.space)
    return Cells(
        topology="ring",
        count=count,
        radius=radius,
        coding=real_coding(space, problem.starts),
        propose=generations.propose,
        accept=generations.accept,
        learn=generations.learn,
        settings=constants,
        model=partial(walker.first_walkers, constants, count),
        scratch=partial(walker.working_arrays, constants),
        shared=walker.PARENT + space.genes,
        evaluations=int(np.clip(2_000 * space.genes, 10_000, 1_000_000)),
    )


METHOD = Method(Options, plan, Supports(kinds=EVERY_KIND, conditions=True, no_barrier=True))
