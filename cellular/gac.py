"""GAc, the continuous genetic algorithm that the Continuous CLA-EC paper compares with."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from cellswarm import rng
from cellswarm.arrays import Floats, Ints
from cellswarm.block import Block, cell_key, explore_where_lost, take_trial
from cellswarm.compiling import kernel
from cellswarm.lanes import REGISTER_OF_SINGLES, either, strips, where
from cellswarm.method import Cells, Method
from cellswarm.native.memory import copy_row
from cellswarm.problem import Problem
from cellswarm.reals import ORDERED, clip, ordered_coding
from cellswarm.scores import best_row, better
from cellswarm.settings import Settings
from cellswarm.shared_draws import draws_of, empty_table, normal_pair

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
    mutation: float
    mutation_width: float


@kernel
def propose(block: Block, generation: int) -> None:
    """Arithmetic crossover of two tournaments' winners, or a copy of the first; then mutation."""
    rates, (chances, normals) = block.settings, block.scratch
    chances_key = rng.key(block.seed, 0, generation, _MUTATIONS)
    normals_key = rng.key(block.seed, 0, generation, _STEPS)
    rng.fill_uniform_pairs(chances_key, chances[0], chances[1])
    rng.fill_normal_pairs(normals_key, normals[0], normals[1])
    for cell in range(len(block.trials)):
        key, child = cell_key(block, cell, generation, _PARENTS), block.trials[cell]
        p1 = block.genomes[tournament(block.scores, key, 2, rates.tournament)]
        p2 = block.genomes[tournament(block.scores, key, 2 + rates.tournament, rates.tournament)]
        share = rng.uniform(key, 1) if rng.uniform(key, 0) < rates.crossover else 1.0
        chance = draws_of(chances, block, cell, chances_key).first
        steps = draws_of(normals, block, cell, normals_key)
        for j in strips(len(child), REGISTER_OF_SINGLES):
            low, high = block.low[j], block.high[j]
            step = where(chance[j] < rates.mutation, rates.mutation_width * normal_pair(steps, j)[0], 0)
            child[j] = clip(share * p1[j] + (1.0 - share) * p2[j] + step * (high - low), low, high)
    explore_where_lost(block, generation)


@kernel(inline=True)
def tournament(scores: Floats, key: np.uint64, first_draw: int, size: int) -> int:
    winner = rng.below(key, first_draw, len(scores))
    for draw in range(first_draw + 1, first_draw + size):
        rival = rng.below(key, draw, len(scores))
        winner = either(better(scores, rival, scores, winner), rival, winner)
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
    genes = problem.space.genes
    return Cells(
        topology="whole",
        count=options.cells,
        coding=ordered_coding(problem),
        propose=propose,
        accept=accept,
        settings=Rates(options.tournament, options.crossover, options.mutation, options.mutation_width),
        scratch=lambda cells: (empty_table(cells, genes), empty_table(cells, genes)),
        evaluations=50_000,
        spread=_spread,
    )


METHOD = Method(Options, plan, ORDERED)
