"""Continuous CLA-EC, by Zanganeh, Meybodi and Hosseini Sedehi. docs/papers.md gives our reading."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from cellswarm import rng
from cellswarm.arrays import Array, Floats, Ints
from cellswarm.block import Block, copy_row, explore_where_lost
from cellswarm.compiling import kernel
from cellswarm.method import Cells, Method
from cellswarm.problem import Problem
from cellswarm.reals import Tile, clip, ordered_coding, tile_for
from cellswarm.space import Space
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
    """The paper's sigma is a variance, and this is its root. Mu is not kept: it follows from the neighbours."""

    deviation: Floats


@kernel
def propose(block: Block, generation: int) -> None:
    """Each cell learns from its neighbours and draws from N(mu, sigma). The engine keeps the better: equation 1."""
    tile, chosen, normals = block.scratch
    key = rng.key(block.seed, 0, generation, rng.PROPOSE)  # one for all cells: each gene of the ring has its draw
    for start in range(0, len(block.trials), tile.cells):
        end = min(start + tile.cells, len(block.trials))
        trials, deviation = block.trials[start:end].reshape(-1), block.model.deviation[start:end].reshape(-1)
        steps, kicks = normals[0][: len(trials)], normals[1][: len(trials)]
        rng.fill_normal_pairs(key, (block.first + start) * len(block.low), steps, kicks)
        if generation > 1 and block.settings.spread:
            span_neighbourhood(block, block.halo + start, block.halo + end, deviation, trials)
        elif generation > 1:
            walk_sigma(deviation, kicks, block.settings)
        for cell in range(start, end):
            if generation > 1:
                select(block.scores, block.halo + cell, block.halo, chosen)
                move_mu(block.trials[cell], block.genomes, chosen)
            else:
                copy_row(block.genomes, block.halo + cell, block.trials, cell)
        for j in range(len(trials)):  # until here, the trials hold mu
            trials[j] = clip(trials[j] + deviation[j] * steps[j], tile.low[j], tile.high[j])
    explore_where_lost(block, generation)


@kernel(inline=True)
def move_mu(mu: Floats, genomes: Floats, chosen: Ints) -> None:
    """Equation 2 put into equation 3: sigma cancels, and mu is the mean of the selected, weighted Se ... 1."""
    se = len(chosen)
    unit, best, second = 2 / (se * (se + 1)), genomes[chosen[0]], genomes[chosen[min(1, se - 1)]]
    for j in range(len(mu)):
        mu[j] = se * unit * best[j] + (se - 1) * unit * second[j]
    for rank in range(2, se):
        xi = genomes[chosen[rank]]
        for j in range(len(mu)):
            mu[j] += (se - rank) * unit * xi[j]


@kernel(inline=True)
def walk_sigma(deviation: Floats, kicks: Array, rule: Rule) -> None:
    """Equation 3: sigma <- max(sigma + sqrt(q sigma) N(0, 1), sigma_min)."""
    root_q = np.sqrt(rule.q)
    for j in range(len(deviation)):
        deviation[j] = np.sqrt(max(deviation[j] ** 2 + root_q * deviation[j] * kicks[j], rule.sigma_min))


@kernel(inline=True)
def span_neighbourhood(block: Block, start: int, end: int, deviation: Floats, least: Floats) -> None:
    """Our rule: the standard deviation is half the neighbourhood's range. `least` is room to work in."""
    tile, most, own = block.scratch[0], deviation, block.genomes[start:end].reshape(-1)
    for j in range(len(own)):
        least[j] = most[j] = own[j]
    for distance in range(1, block.halo + 1):
        left = block.genomes[start - distance : end - distance].reshape(-1)
        right = block.genomes[start + distance : end + distance].reshape(-1)
        for j in range(len(own)):
            least[j], most[j] = min(least[j], min(left[j], right[j])), max(most[j], max(left[j], right[j]))
    for j in range(len(own)):
        deviation[j] = max(0.5 * (most[j] - least[j]), 1e-12 * (tile.high[j] - tile.low[j]))


def _scratch(space: Space, selected: int, cells: int) -> tuple[Tile, Ints, Array]:
    tile = tile_for(space, cells)
    return tile, np.empty(selected, np.int64), np.empty((2, len(tile.low)), np.float32)


def _spread(block: Block, cells: Ints) -> Floats:
    return np.median(block.model.deviation[cells] / (block.high - block.low), axis=1)


def plan(problem: Problem, options: Options) -> Cells:
    space, spread = problem.space, options.sigma == "spread"
    deviation = 0.1 * (space.high - space.low) if spread else np.full(space.genes, np.sqrt(options.sigma_min))
    return Cells(
        topology="ring",
        count=options.cells,
        radius=options.radius,
        coding=ordered_coding(problem),
        propose=propose,
        settings=Rule(spread, options.q, options.sigma_min),
        model=lambda cells: Automata(np.tile(deviation, (cells, 1))),
        scratch=lambda cells: _scratch(space, options.selected, cells),
        evaluations=50_000,
        spread=_spread,
    )


METHOD = Method(Options, plan)
