"""Continuous CLA-EC, by Zanganeh, Meybodi and Hosseini Sedehi. docs/papers.md gives our reading."""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from cellswarm import rng
from cellswarm.arrays import Array, Floats, Ints
from cellswarm.block import Block, explore_where_lost
from cellswarm.compiling import kernel
from cellswarm.lanes import fused, strips
from cellswarm.method import Cells, Method
from cellswarm.native.memory import aligned
from cellswarm.problem import Problem
from cellswarm.reals import clip, ordered_coding
from cellswarm.shared_draws import cut_of, deck_for, normal_pair
from cellular.ring import RingOptions, select


class Options(RingOptions):
    sigma: Literal["paper", "spread"] = "paper"
    q: Annotated[float, Field(ge=0, le=1e20)] = 5.0
    sigma_min: Annotated[float, Field(ge=1e-36, le=1e30)] = 1e-20


class Rule(NamedTuple):
    spread: bool
    root_q: float
    sigma_min: float


class Automata(NamedTuple):
    """Mu is not kept: it follows from the neighbours."""

    deviation: Array  # float32: the root of the paper's sigma, which is a variance. With `spread`, a share of the box


@kernel
def propose(block: Block, generation: int) -> None:
    """Each cell learns from its neighbours and draws from N(mu, sigma). The engine keeps the better: equation 1."""
    (deck, chosen), rule, learned = block.scratch, block.settings, generation > 1
    key = rng.key(block.seed, 0, generation, rng.PROPOSE)
    rng.fill_normal_pairs(key, deck[0], deck[1])
    for cell in range(len(block.trials)):
        trial, deviations = block.trials[cell], block.model.deviation[cell]
        best = second = block.genomes[block.halo + cell]
        if learned:
            select(block.scores, block.halo + cell, block.halo, chosen)
            best, second = block.genomes[chosen[0]], block.genomes[chosen[min(1, len(chosen) - 1)]]
            if len(chosen) > 2:
                weigh_by_rank(block.genomes, chosen, trial)
                best = second = trial
            if rule.spread:
                span_neighbourhood(block, cell, deviations)
        cut = cut_of(deck, block, cell, key)
        for j in strips(len(trial)):
            (step, kick), deviation, low, high = normal_pair(cut, j), deviations[j], block.low[j], block.high[j]
            mu = fused(2 / 3, best[j] - second[j], second[j])  # `weigh_by_rank` for two, without a pass of its own
            if learned and not rule.spread:
                deviations[j] = deviation = walked(deviation, kick, rule)
            trial[j] = clip(mu + deviation * step * (high - low) if rule.spread else mu + deviation * step, low, high)
    explore_where_lost(block, generation)


@kernel(inline=True)
def weigh_by_rank(genomes: Floats, chosen: Ints, mu: Floats) -> None:
    """Equation 2 put into equation 3: sigma cancels, and mu is the mean of the selected, weighted Se ... 1."""
    se = len(chosen)
    for rank in range(se):
        xi, weight = genomes[chosen[rank]], (se - rank) * 2 / (se * (se + 1))
        for j in strips(len(mu)):
            mu[j] = fused(weight, xi[j], mu[j]) if rank else weight * xi[j]


@kernel(inline=True)
def walked(deviation: Any, kick: Any, rule: Rule) -> Any:
    """Equation 3: sigma <- max(sigma + sqrt(q sigma) N(0, 1), sigma_min)."""
    return np.sqrt(max(deviation * (deviation + rule.root_q * kick), rule.sigma_min))


@kernel(inline=True)
def span_neighbourhood(block: Block, cell: int, deviations: Array) -> None:
    """Our rule: the standard deviation is half the neighbourhood's range."""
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
        settings=Rule(spread, np.sqrt(options.q), options.sigma_min),
        model=lambda cells: Automata(aligned((cells, space.genes), np.float32, deviation)),
        scratch=lambda cells: (deck_for(options.cells, space.genes), np.empty(options.selected, np.int64)),
        evaluations=50_000,
        spread=_spread,
    )


METHOD = Method(Options, plan)
