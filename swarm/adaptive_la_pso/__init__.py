"""Adaptive LA-PSO, the default for bits: learned moves on a black box, and walks on an instance file."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from cellswarm.automata import bit_probabilities
from cellswarm.coding import bit_coding
from cellswarm.method import Cells, Method
from cellswarm.objectives.instance import Instance
from cellswarm.objectives.instance.clauses import Clauses
from cellswarm.problem import Problem
from cellswarm.settings import Settings
from swarm.adaptive_la_pso import assignment, black_box, clause_walks, pack
from swarm.adaptive_la_pso.graph import graph_of
from swarm.adaptive_la_pso.particle import first_swarm

# The terms that a walk visits in a generation. A swarm may be on shards, where an exchange takes a millisecond.
_WORK_ALONE, _WORK_IN_A_SWARM = 100_000, 3_000_000
_WALKS_ALONE, _WALKS_IN_A_SWARM = 5_000, 200  # per particle, in the default budget


class Options(Settings):
    particles: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """Left out: one, or one per start. More need more evaluations, but can make them side by side."""


def plan(problem: Problem, options: Options) -> Cells:
    coding, objective = bit_coding(problem.space, problem.starts, gray=True), problem.objective
    particles = options.particles or max(1, len(problem.starts))
    swarm = partial(Cells, topology="swarm", count=particles, coding=coding)
    if isinstance(objective, Instance) and not problem.job.constraints:
        work, walks = (_WORK_ALONE, _WALKS_ALONE) if particles == 1 else (_WORK_IN_A_SWARM, _WALKS_IN_A_SWARM)
        return _walk(partial(swarm, evaluations=walks * particles), objective, problem, work)
    cycle = np.random.default_rng(problem.seed).permutation(coding.width).astype(np.int32)
    return swarm(
        propose=black_box.propose,
        accept=black_box.accept,
        learn=black_box.learn,
        settings=black_box.Rules(cycle, particles, not problem.job.noisy),
        model=lambda cells: first_swarm(cells, coding.width, particles),
        evaluations=max(20_000, min(100 * coding.width, 200_000), 2 * coding.width),
        probabilities=bit_probabilities,
    )


def _walk(swarm: Callable[..., Cells], instance: Instance, problem: Problem, work: int) -> Cells:
    if isinstance(instance.data, Clauses):
        walking = clause_walks.walking(assignment.formula_of(instance.data), work)
        return swarm(
            propose=clause_walks.propose,
            learn=clause_walks.learn,
            settings=walking,
            model=lambda cells: clause_walks.first_walkers(cells, walking),
            scratch=lambda cells: assignment.room_for(walking.formula),
            probabilities=clause_walks.walker_shares,
        )
    annealing = pack.annealing(graph_of(instance.data, problem.sign), work, problem.seed)
    return swarm(
        propose=pack.propose,
        settings=annealing,
        model=lambda cells: pack.first_packs(cells, annealing.graph),
        scratch=lambda cells: pack.room_for(annealing),
        probabilities=pack.lane_shares,
    )


METHOD = Method(Options, plan)
