"""Continuous CLA-EC, by Zanganeh, Meybodi and Hosseini Sedehi. docs/papers.md gives our reading."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from cellswarm import rng
from cellswarm.arrays import Floats, Ints
from cellswarm.block import Block, cell_key, copy_row, explore_where_lost
from cellswarm.coding import real_coding
from cellswarm.compiling import kernel
from cellswarm.method import Cells, Method
from cellswarm.problem import Problem
from cellular.ring import RingOptions, select


class Options(RingOptions):
    sigma: Literal["paper", "spread"] = "paper"
    q: Annotated[float, Field(ge=0, le=1e100)] = 5.0
    sigma_min: Annotated[float, Field(gt=0, le=1e100)] = 1e-20


class Rule(NamedTuple):
    spread: bool
    q: float
    sigma_min: float


class Automata(NamedTuple):
    mu: Floats
    sigma: Floats  # a variance, as in the paper


@kernel
def propose(block: Block, generation: int) -> None:
    """Each automaton draws from N(mu, sigma). The engine keeps the better string: equation 1."""
    for cell in range(len(block.trials)):
        key = cell_key(block, cell, generation, rng.PROPOSE)
        mu, sigma, trial = block.model.mu[cell], block.model.sigma[cell], block.trials[cell]
        for j in range(len(trial)):
            trial[j] = min(max(mu[j] + np.sqrt(sigma[j]) * rng.normal(key, j), block.low[j]), block.high[j])
    explore_where_lost(block, generation)


@kernel
def learn(block: Block, generation: int) -> None:
    rule, chosen = block.settings, block.scratch[0]
    for cell in range(len(block.trials)):
        row, mu, sigma = block.halo + cell, block.model.mu[cell], block.model.sigma[cell]
        if generation == 0:
            copy_row(block.genomes, row, block.model.mu, cell)
            continue
        # Equation 2 put into equation 3: sigma cancels, and mu is the mean of the selected, weighted by rank.
        select(block.scores, row, block.halo, chosen)
        for rank in range(len(chosen)):
            weight, xi = (len(chosen) - rank) / (len(chosen) * (len(chosen) + 1) / 2), block.genomes[chosen[rank]]
            for j in range(len(mu)):
                mu[j] = (mu[j] if rank else 0.0) + weight * xi[j]
        if rule.spread:
            _span_neighbourhood(block, row, sigma)
        else:
            key = cell_key(block, cell, generation, rng.LEARN)
            for j in range(len(sigma)):  # equation 3
                sigma[j] = max(sigma[j] + np.sqrt(rule.q * sigma[j]) * rng.normal(key, j), rule.sigma_min)


@kernel(inline=True)
def _span_neighbourhood(block: Block, row: int, sigma: Floats) -> None:
    """Our rule: the standard deviation is half the neighbourhood's range."""
    for j in range(len(sigma)):
        least = most = block.genomes[row, j]
        for other in range(row - block.halo, row + block.halo + 1):
            least, most = min(least, block.genomes[other, j]), max(most, block.genomes[other, j])
        sigma[j] = max(0.5 * (most - least), 1e-12 * (block.high[j] - block.low[j])) ** 2


def _spread(block: Block, cells: Ints) -> Floats:
    return np.median(np.sqrt(block.model.sigma[cells]) / (block.high - block.low), axis=1)


def plan(problem: Problem, options: Options) -> Cells:
    space, spread = problem.space, options.sigma == "spread"
    sigma = (0.1 * (space.high - space.low)) ** 2 if spread else np.full(space.genes, options.sigma_min)
    return Cells(
        topology="ring",
        count=options.cells,
        radius=options.radius,
        coding=real_coding(space, problem.starts),
        propose=propose,
        learn=learn,
        settings=Rule(spread, options.q, options.sigma_min),
        model=lambda cells: Automata(np.zeros((cells, space.genes)), np.tile(sigma, (cells, 1))),
        scratch=lambda cells: (np.empty(options.selected, np.int64),),
        evaluations=50_000,
        spread=_spread,
    )


METHOD = Method(Options, plan)
