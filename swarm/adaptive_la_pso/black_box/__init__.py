"""The search of a black box over bits, in which each particle learns which kinds of move pay."""

import numpy as np

from cellswarm.automata import bit_probabilities
from cellswarm.coding import Coding
from cellswarm.method import Cells, Plan
from cellswarm.problem import Problem
from swarm.adaptive_la_pso.black_box import generations
from swarm.adaptive_la_pso.black_box.choosing import Rules
from swarm.adaptive_la_pso.black_box.particle import first_swarm


def plan(problem: Problem, coding: Coding, particles: int) -> Plan:
    cycle = np.random.default_rng(problem.seed).permutation(coding.width).astype(np.int32)
    return Cells(
        topology="swarm",
        count=particles,
        coding=coding,
        propose=generations.propose,
        accept=generations.accept,
        learn=generations.learn,
        settings=Rules(cycle, particles, remembers=not problem.job.noisy),
        model=lambda cells: first_swarm(cells, coding.width, particles),
        evaluations=max(20_000, min(100 * coding.width, 200_000), 2 * coding.width),
        probabilities=bit_probabilities,
    )
