"""Adaptive LA-PSO, the default for bits: learned moves on a black box, and walks on an instance file."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from cellswarm.automata import BitOptions, bit_probabilities
from cellswarm.coding import bit_coding
from cellswarm.method import Cells, Method
from cellswarm.objectives.instance import Instance
from cellswarm.objectives.instance.quadratic import Quadratic
from cellswarm.problem import Problem
from cellswarm.settings import Settings
from swarm.adaptive_la_pso import black_box, clause_walks, pack
from swarm.adaptive_la_pso.assignment import formula_of, room_for
from swarm.adaptive_la_pso.graph import graph_of
from swarm.adaptive_la_pso.particle import first_swarm

# The terms that a walk visits in a generation. A swarm may be on shards, where an exchange takes a millisecond.
_WORK_ALONE, _WORK_IN_A_SWARM = 100_000, 4_000_000


class Options(Settings):
    particles: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """Left out: one, or one per start. More need more evaluations, but can make them side by side."""


def plan(problem: Problem, options: Options) -> Cells:
    coding, objective = bit_coding(problem.space, problem.starts, gray=True), problem.objective
    particles = options.particles or max(1, len(problem.starts))
    swarm = partial(Cells, topology="swarm", count=particles, coding=coding)
    if not isinstance(objective, Instance) or problem.job.constraints:
        cycle = np.random.default_rng(problem.seed).permutation(coding.width).astype(np.int32)
        return swarm(
            propose=black_box.propose,
            accept=black_box.accept,
            learn=black_box.learn,
            settings=black_box.Rules(cycle, particles, not problem.job.noisy),
            model=lambda cells: first_swarm(cells, coding.width, particles),
            evaluations=max(20_000, 100 * coding.width),
            probabilities=bit_probabilities,
        )
    work = _WORK_ALONE if particles == 1 else _WORK_IN_A_SWARM
    if isinstance(objective.data, Quadratic):
        graph = graph_of(objective.data, problem.sign)
        rules = pack.annealing(graph, work, problem.seed)
        return swarm(
            propose=pack.propose,
            learn=pack.learn,
            settings=rules,
            model=lambda cells: pack.first_packs(cells, graph),
            scratch=lambda cells: (np.empty(len(rules.luck), graph.linear.dtype), np.empty(32, graph.linear.dtype)),
            evaluations=5000,
            probabilities=pack.lane_shares,
        )
    walking = clause_walks.walking(formula_of(objective.data), work)
    return swarm(
        propose=clause_walks.propose,
        learn=clause_walks.learn,
        settings=walking,
        model=lambda cells: clause_walks.first_walkers(cells, walking),
        scratch=lambda cells: room_for(walking.formula),
        evaluations=5000,
        probabilities=clause_walks.walker_shares,
    )


METHOD = Method(Options, plan)
