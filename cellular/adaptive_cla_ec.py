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
from cellswarm.block import Block, cell_key, copy_row, explore_where_lost
from cellswarm.coding import real_coding
from cellswarm.compiling import kernel
from cellswarm.method import Cells, Method
from cellswarm.problem import Problem
from cellswarm.reals import Tile, tile_for
from cellswarm.scores import VALUE, VIOLATION, better
from cellswarm.settings import Settings
from cellswarm.space import CHOICE, STEPPED, Space

# What neighbours see beside the genome: the last trial's gain, its F and CR weighted by it, and the previous genome.
_GAIN, _GAIN_F, _GAIN_F_SQUARED, _GAIN_CR, _PREVIOUS = range(5)
_MEAN_F, _MEAN_CR, _F, _CR = range(4)
_LEARNING_RATE = 0.1
_LONG_ROW = 48
_OTHERWISE = 4  # a stream of random numbers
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


class Scratch(NamedTuple):
    tile: Tile
    rates: Array  # CR, for each gene of a tile
    words: Array  # each cell's random bits, in two rows
    payoffs: Floats  # of the cells and their halos, side by side
    sums: Floats  # of the payoffs in each neighbourhood


@kernel
def propose(block: Block, generation: int) -> None:
    tile, key = block.scratch.tile, rng.key(block.seed, 0, generation, rng.PROPOSE)
    _draw_actions(block, rng.bits(key, 0))
    for start in range(0, len(block.trials), tile.cells):
        end = min(start + tile.cells, len(block.trials))
        if len(block.low) < _LONG_ROW:
            _move_tile(block, start, end, key)
        else:
            for cell in range(start, end):
                _move_cell(block, cell, key)
        for cell in range(start, end):
            if len(block.settings.discrete) or _unmoved(block, cell):
                _vary_otherwise(block, cell, cell_key(block, cell, generation, _OTHERWISE))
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
def _donors(block: Block, cell: int) -> tuple[Floats, Floats, Floats, int]:
    """A good neighbour, two others to take the difference of, and the gene that moves whatever CR says."""
    width, rivals, picks = 2 * block.halo + 1, block.scratch.words[0, cell], block.scratch.words[1, cell]
    scores, genomes = block.scores[cell:], block.genomes[cell:]
    one = _winner(scores, _pick(rivals, 0, width), _pick(rivals, 1, width))
    good = _winner(scores, one, _winner(scores, _pick(rivals, 2, width), _pick(rivals, 3, width)))
    first, second = _pick(picks, 0, width), _pick(picks, 1, width - 1)
    second += second >= first
    minus = block.shared[cell + second, _PREVIOUS:] if picks >> np.uint64(32) & np.uint64(1) else genomes[second]
    return genomes[good], genomes[first], minus, (int(picks >> np.uint64(33)) * len(block.low)) >> 31


@kernel(inline=True)
def _winner(scores: Floats, one: int, other: int) -> int:
    return one + (other - one) * better(scores, other, scores, one)


@kernel(inline=True)
def _step(f: float, x: float, good: float, plus: float, minus: float) -> float:
    return f * ((good - x) + (plus - minus))


@kernel(inline=True)
def _crossed(x: float, step: float, cr: np.float32, low: float, high: float, key: np.uint64, draw: int) -> float:
    """Mostly a step stops halfway to a bound that it would cross; at times on it, where optima often lie."""
    crossing, landing = rng.uniform16_pair(key, draw)
    keep, value = 0.5 if landing > np.float32(0.06) else 0.0, x + step
    value = low + keep * (x - low) if value < low else value
    value = high + keep * (x - high) if value > high else value
    return value if crossing < cr else x


@kernel(inline=True)
def _move_cell(block: Block, cell: int, key: np.uint64) -> None:
    (good, plus, minus, forced), actions = _donors(block, cell), block.model.continuous[cell]
    x, trial, low, high = block.genomes[block.halo + cell], block.trials[cell], block.low, block.high
    f, cr, key = actions[_F], np.float32(actions[_CR]), rng.skipped32(key, (block.first + cell) * len(x))
    for j in range(len(x)):
        trial[j] = _crossed(x[j], _step(f, x[j], good[j], plus[j], minus[j]), cr, low[j], high[j], key, j)
    j = forced
    trial[j] = _crossed(x[j], _step(f, x[j], good[j], plus[j], minus[j]), np.float32(1), low[j], high[j], key, j)


@kernel(inline=True)
def _move_tile(block: Block, start: int, end: int, key: np.uint64) -> None:
    """The same for rows too short to vectorise: the steps cell by cell, and the rest in one long loop."""
    for cell in range(start, end):
        (good, plus, minus, forced), actions = _donors(block, cell), block.model.continuous[cell]
        x, step, rates = block.genomes[block.halo + cell], block.trials[cell], block.scratch.rates[cell - start]
        f, cr = actions[_F], np.float32(actions[_CR])
        for j in range(len(x)):
            step[j], rates[j] = _step(f, x[j], good[j], plus[j], minus[j]), cr
        rates[forced] = 1.0
    tile, rates = block.scratch.tile, block.scratch.rates.reshape(-1)
    x, trial = block.genomes[block.halo + start : block.halo + end].reshape(-1), block.trials[start:end].reshape(-1)
    key = rng.skipped32(key, (block.first + start) * len(block.low))
    for j in range(len(x)):
        trial[j] = _crossed(x[j], trial[j], rates[j], tile.low[j], tile.high[j], key, j)


@kernel(inline=True)
def _unmoved(block: Block, cell: int) -> bool:
    x, trial = block.genomes[block.halo + cell], block.trials[cell]
    for start in range(0, len(x), 16):
        moved = False
        for j in range(start, min(start + 16, len(x))):
            moved |= x[np.uint64(j)] != trial[np.uint64(j)]
        if moved:
            return False
    return True


@kernel(inline=True)
def _pick(word: np.uint64, part: int, count: int) -> int:
    """A number below `count`, from one of a word's four parts."""
    return (int((word >> np.uint64(16 * part)) & np.uint64(0xFFFF)) * count) >> 16


@kernel(inline=True)
def _vary_otherwise(block: Block, cell: int, key: np.uint64) -> None:
    """Draw the unordered genes. Change a gene blindly where differences cannot: once the neighbours agree on it."""
    genes, x, trial = block.settings, block.genomes[block.halo + cell], block.trials[cell]
    for index, gene in enumerate(genes.unordered):
        probabilities = block.model.finite[cell, genes.offsets[index] : genes.offsets[index + 1]]
        drawn = rng.uniform(key, 2 * index + 3) < block.model.continuous[cell, _CR]
        trial[gene] = choose(probabilities, rng.uniform(key, 2 * index + 4)) if drawn else x[gene]
    if _unmoved(block, cell):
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
            previous, x, trial = shared[_PREVIOUS:], block.genomes[row], block.trials[cell]
            for j in range(len(x)):
                previous[j], x[j] = x[j], trial[j]
            copy_row(block.trial_scores, cell, block.scores, row)
        shared[_GAIN], shared[_GAIN_CR] = gain, gain * actions[_CR]
        shared[_GAIN_F], shared[_GAIN_F_SQUARED] = gain * actions[_F], gain * actions[_F] ** 2


@kernel
def learn(block: Block, generation: int) -> None:
    """Each mean moves toward the actions that paid off in the neighbourhood, weighted by their gain."""
    genes, payoffs, sums = block.settings, block.scratch.payoffs, block.scratch.sums
    for row in range(len(payoffs)):
        for column in range(_PREVIOUS):
            payoffs[row, column] = block.shared[row, column]
    total = sums.reshape(-1)
    for offset in range(2 * block.halo + 1):
        seen = payoffs[offset:].reshape(-1)
        for index in range(len(total)):
            total[index] = (total[index] if offset else 0.0) + seen[index]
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


def _scratch(space: Space, radius: int, cells: int) -> Scratch:
    tile, payoffs = tile_for(space, cells), np.empty((cells + 2 * radius, _PREVIOUS))
    rates = np.empty((tile.cells, space.genes), np.float32)
    return Scratch(tile, rates, np.empty((2, cells), np.uint64), payoffs, np.empty((cells, _PREVIOUS)))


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
    radius = options.radius or max(1, min(8, count // 3))
    reward = scheme(_LEARNING_RATE, 0.0)
    return Cells(
        topology="ring",
        count=count,
        radius=radius,
        coding=real_coding(space, problem.starts),
        propose=propose,
        accept=accept,
        learn=learn,
        settings=Genes(unordered, np.append(0, np.cumsum(levels)), np.flatnonzero(space.levels), whole, reward),
        model=lambda cells: Automata(np.full((cells, 4), 0.5), np.tile(undecided, (cells, 1))),
        scratch=partial(_scratch, space, radius),
        shared=_PREVIOUS + space.genes,
        evaluations=int(np.clip(5_000 * space.genes, 10_000, 1_000_000)),
        spread=_spread,
    )


METHOD = Method(Options, plan)
