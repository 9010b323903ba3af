"""Particle swarm optimization, as equations 1 and 2 of the LA-PSO paper give it, with an inertia weight."""

from typing import Annotated

import numpy as np
from pydantic import Field

from cellswarm import rng
from cellswarm.arrays import Floats, Ints
from cellswarm.block import Block, copy_row, explore_where_lost
from cellswarm.compiling import kernel
from cellswarm.method import Cells, Method
from cellswarm.problem import Problem
from cellswarm.reals import Tile, clip, ordered_coding, tile_for
from cellswarm.space import Space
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
    forces, (tile, tiled_gb) = block.settings, block.scratch
    for row in range(tile.cells):
        copy_row(block.best, 0, tiled_gb, row)
    gb = tiled_gb.reshape(-1)
    key = rng.key(block.seed, 0, generation, rng.PROPOSE)  # one for all particles: each gene has its draw
    for start in range(0, len(block.trials), tile.cells):
        rows, draws = slice(start, start + tile.cells), rng.skipped32(key, (block.first + start) * len(block.low))
        x, v, lb = block.trials[rows].reshape(-1), block.model.v[rows].reshape(-1), block.genomes[rows].reshape(-1)
        for j in range(len(x)):
            velocity = accelerated(v[j], lb[j] - x[j], gb[j] - x[j], forces, draws, j)  # equation 1
            v_max = forces.v_max * (tile.high[j] - tile.low[j])
            velocity = clip(velocity, -v_max, v_max) if abs(velocity) > _AT_REST else 0.0
            v[j], x[j] = velocity, clip(x[j] + velocity, tile.low[j], tile.high[j])  # equation 2
    explore_where_lost(block, generation)


def _scratch(space: Space, particles: int) -> tuple[Tile, Floats]:
    tile = tile_for(space, particles)
    return tile, np.empty((tile.cells, space.genes))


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
        model=lambda particles: Particles(np.zeros((particles, space.genes))),
        scratch=lambda particles: _scratch(space, particles),
        evaluations=options.evaluations,
        spread=_spread,
    )


METHOD = Method(Options, plan)
