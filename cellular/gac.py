"""GAc, the continuous genetic algorithm that the Continuous CLA-EC paper compares with."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from cellswarm import rng
from cellswarm.arrays import Array, Floats, Ints
from cellswarm.block import Block, cell_key, copy_row, explore_where_lost, take_trial
from cellswarm.compiling import kernel
from cellswarm.method import Cells, Method
from cellswarm.problem import Problem
from cellswarm.reals import Tile, clip, ordered_coding, tile_for
from cellswarm.scores import best_row, better
from cellswarm.settings import Settings
from cellswarm.space import Space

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
    mutation_width: float


@kernel
def propose(block: Block, generation: int) -> None:
    rates, (tile, normals) = block.settings, block.scratch
    half = len(normals) // 2
    for start in range(0, len(block.trials), tile.cells):
        end = min(start + tile.cells, len(block.trials))
        for cell in range(start, end):
            cross(block, cell_key(block, cell, generation, _PARENTS), block.trials[cell])
        rng.fill_normal_pairs(cell_key(block, start, generation, _STEPS), 0, normals[:half], normals[half:])
        key, genes = cell_key(block, start, generation, _MUTATIONS), block.trials[start:end].reshape(-1)
        for j in range(len(genes)):
            normals[j] *= np.float32(rng.uniform32(key, j) < rates.mutation)
        for j in range(len(genes)):
            low, high = tile.low[j], tile.high[j]
            genes[j] = clip(genes[j] + rates.mutation_width * (high - low) * normals[j], low, high)
    explore_where_lost(block, generation)


@kernel(inline=True)
def cross(block: Block, key: np.uint64, child: Floats) -> None:
    """Arithmetic crossover of two tournaments' winners, or a copy of the first."""
    rates = block.settings
    p1 = block.genomes[tournament(block.scores, key, 2, rates.tournament)]
    p2 = block.genomes[tournament(block.scores, key, 2 + rates.tournament, rates.tournament)]
    share = rng.uniform(key, 1) if rng.uniform(key, 0) < rates.crossover else 1.0
    for j in range(len(child)):
        child[j] = share * p1[j] + (1.0 - share) * p2[j]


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


def _scratch(space: Space, cells: int) -> tuple[Tile, Array]:
    tile = tile_for(space, cells)
    return tile, np.empty(len(tile.low) + len(tile.low) % 2, np.float32)


def _spread(block: Block, cells: Ints) -> Floats:
    return np.median(np.abs(block.genomes[cells] - block.genomes.mean(axis=0)) / (block.high - block.low), axis=1)


def plan(problem: Problem, options: Options) -> Cells:
    return Cells(
        topology="whole",
        count=options.cells,
        coding=ordered_coding(problem),
        propose=propose,
        accept=accept,
        settings=Rates(options.tournament, options.crossover, np.float32(options.mutation), options.mutation_width),
        scratch=lambda cells: _scratch(problem.space, cells),
        evaluations=50_000,
        spread=_spread,
    )


METHOD = Method(Options, plan)
