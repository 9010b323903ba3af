"""Adaptive CLA-EC: a ring whose cells move by differences between neighbours, as in differential evolution.

A cell proposes x + F (a good neighbour - x) + F (a neighbour - another's present or previous genome), gene by gene
with probability CR. F and CR are the actions of its two continuous automata. A gene without order, a choice or a
bit, is the action of a finite automaton instead.
"""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from cellswarm import rng
from cellswarm.arrays import Array, Floats, Ints
from cellswarm.automata import Scheme, choose, reinforce, scheme
from cellswarm.block import Block, cell_key, copy_row, explore_where_lost, take_trial
from cellswarm.coding import real_coding
from cellswarm.compiling import kernel
from cellswarm.method import Cells, Method
from cellswarm.problem import Problem
from cellswarm.scores import VALUE, VIOLATION, better
from cellswarm.settings import Settings
from cellswarm.space import CHOICE, STEPPED

# What neighbours see beside the genome: the last trial's gain, its F and CR weighted by it, and the previous genome.
_GAIN, _GAIN_F, _GAIN_F_SQUARED, _GAIN_CR, _PREVIOUS = range(5)
_MEAN_F, _MEAN_CR, _F, _CR = range(4)
_LEARNING_RATE = 0.1
_TOURNAMENT = 4
_MUTATION = 0.15  # the chance, per trial, of a blind change to one discrete gene


class Options(Settings):
    cells: Annotated[int, Field(ge=3)] | None = None
    """Left out: 10 per gene, from 30 to 60."""
    radius: Annotated[int, Field(ge=1, le=1000)] | None = None
    """Left out: 8, or less in a small ring."""


class Automata(NamedTuple):
    continuous: Floats  # the means of F and CR, and the actions last drawn
    finite: Array  # the probabilities of each unordered gene's values, end to end


class Genes(NamedTuple):
    unordered: Ints
    offsets: Ints  # where each unordered gene's probabilities begin, and where the last end
    discrete: Ints
    whole: Array  # per gene, whether its values are 1 apart
    reward: Scheme


@kernel
def propose(block: Block, generation: int) -> None:
    for cell in range(len(block.trials)):
        key, row = cell_key(block, cell, generation, rng.PROPOSE), block.halo + cell
        f, cr = _draw_actions(block.model.continuous[cell], key)
        picks, width = rng.bits(key, 2), 2 * block.halo + 1
        good = cell + _pick(picks, 0, width)
        for rival in range(1, _TOURNAMENT):
            other = cell + _pick(picks, rival, width)
            good = other if better(block.scores, other, block.scores, good) else good
        picks = rng.bits(key, 3)
        first = _pick(picks, 0, width)
        second = cell + (first + 1 + _pick(picks, 1, width - 1)) % width
        x, trial, target, plus = (
            block.genomes[row],
            block.trials[cell],
            block.genomes[good],
            block.genomes[cell + first],
        )
        minus = block.shared[second, _PREVIOUS:] if _pick(picks, 2, 2) else block.genomes[second]
        # Mostly a trial stops halfway to a bound that it would cross; at times on it, where optima often lie.
        keep = 0.5 if _pick(picks, 3, 16) else 0.0
        forced, genes_key, moved = rng.below(key, 4, len(x)), rng.bits(key, 5), False
        for j in range(len(x)):
            low, high = block.low[j], block.high[j]
            value = x[j] + f * ((target[j] - x[j]) + (plus[j] - minus[j]))
            value = low + keep * (x[j] - low) if value < low else value
            value = high + keep * (x[j] - high) if value > high else value
            trial[j] = value if (rng.uniform32(genes_key, j) < cr) | (j == forced) else x[j]
            moved |= trial[j] != x[j]
        if len(block.settings.discrete):
            _vary_discrete(block, cell, cr, rng.bits(key, 6))
        if not moved:
            _jump(block, trial, forced, rng.bits(key, 7))
    explore_where_lost(block, generation)


@kernel(inline=True)
def _pick(word: np.uint64, part: int, count: int) -> int:
    """A number below `count`, from one of a word's four parts."""
    return (int((word >> np.uint64(16 * part)) & np.uint64(0xFFFF)) * count) >> 16


@kernel(inline=True)
def _draw_actions(automata: Floats, key: np.uint64) -> tuple[float, np.float32]:
    """F is heavy-tailed about its mean, and CR is normal."""
    u, v = 2.0 * rng.uniform(key, 0) - 1.0, rng.bits(key, 1)
    f = automata[_MEAN_F] + 0.1 * u * (0.9 + 0.3 / (1.01 - abs(u)))
    nearly_normal = (_pick(v, 0, 1024) + _pick(v, 1, 1024) + _pick(v, 2, 1024) - 1534.5) / 512
    automata[_F] = min(f, 1.0) if f > 0.0 else automata[_MEAN_F]
    automata[_CR] = min(max(automata[_MEAN_CR] + 0.1 * nearly_normal, 0.0), 1.0)
    return automata[_F], np.float32(automata[_CR])


@kernel(inline=True)
def _vary_discrete(block: Block, cell: int, cr: float, key: np.uint64) -> None:
    genes, x, trial = block.settings, block.genomes[block.halo + cell], block.trials[cell]
    for index, gene in enumerate(genes.unordered):
        probabilities = block.model.finite[cell, genes.offsets[index] : genes.offsets[index + 1]]
        drawn = rng.uniform(key, 2 * index + 3) < cr
        trial[gene] = choose(probabilities, rng.uniform(key, 2 * index + 4)) if drawn else x[gene]
    # Once neighbours agree on a discrete value, no difference between them could ever change it.
    if rng.uniform(key, 0) < _MUTATION:
        _jump(block, trial, genes.discrete[rng.below(key, 1, len(genes.discrete))], rng.bits(key, 2))


@kernel(inline=True)
def _jump(block: Block, trial: Floats, gene: int, key: np.uint64) -> None:
    """Move one gene: anywhere in its range, or nearby."""
    low, high = block.low[gene], block.high[gene]
    value = low + rng.uniform(key, 0) * (high - low)
    if rng.uniform(key, 1) < 0.5:
        reach = max(0.1 * rng.uniform(key, 2) ** 8 * (high - low), 1.0 if block.settings.whole[gene] else 0.0)
        value = trial[gene] + (reach if value > trial[gene] else -reach)
    trial[gene] = min(max(value, low), high)


@kernel
def accept(block: Block, generation: int) -> None:
    """An equal trial is taken too, so that the ring crosses plateaus."""
    for cell in range(len(block.trials)):
        row, gain = block.halo + cell, 0.0
        shared, actions = block.shared[row], block.model.continuous[cell]
        if not better(block.scores, row, block.trial_scores, cell):
            part = VIOLATION if block.scores[row, VIOLATION] > block.trial_scores[cell, VIOLATION] else VALUE
            if block.scores[row, VALUE] < np.inf:
                gain = min(block.scores[row, part] - block.trial_scores[cell, part], 1e300)
            copy_row(block.genomes, row, block.shared[:, _PREVIOUS:], row)
            take_trial(block, cell)
        shared[_GAIN], shared[_GAIN_CR] = gain, gain * actions[_CR]
        shared[_GAIN_F], shared[_GAIN_F_SQUARED] = gain * actions[_F], gain * actions[_F] ** 2


@kernel
def learn(block: Block, generation: int) -> None:
    """Each mean moves toward the actions that paid off in the neighbourhood, weighted by their gain."""
    shared, genes = block.shared, block.settings
    for cell in range(len(block.trials)):
        gain = f = f_squared = cr = 0.0
        for row in range(cell, cell + 2 * block.halo + 1):
            seen = shared[np.uint64(row)]
            gain, cr = gain + seen[_GAIN], cr + seen[_GAIN_CR]
            f, f_squared = f + seen[_GAIN_F], f_squared + seen[_GAIN_F_SQUARED]
        if f > 0.0:
            means = block.model.continuous[cell]
            means[_MEAN_F] += _LEARNING_RATE * (f_squared / f - means[_MEAN_F])  # Lehmer's mean favours long moves
            means[_MEAN_CR] += _LEARNING_RATE * (cr / gain - means[_MEAN_CR])
        if len(genes.unordered):
            picks = rng.bits(cell_key(block, cell, generation, rng.LEARN), 0)
            one, other = cell + _pick(picks, 0, 2 * block.halo + 1), cell + _pick(picks, 1, 2 * block.halo + 1)
            winner = block.genomes[one if better(block.scores, one, block.scores, other) else other]
            for index, gene in enumerate(genes.unordered):
                probabilities = block.model.finite[cell, genes.offsets[index] : genes.offsets[index + 1]]
                reinforce(probabilities, min(int(winner[gene] + 0.5), len(probabilities) - 1), True, genes.reward)


def _spread(block: Block, cells: Ints) -> Floats:
    """A move is about F times the distance between neighbours."""
    genes = slice(None, None, -(-len(block.low) // 64))
    distance = np.abs(block.genomes[cells + block.halo, genes] - block.genomes[cells, genes])
    return block.model.continuous[cells, _MEAN_F] * (distance / (block.high - block.low)[genes]).mean(axis=1)


def plan(problem: Problem, options: Options) -> Cells:
    space = problem.space
    count = options.cells or max(min(max(10 * space.genes, 30), 60), len(problem.starts), 2 * (options.radius or 0) + 1)
    unordered = np.flatnonzero(space.kinds >= CHOICE)
    levels = space.levels[unordered]
    undecided = np.repeat(1 / levels, levels).astype(np.float32)
    whole = (space.kinds == STEPPED) | (space.kinds >= CHOICE)
    reward = scheme(_LEARNING_RATE, 0.0)
    return Cells(
        topology="ring",
        count=count,
        radius=options.radius or max(1, min(8, count // 3)),
        coding=real_coding(space, problem.starts),
        propose=propose,
        accept=accept,
        learn=learn,
        settings=Genes(unordered, np.append(0, np.cumsum(levels)), np.flatnonzero(space.levels), whole, reward),
        model=lambda cells: Automata(np.full((cells, 4), 0.5), np.tile(undecided, (cells, 1))),
        shared=_PREVIOUS + space.genes,
        evaluations=int(np.clip(5_000 * space.genes, 10_000, 1_000_000)),
        spread=_spread,
    )


METHOD = Method(Options, plan)
