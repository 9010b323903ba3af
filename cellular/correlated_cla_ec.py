"""Correlated CLA-EC: the whole ring is one neighbourhood, and the automata learn a joint covariance.

That makes CCLA-EC's rule for the mean the one of CMA-ES, by Hansen and Ostermeier, whose other rules it takes too:
cellswarm/search/gaussian.py has them. A run that stalls is followed by one with twice the cells, as in IPOP-CMA-ES.
"""

from functools import partial
from typing import Annotated

from pydantic import Field

from cellswarm.coding import Coding, real_coding
from cellswarm.method import Budget, Method, Procedure
from cellswarm.problem import Problem
from cellswarm.search.arena import Asking
from cellswarm.search.correlated import Correlated
from cellswarm.search.gaussian import default_cells
from cellswarm.search.stepper import Search, default_budget
from cellswarm.settings import Settings


class Options(Settings):
    cells: Annotated[int, Field(ge=2, le=1_000_000)] | None = None
    """Of the first run, and the size of every batch. Left out: 4 + 3 ln(genes)."""


class Restarts(Search):
    def __init__(self, problem: Problem, coding: Coding, budget: Budget, cells: int | None) -> None:
        super().__init__(problem, coding, budget, cells)
        self.runs = Correlated(self.arena)

    def _first_points(self) -> int:
        return self.arena.cells or default_cells(self.arena.box.size)

    def _turn(self) -> Asking[bool]:
        return self.runs.step()


def plan(problem: Problem, options: Options) -> Procedure:
    genes, coding = problem.space.genes, real_coding(problem.space, problem.starts)
    return Procedure(
        create=partial(Restarts, problem, coding, cells=options.cells),
        count=options.cells or 8 * default_cells(genes),
        coding=coding,
        evaluations=default_budget(genes),
    )


METHOD = Method(Options, plan)
