"""Correlated CLA-EC: the whole ring is one neighbourhood, and the automata learn a joint covariance.

That makes CCLA-EC's rule for the mean the one of CMA-ES, by Hansen and Ostermeier, whose other rules it takes too:
cellswarm/search/gaussian.py has them. A run that stalls is followed by one with twice the cells, as in IPOP-CMA-ES.
"""

from functools import partial
from typing import Annotated

from pydantic import Field

from cellswarm.coding import Coding, real_coding
from cellswarm.method import EVERY_KIND, Budget, Method, Procedure, Supports
from cellswarm.problem import Problem
from cellswarm.search.context import Asking, SearchContext
from cellswarm.search.correlated import WIDE, Beginning, Correlated, first_run
from cellswarm.search.gaussian import default_cells
from cellswarm.search.landmark import Landmark
from cellswarm.search.sampler import PlainSampler
from cellswarm.search.state import Stateful
from cellswarm.search.stepper import Search, default_budget
from cellswarm.settings import Settings


class Options(Settings):
    cells: Annotated[int, Field(ge=2, le=1_000_000)] | None = None
    """Of the first run, and the size of every batch. Left out: 4 + 3 ln(genes)."""


class Restarts(Stateful):
    """A `Strategy` that has no other stage than the runs."""

    saved = ("runs",)

    def __init__(self, context: SearchContext) -> None:
        self.runs = Correlated(context, _next_run, PlainSampler(context))
        self.first_points = context.cells or default_cells(context.box.size)

    def step(self) -> Asking[bool]:
        return self.runs.step()

    def recommendation(self) -> None:
        return None


def _next_run(runs: Correlated) -> Beginning:
    """The first run starts at the best point, and later ones anywhere in the box."""
    context = runs.context
    if not runs.runs:
        return first_run(context, runs.more_cells())
    return Beginning(runs.more_cells(), context.box.uniform(context.rng, 1)[0], WIDE)


def _search(problem: Problem, coding: Coding, budget: Budget, cells: int | None) -> Search:
    context = SearchContext(problem, budget, cells)
    return Search(context, Landmark(problem, budget, context), Restarts(context), coding.starts)


def plan(problem: Problem, options: Options) -> Procedure:
    genes, coding = problem.space.genes, real_coding(problem.space, problem.starts)
    return Procedure(
        create=partial(_search, problem, coding, cells=options.cells),
        count=options.cells or 8 * default_cells(genes),
        coding=coding,
        evaluations=default_budget(genes),
    )


METHOD = Method(Options, plan, Supports(kinds=EVERY_KIND, conditions=True))
