"""Particle swarm optimization, as equations 1 and 2 of the LA-PSO paper give it, with an inertia weight."""

from typing import Annotated

import numpy as np
from pydantic import Field

from cellswarm import rng
from cellswarm.arrays import Floats, Ints
from cellswarm.block import Block, cell_key, explore_where_lost
from cellswarm.compiling import kernel
from cellswarm.method import Cells, Method
from cellswarm.problem import Problem
from cellswarm.reals import in_box, learn_nothing, ordered_coding
from swarm.flight import Factor, Forces, Particles, SwarmOptions, accelerated

_AT_REST = 1e-300  # a velocity that only decays would end among the subnormal numbers, on which many CPUs crawl


class Options(SwarmOptions):
    inertia: Factor = 0.73
    """1 gives the printed equation."""
    c1: Factor = 1.496
    c2: Factor = 1.496
    v_max: Annotated[float, Field(gt=0, le=100)] = 0.5
    """As a share of the box."""


@kernel
def propose(block: Block, generation: int) -> None:
    forces, gb = block.settings, block.best[0]
    for particle in range(len(block.trials)):
        key = cell_key(block, particle, generation, rng.PROPOSE)
        x, v, lb = block.trials[particle], block.model.v[particle], block.genomes[particle]
        for j in range(len(x)):
            velocity = accelerated(v[j], lb[j] - x[j], gb[j] - x[j], forces, key, j)  # equation 1
            velocity = min(max(velocity, -forces.v_max[j]), forces.v_max[j]) if abs(velocity) > _AT_REST else 0.0
            v[j], x[j] = velocity, in_box(x[j] + velocity, block, j)  # equation 2
    explore_where_lost(block, generation)


def _spread(block: Block, particles: Ints) -> Floats:
    return np.median(np.abs(block.model.v[particles]) / (block.high - block.low), axis=1)


def plan(problem: Problem, options: Options) -> Cells:
    space = problem.space
    v_max = options.v_max * (space.high - space.low)
    return Cells(
        topology="swarm",
        count=options.particles,
        coding=ordered_coding(problem),
        propose=propose,
        learn=learn_nothing,
        settings=Forces(options.inertia, np.float32(options.c1), np.float32(options.c2), v_max),
        model=lambda particles: Particles(np.zeros((particles, space.genes))),
        evaluations=options.evaluations,
        spread=_spread,
    )


METHOD = Method(Options, plan)
