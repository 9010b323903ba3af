"""Particle swarm optimization, as equations 1 and 2 of the LA-PSO paper give it, with an inertia weight."""

from typing import Annotated

import numpy as np
from pydantic import Field

from cellswarm import rng
from cellswarm.arrays import Floats, Ints
from cellswarm.block import Block, explore_where_lost
from cellswarm.compiling import kernel
from cellswarm.lanes import REGISTER_OF_DOUBLES, strips, where
from cellswarm.method import Cells, Method
from cellswarm.native.memory import aligned
from cellswarm.problem import Problem
from cellswarm.reals import ORDERED, clip, ordered_coding
from cellswarm.shared_draws import draws_of, empty_table
from swarm.velocity import Factor, Forces, Particles, SwarmOptions, accelerated

_AT_REST, _RESTING_INTERVAL = 1e-280, 64  # a velocity, and a number of generations


class Options(SwarmOptions):
    inertia: Factor = 0.73
    """1 gives the printed equation."""
    c1: Factor = 1.496
    c2: Factor = 1.496
    v_max: Annotated[float, Field(gt=0, le=100)] = 0.5
    """As a share of the box."""


@kernel
def propose(block: Block, generation: int) -> None:
    forces, table, gb = block.settings, block.scratch, block.best[0]
    key = rng.key(block.seed, 0, generation, rng.PROPOSE)
    rng.fill_uniform_pairs(key, table[0], table[1])
    for position in range(table.shape[1]):
        table[0, position] *= forces.c1
        table[1, position] *= forces.c2
    if generation % _RESTING_INTERVAL == 0:
        _bring_to_rest(block.model.v.reshape(-1))
    for particle in range(len(block.trials)):
        x, v, lb = block.trials[particle], block.model.v[particle], block.genomes[particle]
        c1_r1, c2_r2, _, _ = draws_of(table, block, particle, key)
        for j in strips(len(x), REGISTER_OF_DOUBLES):
            position, low, high = x[j], block.low[j], block.high[j]
            velocity = accelerated(v[j], lb[j] - position, gb[j] - position, c1_r1[j], c2_r2[j], forces.inertia)
            v_max = forces.v_max * (high - low)
            velocity = clip(velocity, -v_max, v_max)
            v[j], x[j] = velocity, clip(position + velocity, low, high)  # equation 2
    explore_where_lost(block, generation)


@kernel(inline=True)
def _bring_to_rest(v: Floats) -> None:
    """A velocity that only decays would end among the subnormal numbers, on which many CPUs crawl."""
    for j in strips(len(v)):
        v[j] = where(abs(v[j]) > _AT_REST, v[j], 0)


def _spread(block: Block, particles: Ints) -> Floats:
    return np.median(np.abs(block.model.v[particles]) / (block.high - block.low), axis=1)


def plan(problem: Problem, options: Options) -> Cells:
    space = problem.space
    return Cells(
        topology="swarm",
        count=options.particles,
        coding=ordered_coding(problem),
        propose=propose,
        settings=Forces(options.inertia, np.float32(options.c1), np.float32(options.c2), options.v_max),
        model=lambda particles: Particles(aligned((particles, space.genes))),
        scratch=lambda particles: empty_table(options.particles, space.genes),
        evaluations=options.evaluations,
        spread=_spread,
    )


METHOD = Method(Options, plan, ORDERED)
