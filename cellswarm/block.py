"""A block of cells held as arrays, and the steps that methods share."""

from typing import Any, NamedTuple

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Floats, Genomes, Ints
from cellswarm.compiling import kernel
from cellswarm.native.memory import copy_row
from cellswarm.scores import VALUE, VIOLATION, better


class Block(NamedTuple):
    """Cell i of the block is cell `first + i` of the run. It has row i, or row `halo + i` where halos are kept."""

    genomes: Genomes  # the string genomes (LB in a swarm), between `halo` rows of each neighbouring block
    scores: Floats  # of the genomes, with halos
    shared: Floats  # whatever else the neighbours may read, with halos
    trials: Genomes
    trial_scores: Floats
    model: Any  # the method's own tuple of arrays, each with a row per cell: the automata
    best: Genomes  # in a swarm, GB as one row
    best_score: Floats
    settings: Any  # the method's tuple of constants
    scratch: Any  # the method's working arrays, which are not saved
    low: Floats  # the box, per gene
    high: Floats
    horizon: Ints  # one number: how many generations the run is expected to last
    seed: int
    first: int
    halo: int


@kernel(inline=True)
def cell_key(block: Block, cell: int, generation: int, stream: int) -> np.uint64:
    return rng.key(block.seed, block.first + cell, generation, stream)


@kernel(inline=True)
def take_trial(block: Block, cell: int) -> None:
    copy_row(block.trials, cell, block.genomes, block.halo + cell)
    take_trial_score(block, cell)


@kernel(inline=True)
def take_trial_score(block: Block, cell: int) -> None:
    block.scores[block.halo + cell, VIOLATION] = block.trial_scores[cell, VIOLATION]
    block.scores[block.halo + cell, VALUE] = block.trial_scores[cell, VALUE]


@kernel
def keep_better(block: Block, generation: int) -> None:
    """Accept a trial only on strict improvement."""
    for cell in range(len(block.trials)):
        if better(block.trial_scores, cell, block.scores, block.halo + cell):
            take_trial(block, cell)


@kernel
def draw_uniform(block: Block, cell: int, generation: int) -> None:
    """Make a cell's trial uniform in the box, or fair bits."""
    key = cell_key(block, cell, generation, rng.UNIFORM)
    trial = block.trials[cell]
    holds_bits = trial.itemsize == 1
    if holds_bits:
        for bit in range(len(trial)):
            trial[bit] = rng.uniform(key, bit) < 0.5
    else:
        for gene in range(len(trial)):
            low, high = block.low[gene], block.high[gene]
            trial[gene] = min(low + rng.uniform(key, gene) * (high - low), high)


@kernel(inline=True)
def explore_where_lost(block: Block, generation: int) -> None:
    """A cell whose trials have all failed has nothing to learn from, so every second trial of it is uniform."""
    if generation % 2:
        for cell in range(len(block.trials)):
            if block.scores[block.halo + cell, VALUE] == np.inf:
                draw_uniform(block, cell, generation)


@kernel
def learn_nothing(block: Block, generation: int) -> None:
    """For a method that learns as it proposes, in one pass over its arrays."""
