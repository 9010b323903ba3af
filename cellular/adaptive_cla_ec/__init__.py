"""Adaptive CLA-EC: a ring whose cells move by differences between neighbours, as in differential evolution."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from cellswarm.coding import real_coding
from cellswarm.method import EVERY_KIND, Cells, Method, Plan, Stream, Supports
from cellswarm.problem import Problem
from cellswarm.registry import check_plan
from cellswarm.search.distinct import Distinct
from cellswarm.settings import Settings
from cellular.adaptive_cla_ec import rules
from cellular.adaptive_cla_ec.asynchronous import AsynchronousRing


class Options(Settings):
    cells: Annotated[int, Field(ge=3)] | None = None
    """Left out: 10 per gene, from 30 to 60."""
    radius: Annotated[int, Field(ge=1, le=1000)] | None = None
    """Left out: 8, or less in a small ring."""


def plan(problem: Problem, options: Options) -> Plan:
    ring = _ring(problem, options)
    if not problem.job.workers:
        return ring
    check_plan(problem, "the ring", ring)
    return Stream(
        create=lambda budget: Distinct(problem, ring.coding, AsynchronousRing(problem, ring)),
        count=problem.job.workers,
        coding=ring.coding,
        evaluations=ring.evaluations,
    )


def _ring(problem: Problem, options: Options) -> Cells:
    space = problem.space
    count = options.cells or max(min(max(10 * space.genes, 30), 60), len(problem.starts), 2 * (options.radius or 0) + 1)
    radius = options.radius or max(1, min(8, count // 3))
    return Cells(
        topology="ring",
        count=count,
        radius=radius,
        coding=real_coding(space, problem.starts),
        propose=rules.propose,
        accept=rules.accept,
        learn=rules.learn,
        settings=rules.constants_for(space, problem.seed),
        model=partial(rules.first_automata, space),
        scratch=partial(rules.working_arrays, radius),
        shared=rules.PREVIOUS + space.genes,
        evaluations=int(np.clip(5_000 * space.genes, 10_000, 1_000_000)),
        spread=rules.spread,
    )


METHOD = Method(Options, plan, Supports(kinds=EVERY_KIND, conditions=True, no_barrier=True))
