"""Continuous CLA-EC, by Zanganeh, Meybodi and Hosseini Sedehi. docs/papers.md gives our reading."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from cellswarm import rng
from cellswarm.arrays import Array, Floats, Ints
from cellswarm.block import Block, cell_key, copy_row, explore_where_lost
from cellswarm.compiling import kernel
from cellswarm.method import Cells, Method
from cellswarm.problem import Problem
from cellswarm.reals import in_box, learn_nothing, ordered_coding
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
    chosen, normals = block.scratch
    for cell in range(len(block.trials)):
        trial, deviation = block.trials[cell], block.model.deviation[cell]
        rng.fill_normals(cell_key(block, cell, generation, rng.PROPOSE), normals)
        if generation == 1:
            copy_row(block.genomes, block.halo + cell, block.trials, cell)
        else:
            if block.settings.spread:
                span_neighbourhood(block, block.halo + cell, deviation, trial)
            else:
                walk_sigma(deviation, normals[len(trial) :], block.settings)
            select(block.scores, block.halo + cell, block.halo, chosen)
            move_mu(trial, block.genomes, chosen)
        for j in range(len(trial)):  # until here, the trial's row held mu
            trial[j] = in_box(trial[j] + deviation[j] * normals[j], block, j)
    explore_where_lost(block, generation)


@kernel(inline=True)
def move_mu(mu: Floats, genomes: Floats, chosen: Ints) -> None:
    """Equation 2 put into equation 3: sigma cancels, and mu is the mean of the selected, weighted by rank."""
    se = len(chosen)
    for rank in range(se):
        w, xi = (se - rank) / (se * (se + 1) / 2), genomes[chosen[rank]]
        for j in range(len(mu)):
            mu[j] = (mu[j] if rank else 0.0) + w * xi[j]


@kernel(inline=True)
def walk_sigma(deviation: Floats, normals: Array, rule: Rule) -> None:
    """Equation 3: sigma <- max(sigma + sqrt(q sigma) N(0, 1), sigma_min)."""
    root_q = np.sqrt(rule.q)
    for j in range(len(deviation)):
        deviation[j] = np.sqrt(max(deviation[j] ** 2 + root_q * deviation[j] * normals[j], rule.sigma_min))


@kernel(inline=True)
def span_neighbourhood(block: Block, row: int, deviation: Floats, least: Floats) -> None:
    """Our rule: the standard deviation is half the neighbourhood's range. `least` is room to work in."""
    most, own = deviation, block.genomes[row]
    for distance in range(1, block.halo + 1):
        left, right = block.genomes[row - distance], block.genomes[row + distance]
        for j in range(len(own)):
            least[j] = min(left[j], right[j], least[j] if distance > 1 else own[j])
            most[j] = max(left[j], right[j], most[j] if distance > 1 else own[j])
    for j in range(len(own)):
        deviation[j] = max(0.5 * (most[j] - least[j]), 1e-12 * (block.high[j] - block.low[j]))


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
        learn=learn_nothing,
        settings=Rule(spread, options.q, options.sigma_min),
        model=lambda cells: Automata(np.tile(deviation, (cells, 1))),
        scratch=lambda cells: (
            np.empty(options.selected, np.int64),
            rng.room_for_normals(space.genes if spread else 2 * space.genes),
        ),
        evaluations=50_000,
        spread=_spread,
    )


METHOD = Method(Options, plan)
