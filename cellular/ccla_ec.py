"""Continuous CLA-EC, by Zanganeh, Meybodi and Hosseini Sedehi. docs/papers.md gives our reading.

The paper's equations come first, for one gene j of one cell. `propose` then applies them to all, several at a time.
"""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from cellswarm import rng
from cellswarm.arrays import Array, Floats, Ints
from cellswarm.block import Block, explore_where_lost, keep_better
from cellswarm.compiling import kernel
from cellswarm.lanes import REGISTER_OF_SINGLES, fused, strips
from cellswarm.method import Cells, Method
from cellswarm.native.memory import aligned
from cellswarm.problem import Problem
from cellswarm.reals import ORDERED, clip, ordered_coding
from cellswarm.shared_draws import Draws, draws_of, empty_table, normal_pair
from cellular.ring import RingOptions, select

# Equation 1: xi <- new if f(new) < f(xi). Each gene of `new` is drawn from N(mu, sigma), where sigma is a variance.
accept = keep_better


def rank_weights(se: int) -> Floats:
    """The w of equation 2, for the Se selected neighbours from the best down: Se ... 1, scaled to sum to 1."""
    return np.arange(se, 0, -1) * 2 / (se * (se + 1))


@kernel(inline=True)
def next_mu(xi: Floats, selected: Ints, w: Floats, j: Any) -> Any:
    """Equation 2, beta = sum(w (xi - mu) / sigma), in equation 3, mu <- mu + beta sigma, leaves mu <- sum(w xi)."""
    mu = w[0] * xi[selected[0]][j]
    for rank in range(1, len(selected)):
        mu = fused(w[rank], xi[selected[rank]][j], mu)  # w xi + mu
    return mu


@kernel(inline=True)
def next_root_sigma(root_sigma: Any, root_q: float, normal: Any, sigma_min: float) -> Any:
    """Equation 3: sigma <- max(sigma + sqrt(q sigma) N(0, 1), sigma_min)."""
    return np.sqrt(max(root_sigma * (root_sigma + root_q * normal), sigma_min))


class Options(RingOptions):
    sigma: Literal["paper", "spread"] = "paper"
    q: Annotated[float, Field(ge=0, le=1e20)] = 5.0
    sigma_min: Annotated[float, Field(ge=1e-36, le=1e30)] = 1e-20


class Constants(NamedTuple):
    w: Floats
    root_q: float
    sigma_min: float
    spread: bool  # whether sigma follows our own rule in place of equation 3


class Automata(NamedTuple):
    """Mu is not kept, because it follows from the neighbours."""

    deviation: Array  # the root of sigma, in float32. With `spread`, it is a share of the box


@kernel
def propose(block: Block, generation: int) -> None:
    """Each cell updates mu and sigma, and draws its new string. In generation 1, mu is still the cell's own genome."""
    (table, selected), constants = block.scratch, block.settings
    key = rng.key(block.seed, 0, generation, rng.PROPOSE)
    rng.fill_normal_pairs(key, table[0], table[1])
    for cell in range(len(block.trials)):
        new, deviations, draws = block.trials[cell], block.model.deviation[cell], draws_of(table, block, cell, key)
        best = second = block.genomes[block.halo + cell]
        if generation > 1:
            select(block.scores, block.halo + cell, block.halo, selected)
            best, second = block.genomes[selected[0]], block.genomes[selected[min(1, len(selected) - 1)]]
            if len(selected) > 2:
                for j in strips(len(new), REGISTER_OF_SINGLES):
                    new[j] = next_mu(block.genomes, selected, constants.w, j)
                best = second = new
            if constants.spread:
                _follow_spread(block, cell, deviations)
            else:
                _walk_sigma(deviations, draws, constants)
        for j in strips(len(new), REGISTER_OF_SINGLES):
            mu = fused(2 / 3, best[j] - second[j], second[j])  # `next_mu` for one genome or two, in fewer steps
            step, low, high = deviations[j] * normal_pair(draws, j)[0], block.low[j], block.high[j]
            new[j] = clip(mu + step * (high - low) if constants.spread else mu + step, low, high)
    explore_where_lost(block, generation)


@kernel(inline=True)
def _walk_sigma(deviations: Array, draws: Draws, constants: Constants) -> None:
    for j in strips(len(deviations), REGISTER_OF_SINGLES):
        deviations[j] = next_root_sigma(deviations[j], constants.root_q, normal_pair(draws, j)[1], constants.sigma_min)


@kernel(inline=True)
def _follow_spread(block: Block, cell: int, deviations: Array) -> None:
    """Our own rule: the standard deviation is half the neighbourhood's range."""
    for j in strips(len(deviations)):
        least = most = block.genomes[cell][j]
        for row in range(cell + 1, cell + 2 * block.halo + 1):
            least, most = min(least, block.genomes[row][j]), max(most, block.genomes[row][j])
        deviations[j] = max(0.5 * (most - least) / (block.high[j] - block.low[j]), 1e-12)


def _spread(block: Block, cells: Ints) -> Floats:
    return np.median(block.model.deviation[cells] / (1.0 if block.settings.spread else block.high - block.low), axis=1)


def plan(problem: Problem, options: Options) -> Cells:
    space, spread = problem.space, options.sigma == "spread"
    deviation = 0.1 if spread else np.sqrt(options.sigma_min)
    return Cells(
        topology="ring",
        count=options.cells,
        radius=options.radius,
        coding=ordered_coding(problem),
        propose=propose,
        accept=accept,
        settings=Constants(rank_weights(options.selected), np.sqrt(options.q), options.sigma_min, spread),
        model=lambda cells: Automata(aligned((cells, space.genes), np.float32, deviation)),
        scratch=lambda cells: (empty_table(options.cells, space.genes), np.empty(options.selected, np.int64)),
        evaluations=50_000,
        spread=_spread,
    )


METHOD = Method(Options, plan, ORDERED)
