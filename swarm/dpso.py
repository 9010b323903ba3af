"""Kennedy and Eberhart's discrete binary swarm, as the LA-PSO paper gives it."""

from typing import Annotated

import numpy as np
from pydantic import Field

from cellswarm import rng
from cellswarm.arrays import Array, Ints
from cellswarm.automata import BitOptions
from cellswarm.block import Block, cell_key, explore_where_lost
from cellswarm.compiling import kernel
from cellswarm.method import Cells, Method
from cellswarm.problem import Problem
from swarm.velocity import Factor, Forces, Particles, SwarmOptions, accelerated

_F = np.float32


class Options(SwarmOptions, BitOptions):
    c1: Factor = 1.0
    c2: Factor = 1.0
    v_max: Annotated[float, Field(gt=0, le=80)] = 6.0


@kernel
def propose(block: Block, generation: int) -> None:
    forces, gb = block.settings, block.best[0]
    for particle in range(len(block.trials)):
        pulls = cell_key(block, particle, generation, rng.LEARN)
        flips = cell_key(block, particle, generation, rng.PROPOSE)
        x, v, lb = block.trials[particle], block.model.v[particle], block.genomes[particle]
        for j in range(len(x)):
            r1, r2 = rng.uniform16_pair(pulls, j)
            to_lb, to_gb = _F(lb[j]) - _F(x[j]), _F(gb[j]) - _F(x[j])
            velocity = accelerated(v[j], to_lb, to_gb, forces.c1 * r1, forces.c2 * r2, forces.inertia)
            v[j] = velocity = min(max(velocity, -forces.v_max), forces.v_max)
            x[j] = rng.logistic(flips, j) < velocity  # 1 with probability 1 / (1 + exp(-v))
    explore_where_lost(block, generation)


def _probabilities(block: Block, particles: Ints) -> Array:
    return np.asarray(1 / (1 + np.exp(-block.model.v[particles])))


def plan(problem: Problem, options: Options) -> Cells:
    coding = options.code(problem)
    return Cells(
        topology="swarm",
        count=options.particles,
        coding=coding,
        propose=propose,
        settings=Forces(_F(1), _F(options.c1), _F(options.c2), _F(options.v_max)),
        model=lambda particles: Particles(np.zeros((particles, coding.width), _F)),
        evaluations=options.evaluations,
        probabilities=_probabilities,
    )


METHOD = Method(Options, plan)
