"""Pareto CLA-EC: a ring whose cells hold neighbouring weights, so that together they cover a front."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from cellswarm.coding import real_coding
from cellswarm.method import EVERY_KIND, Cells, Method, Supports
from cellswarm.problem import Problem
from cellswarm.settings import Settings
from cellular.pareto_cla_ec import rules
from cellular.pareto_cla_ec.weights import ring_weights

_USUAL_CELLS = {1: 40, 2: 100, 3: 120, 4: 165, 5: 210, 6: 252}  # from three objectives on, they fill a simplex evenly


class Options(Settings):
    cells: Annotated[int, Field(ge=3, le=10_000_000)] | None = None
    """Left out: 100 for two objectives, and up to 252 for six."""
    radius: Annotated[int, Field(ge=1, le=1000)] | None = None
    """Left out: 10, or less in a small ring."""


def plan(problem: Problem, options: Options) -> Cells:
    space, objectives = problem.space, len(problem.signs)
    count = options.cells or max(_USUAL_CELLS[objectives], len(problem.starts), 2 * (options.radius or 0) + 1)
    radius = options.radius or max(1, min(10, count // 4))
    return Cells(
        topology="ring",
        count=count,
        radius=radius,
        coding=real_coding(space, problem.starts),
        propose=rules.propose,
        accept=rules.accept,
        learn=rules.learn,
        settings=rules.constants_for(space, ring_weights(count, objectives), radius, problem.seed),
        model=partial(rules.first_model, objectives, space.genes),
        scratch=partial(rules.working_arrays, objectives),
        shared=rules.shared_columns(objectives, space.genes),
        evaluations=int(np.clip(5_000 * space.genes, 20_000, 1_000_000)),
    )


METHOD = Method(Options, plan, Supports(kinds=EVERY_KIND, conditions=True, several_objectives=True))
