"""GAc, the continuous genetic algorithm that the Continuous CLA-EC paper compares with."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from cellswarm import rng
from cellswarm.arrays import Floats, Ints
from cellswarm.block import Block, cell_key, copy_row, explore_where_lost, take_trial
from cellswarm.compiling import kernel
from cellswarm.method import Cells, Method
from cellswarm.problem import Problem
from cellswarm.reals import in_box, learn_nothing, ordered_coding
from cellswarm.scores import best_row, better
from cellswarm.settings import Settings

Probability = Annotated[float, Field(ge=0, le=1)]
_PARENTS, _MUTATIONS, _STEPS = 4, 5, 6  # streams of random numbers


class Options(Settings):
    cells: Annotated[int, Field(ge=2)] = 47
    """The number of individuals."""
    tournament: Annotated[int, Field(ge=1, le=1000)] = 3
    crossover: Probability = 0.85
    mutation: Probability = 0.05
    """Per gene."""
    mutation_width: Annotated[float, Field(gt=0, le=10)] = 0.1
    """A mutation's standard deviation, as a share of the box."""


class Rates(NamedTuple):
    tournament: int
    crossover: float
    mutation: np.float32
    deviation: Floats


@kernel
def propose(block: Block, generation: int) -> None:
    """Two tournaments, arithmetic crossover, and Gaussian mutation."""
    rates, normals = block.settings, block.scratch[0]
    for cell in range(len(block.trials)):
        key, child = cell_key(block, cell, generation, _PARENTS), block.trials[cell]
        p1 = block.genomes[tournament(block.scores, key, 2, rates.tournament)]
        p2 = block.genomes[tournament(block.scores, key, 2 + rates.tournament, rates.tournament)]
        share = rng.uniform(key, 1) if rng.uniform(key, 0) < rates.crossover else 1.0
        rng.fill_normals(cell_key(block, cell, generation, _STEPS), normals)
        key = cell_key(block, cell, generation, _MUTATIONS)
        for j in range(len(normals)):
            normals[j] *= np.float32(rng.uniform32(key, j) < rates.mutation)
        for j in range(len(child)):
            child[j] = in_box(share * p1[j] + (1.0 - share) * p2[j] + rates.deviation[j] * normals[j], block, j)
    explore_where_lost(block, generation)


@kernel(inline=True)
def tournament(scores: Floats, key: np.uint64, first_draw: int, size: int) -> int:
    winner = rng.below(key, first_draw, len(scores))
    for draw in range(first_draw + 1, first_draw + size):
        rival = rng.below(key, draw, len(scores))
        winner = rival if better(scores, rival, scores, winner) else winner
    return winner


@kernel
def accept(block: Block, generation: int) -> None:
    """The children replace their parents, but the best parent stays, in place of the worst child if it is better."""
    elite, worst = best_row(block.scores), 0
    for cell in range(len(block.trials)):
        if better(block.trial_scores, worst, block.trial_scores, cell):
            worst = cell
    stays = better(block.scores, elite, block.trial_scores, worst)
    if stays:
        copy_row(block.genomes, elite, block.genomes, worst)
        copy_row(block.scores, elite, block.scores, worst)
    for cell in range(len(block.trials)):
        if not (stays and cell == worst):
            take_trial(block, cell)


def _spread(block: Block, cells: Ints) -> Floats:
    return np.median(np.abs(block.genomes[cells] - block.genomes.mean(axis=0)) / (block.high - block.low), axis=1)


def plan(problem: Problem, options: Options) -> Cells:
    space = problem.space
    deviation = options.mutation_width * (space.high - space.low)
    return Cells(
        topology="whole",
        count=options.cells,
        coding=ordered_coding(problem),
        propose=propose,
        accept=accept,
        learn=learn_nothing,
        settings=Rates(options.tournament, options.crossover, np.float32(options.mutation), deviation),
        scratch=lambda cells: (rng.room_for_normals(space.genes),),
        evaluations=50_000,
        spread=_spread,
    )


METHOD = Method(Options, plan)
