"""Adaptive CLA-EC: a ring whose cells move by differences between neighbours, as in differential evolution.

A cell proposes x + F (a good neighbour - x) + F (a neighbour - another's present or previous genome), gene by gene
with probability CR. F and CR are the actions of its two continuous automata. A gene without order, a choice or a
bit, is the action of a finite automaton instead.
"""

from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from cellswarm import rng
from cellswarm.arrays import Array, Floats, Ints
from cellswarm.automata import Scheme, choose, reinforce, scheme
from cellswarm.block import Block, cell_key, explore_where_lost
from cellswarm.coding import real_coding
from cellswarm.compiling import kernel
from cellswarm.lanes import live, mask_of, positions, strips, where
from cellswarm.method import Cells, Method
from cellswarm.problem import Problem
from cellswarm.scores import VALUE, VIOLATION, better
from cellswarm.settings import Settings
from cellswarm.space import STEPPED, UNORDERED

# What neighbours see beside the genome: the last trial's gain, its F and CR weighted by it, and the previous genome.
_GAIN, _GAIN_F, _GAIN_F_SQUARED, _GAIN_CR, _PREVIOUS = range(5)
_MEAN_F, _MEAN_CR, _F, _CR = range(4)
_LEARNING_RATE = 0.1
_DICE = 8192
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
    safe: tuple[float, float]  # a range within every gene's bounds, which spares reading those
    reward: Scheme
    dice: Array  # random bytes. A stretch of them decides a crossover, quicker than a draw for each gene


class Scratch(NamedTuple):
    words: Array  # each cell's random bits, in two rows
    payoffs: Floats  # of the cells and their halos, side by side
    sums: Floats  # of the payoffs in each neighbourhood


@kernel
def propose(block: Block, generation: int) -> None:
    key = rng.key(block.seed, 0, generation, rng.PROPOSE)
    _draw_actions(block, rng.bits(key, 0))
    for cell in range(len(block.trials)):
        moved = _move_by_differences(block, cell)
        if len(block.settings.discrete) or not moved:
            _vary_otherwise(block, cell, moved, rng.bits(key, 1 + block.first + cell))
    explore_where_lost(block, generation)


@kernel(inline=True)
def _draw_actions(block: Block, key: np.uint64) -> None:
    """F is heavy-tailed about its mean, and CR is nearly normal."""
    words = block.scratch.words
    for cell in range(len(block.trials)):
        automata, draw = block.model.continuous[cell], 3 * (block.first + cell)
        word, words[0, cell], words[1, cell] = rng.bits(key, draw), rng.bits(key, draw + 1), rng.bits(key, draw + 2)
        u = (_pick(word, 3, 65536) - 32767.5) * 2.0**-15
        f = automata[_MEAN_F] + 0.1 * u * (0.9 + 0.3 / (1.01 - abs(u)))
        bell = (_pick(word, 0, 1024) + _pick(word, 1, 1024) + _pick(word, 2, 1024) - 1534.5) * 2.0**-9
        automata[_F] = min(f, 1.0) if f > 0.0 else automata[_MEAN_F]
        automata[_CR] = min(max(automata[_MEAN_CR] + 0.1 * bell, 0.0), 1.0)


@kernel(inline=True)
def _move_by_differences(block: Block, cell: int) -> bool:
    """Return whether the trial differs from the cell's genome. The neighbourhood is the rows from `cell` on."""
    width, rivals, picks = 2 * block.halo + 1, block.scratch.words[0, cell], block.scratch.words[1, cell]
    scores, genomes = block.scores[cell:], block.genomes[cell:]
    one = _winner(scores, _pick(rivals, 0, width), _pick(rivals, 1, width))
    good = genomes[_winner(scores, one, _winner(scores, _pick(rivals, 2, width), _pick(rivals, 3, width)))]
    first, second = _pick(picks, 0, width), _pick(picks, 1, width - 1)
    second += second >= first
    plus, minus = genomes[first], block.shared[cell + second, _PREVIOUS:] if picks & np.uint64(1) else genomes[second]

    x, trial = genomes[block.halo], block.trials[cell]
    f, cr = block.model.continuous[cell, _F], np.uint8(255 * block.model.continuous[cell, _CR])
    dice = block.settings.dice[_pick(picks, 2, _DICE) :]
    forced = (int((rivals ^ picks) >> np.uint64(33)) * len(x)) >> 31  # one gene moves whatever CR says
    # Mostly a step stops halfway to a bound that it would cross; at times on it, where optima often lie.
    keep, moved = 0.5 if picks & np.uint64(30) else 0.0, 0
    for j in strips(len(x)):
        own, crossed = x[j], (dice[j] < cr) | (positions(j) == forced)
        value = where(crossed, own + f * ((good[j] - own) + (plus[j] - minus[j])), own)
        if mask_of(((value < block.settings.safe[0]) | (value > block.settings.safe[1])) & live(j)):
            low, high = block.low[j], block.high[j]
            value = where(value < low, low + keep * (own - low), where(value > high, high + keep * (own - high), value))
        trial[j] = value
        moved |= mask_of(value != own)
    return moved != 0


@kernel(inline=True)
def _winner(scores: Floats, one: int, other: int) -> int:
    return one + (other - one) * better(scores, other, scores, one)


@kernel(inline=True)
def _pick(word: np.uint64, part: int, count: int) -> int:
    """A number below `count`, from one of a word's four parts."""
    return (int((word >> np.uint64(16 * part)) & np.uint64(0xFFFF)) * count) >> 16


@kernel(inline=True)
def _vary_otherwise(block: Block, cell: int, moved: bool, key: np.uint64) -> None:
    """Draw the unordered genes. Change a gene blindly where differences cannot: once the neighbours agree on it."""
    genes, x, trial = block.settings, block.genomes[block.halo + cell], block.trials[cell]
    for index, gene in enumerate(genes.unordered):
        probabilities = block.model.finite[cell, genes.offsets[index] : genes.offsets[index + 1]]
        drawn = rng.uniform(key, 2 * index + 3) < block.model.continuous[cell, _CR]
        trial[gene] = choose(probabilities, rng.uniform(key, 2 * index + 4)) if drawn else x[gene]
    if not moved:
        gene = rng.below(key, 1, len(x))
    elif rng.uniform(key, 0) < _MUTATION:
        gene = genes.discrete[rng.below(key, 1, len(genes.discrete))]
    else:
        return
    _jump(block, trial, gene, rng.bits(key, 2))


@kernel(inline=True)
def _jump(block: Block, trial: Floats, gene: int, key: np.uint64) -> None:
    """Move one gene: anywhere in its range, or nearby."""
    low, high = block.low[gene], block.high[gene]
    anywhere, scale = low + rng.uniform(key, 0) * (high - low), (_pick(key, 0, 65536) * 2.0**-16) ** 2
    reach = max(0.1 * (scale * scale) ** 2 * (high - low), 1.0 if block.settings.whole[gene] else 0.0)
    nearby = trial[gene] + np.copysign(reach, anywhere - trial[gene])
    trial[gene] = min(max(nearby if _pick(key, 1, 2) else anywhere, low), high)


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
            previous, x, trial = shared[_PREVIOUS:], block.genomes[row], block.trials[cell]
            for j in strips(len(x)):
                previous[j], x[j] = x[j], trial[j]
            block.scores[row, VIOLATION] = block.trial_scores[cell, VIOLATION]
            block.scores[row, VALUE] = block.trial_scores[cell, VALUE]
        shared[_GAIN], shared[_GAIN_CR] = gain, gain * actions[_CR]
        shared[_GAIN_F], shared[_GAIN_F_SQUARED] = gain * actions[_F], gain * actions[_F] ** 2


@kernel
def learn(block: Block, generation: int) -> None:
    """Each mean moves toward the actions that paid off in the neighbourhood, weighted by their gain."""
    genes, payoffs, sums = block.settings, block.scratch.payoffs, block.scratch.sums
    for row in range(len(payoffs)):
        for column in range(_PREVIOUS):
            payoffs[row, column] = block.shared[row, column]
    seen, totals = payoffs.reshape(-1), sums.reshape(-1)
    for j in strips(len(totals)):
        total = seen[j]
        for offset in range(1, 2 * block.halo + 1):
            total += seen[j + offset * _PREVIOUS]
        totals[j] = total
    for cell in range(len(block.trials)):
        gain, f, f_squared, cr = (
            sums[cell, _GAIN],
            sums[cell, _GAIN_F],
            sums[cell, _GAIN_F_SQUARED],
            sums[cell, _GAIN_CR],
        )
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


def _scratch(radius: int, cells: int) -> Scratch:
    return Scratch(
        np.empty((2, cells), np.uint64), *(np.empty((rows, _PREVIOUS)) for rows in (cells + 2 * radius, cells))
    )


def _spread(block: Block, cells: Ints) -> Floats:
    """A move is about F times the distance between neighbours."""
    genes = slice(None, None, -(-len(block.low) // 64))
    distance = np.abs(block.genomes[cells + block.halo, genes] - block.genomes[cells, genes])
    return block.model.continuous[cells, _MEAN_F] * (distance / (block.high - block.low)[genes]).mean(axis=1)


def plan(problem: Problem, options: Options) -> Cells:
    space = problem.space
    count = options.cells or max(min(max(10 * space.genes, 30), 60), len(problem.starts), 2 * (options.radius or 0) + 1)
    unordered = np.flatnonzero(np.isin(space.kinds, UNORDERED))
    levels = space.levels[unordered]
    undecided = np.repeat(1 / levels, levels).astype(np.float32)
    whole = np.isin(space.kinds, (STEPPED, *UNORDERED))
    radius = options.radius or max(1, min(8, count // 3))
    offsets, safe = np.append(0, np.cumsum(levels)), (space.low.max(), space.high.min())
    reward = scheme(_LEARNING_RATE, 0.0)
    dice = np.random.PCG64(problem.seed).random_raw(_DICE + space.genes).astype(np.uint8)
    return Cells(
        topology="ring",
        count=count,
        radius=radius,
        coding=real_coding(space, problem.starts),
        propose=propose,
        accept=accept,
        learn=learn,
        settings=Genes(unordered, offsets, np.flatnonzero(space.levels), whole, safe, reward, dice),
        model=lambda cells: Automata(np.full((cells, 4), 0.5), np.tile(undecided, (cells, 1))),
        scratch=partial(_scratch, radius),
        shared=_PREVIOUS + space.genes,
        evaluations=int(np.clip(5_000 * space.genes, 10_000, 1_000_000)),
        spread=_spread,
    )


METHOD = Method(Options, plan)
