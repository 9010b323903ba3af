"""The search of a black box over bits, in which each particle learns which kinds of move pay."""

import numpy as np

from cellswarm.automata import bit_probabilities
from cellswarm.coding import Coding
from cellswarm.method import Cells, Plan, Stream
from cellswarm.problem import Problem
from cellswarm.search.distinct import Distinct
from swarm.adaptive_la_pso.black_box import generations
from swarm.adaptive_la_pso.black_box.asynchronous import AsynchronousSwarm
from swarm.adaptive_la_pso.black_box.choosing import Rules
from swarm.adaptive_la_pso.black_box.particle import first_swarm


def plan(problem: Problem, coding: Coding, particles: int) -> Plan:
    cycle = np.random.default_rng(problem.seed).permutation(coding.width).astype(np.int32)
    rules = Rules(cycle, particles, remembers=not problem.job.noisy)
    evaluations = max(20_000, min(100 * coding.width, 200_000), 2 * coding.width)
    if problem.job.workers:
        return Stream(
            create=lambda budget: Distinct(problem, coding, AsynchronousSwarm(rules, problem.seed)),
            count=problem.job.workers,
            coding=coding,
            evaluations=evaluations,
        )
    return Cells(
        topology="swarm",
        count=particles,
        coding=coding,
        propose=generations.propose,
        accept=generations.accept,
        learn=generations.learn,
        settings=rules,
        model=lambda cells: first_swarm(cells, coding.width, particles),
        evaluations=evaluations,
        probabilities=bit_probabilities,
    )
