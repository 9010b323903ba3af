"""`auto`, the default method. It chooses from the variables, the constraints, the budget and `cells`."""

from dataclasses import replace
from functools import partial
from typing import Annotated

from pydantic import Field

from cellswarm.auto.asides.plans import proposer_with_asides, with_asides
from cellswarm.auto.noise import Remeasured, Unbroken
from cellswarm.auto.portfolio import one_at_a_time
from cellswarm.auto.ring import RING
from cellswarm.auto.workers.barrier import InBatches
from cellswarm.auto.workers.contests import Contests
from cellswarm.auto.workers.proposer import SideBySide
from cellswarm.coding import real_coding
from cellswarm.method import EVERY_KIND, Budget, Cells, Method, Plan, Procedure, Stepper, Stream, Supports
from cellswarm.problem import Problem
from cellswarm.registry import plan_method
from cellswarm.search.stepper import default_budget
from cellswarm.settings import Settings
from cellswarm.space import Space

# Past these, one process could not keep up with the workers, and the ring runs alone, in shards.
_MOST_GENES, _MOST_CELLS = 2_000, 2_048
_USUAL_WORKERS = 64
_SHORT_ORDERING = 5


class Options(Settings):
    cells: Annotated[int, Field(ge=1)] | None = None
    """The size of every batch, to fill that many workers. Left out: each stage asks for what it needs."""


def plan(problem: Problem, options: Options) -> Plan:
    chosen = _choose(problem, options.cells)
    if not problem.job.noisy:
        fixed_batches = options.cells and not isinstance(chosen, Stream)
        return chosen if fixed_batches or problem.job.objectives else with_asides(problem, chosen)
    if isinstance(chosen, Stream):

        def contests(budget: Budget) -> Contests:
            return Contests(chosen.create(budget), chosen.coding, problem.known, budget, chosen.count)

        return replace(chosen, create=contests, remeasures=True)

    def create(budget: Budget) -> Stepper:
        search = Unbroken(problem, chosen) if isinstance(chosen, Cells) else chosen.create(budget)
        return Remeasured(search, chosen.coding, problem.known, budget, options.cells)

    return Procedure(
        create=create, count=chosen.count, coding=chosen.coding, evaluations=chosen.evaluations, remeasures=True
    )


def _choose(problem: Problem, cells: int | None) -> Plan:
    space, workers = problem.space, problem.job.workers
    if problem.job.objectives:
        return _for_a_front(problem, cells)
    if space.all_bits:
        return plan_method(problem, "adaptive-la-pso", {"particles": cells} if cells else {})
    if _is_mostly_ordering(space):
        return plan_method(problem, "ordering-cla-ec", {"cells": max(cells, 3)} if cells else {})
    if space.genes > _MOST_GENES or (cells or 0) > _MOST_CELLS:
        return plan_method(problem, RING, {"cells": max(cells, 3)} if cells else {})
    coding, evaluations = real_coding(space, problem.starts), default_budget(space.genes)
    if workers:
        side_by_side = partial(SideBySide, problem, coding, workers=workers)
        return Stream(create=side_by_side, count=workers, coding=coding, evaluations=evaluations)
    if cells:
        proposer = partial(proposer_with_asides, problem, coding, partial(SideBySide, problem, coding, workers=cells))
        in_batches = partial(InBatches, proposer, cells=cells)
        return Procedure(create=in_batches, count=cells, coding=coding, evaluations=evaluations)
    create = partial(one_at_a_time, problem, coding)
    return Procedure(create=create, count=_USUAL_WORKERS, coding=coding, evaluations=evaluations)


def _for_a_front(problem: Problem, cells: int | None) -> Plan:
    space, workers = problem.space, problem.job.workers
    if space.genes > _MOST_GENES or (cells or 0) > _MOST_CELLS:
        return plan_method(problem, "pareto-cla-ec", {"cells": max(cells, 3)} if cells else {})
    from cellswarm.auto.front.search import FrontSearch  # brings SciPy's optimizers

    coding, evaluations = real_coding(space, problem.starts), min(max(500 * space.genes, 2_000), 20_000)
    create = partial(FrontSearch, problem, coding, workers=workers or cells or 1)
    if workers:
        return Stream(create=create, count=workers, coding=coding, evaluations=evaluations)
    in_batches = partial(InBatches, create, cells=cells or 1)
    return Procedure(create=in_batches, count=cells or _USUAL_WORKERS, coding=coding, evaluations=evaluations)


def _is_mostly_ordering(space: Space) -> bool:
    """The stages for numbers take a permutation as keys to sort by, which serves a short one beside many reals."""
    items = sum(place.size for place in space.orderings if place.size > _SHORT_ORDERING)
    return items > 0 and items >= (space.levels == 0).sum()


METHOD = Method(Options, plan, Supports(kinds=EVERY_KIND, conditions=True, no_barrier=True, several_objectives=True))
