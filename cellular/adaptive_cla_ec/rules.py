"""The rules by which a cell proposes, accepts and learns.

A cell proposes x + F (a good neighbour - x) + F (a neighbour - another's present or previous genome), gene by gene
with probability CR. F and CR are the actions of its two continuous automata. A gene without order, a choice or a
bit, is the action of a finite automaton instead.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array, Floats, Ints
from cellswarm.automata import Scheme, choose, reinforce, scheme
from cellswarm.block import Block, cell_key, explore_where_lost, take_trial_score
from cellswarm.compiling import kernel
from cellswarm.lanes import REGISTER_OF_DOUBLES, STRIP, either, live, mask_of, repeated, strips, where, whole
from cellswarm.scores import VALUE, VIOLATION, better
from cellswarm.space import STEPPED, UNORDERED, Space

# The columns of `block.shared`: the last trial's gain, its F and CR weighted by that gain, and the previous genome.
_GAIN, _GAIN_F, _GAIN_F_SQUARED, _GAIN_CR, PREVIOUS = range(5)
_MEAN_F, _MEAN_CR, _F, _CR = range(4)
ACTIONS = slice(_F, _CR + 1)
_GOOD, _PLUS, _MINUS = range(3)
_LEARNING_RATE = 0.1
_CROSSOVERS = 8192  # the positions at which a crossover can begin to read the random bytes
_BYTE_OFFSET = 128  # those bytes are signed, since AVX2 compares no others
# Bits of a random word: one that is set half of the time, and four that are all clear once in 16 times.
_USES_PREVIOUS, _STOPS_HALFWAY = np.uint64(0b1), np.uint64(0b11110)
_MUTATION = 0.15  # the chance, per trial, of a blind change to one discrete gene


class Automata(NamedTuple):
    continuous: Floats  # the means of F and CR, and the actions last drawn
    finite: Array  # the probabilities of each unordered gene's values, end to end


class Constants(NamedTuple):
    unordered: Ints
    offsets: Ints  # where each unordered gene's probabilities begin, and where the last end
    discrete: Ints
    whole: Array  # per gene, whether its values are 1 apart
    safe: tuple[float, float]  # a range within every gene's bounds, so that a value inside it needs no check
    reward: Scheme
    random_bytes: Array  # a stretch of them decides a crossover, which is quicker than a draw for each gene


class Scratch(NamedTuple):
    words: Array  # each cell's random bits, in two rows
    rows: Array  # the three neighbours that each cell moves by
    payoffs: Floats  # of the cells and their halos, side by side
    sums: Floats  # of the payoffs in each neighbourhood


@kernel
def propose(block: Block, generation: int) -> None:
    key = rng.key(block.seed, 0, generation, rng.PROPOSE)
    _draw_actions(block, rng.bits(key, 0))
    _choose_neighbours(block)
    for cell in range(len(block.trials)):
        moved = _move_by_differences(block, cell)
        if len(block.settings.discrete) or not moved:
            _draw_and_mutate(block, cell, moved, rng.bits(key, 1 + block.first + cell))
    explore_where_lost(block, generation)


@kernel(inline=True)
def _draw_actions(block: Block, key: np.uint64) -> None:
    """F is heavy-tailed about its mean, and CR is nearly normal."""
    words = block.scratch.words
    for cell in range(len(block.trials)):
        automata, draw = block.model.continuous[cell], 3 * (block.first + cell)
        word, words[0, cell], words[1, cell] = rng.bits(key, draw), rng.bits(key, draw + 1), rng.bits(key, draw + 2)
        u = (rng.pick(word, 3, 65536) - 32767.5) * 2.0**-15  # uniform on (-1, 1)
        f = automata[_MEAN_F] + 0.1 * u * (0.9 + 0.3 / (1.01 - abs(u)))
        # The sum of three uniform numbers, centred and scaled to a variance of 1.
        bell = (rng.pick(word, 0, 1024) + rng.pick(word, 1, 1024) + rng.pick(word, 2, 1024) - 1534.5) * 2.0**-9
        automata[_F] = min(f, 1.0) if f > 0.0 else automata[_MEAN_F]
        automata[_CR] = min(max(automata[_MEAN_CR] + 0.1 * bell, 0.0), 1.0)


@kernel(inline=True)
def _choose_neighbours(block: Block) -> None:
    """The best of four, and any two. A cell's neighbourhood is the rows from `cell` on."""
    width, scores = 2 * block.halo + 1, block.scores
    for cell in range(len(block.trials)):
        rivals, picks, rows = block.scratch.words[0, cell], block.scratch.words[1, cell], block.scratch.rows[cell]
        one = _winner(scores, cell + rng.pick(rivals, 0, width), cell + rng.pick(rivals, 1, width))
        other = _winner(scores, cell + rng.pick(rivals, 2, width), cell + rng.pick(rivals, 3, width))
        first, second = rng.pick(picks, 0, width), rng.pick(picks, 1, width - 1)
        second += int(second >= first)  # any neighbour but the first
        rows[_GOOD], rows[_PLUS], rows[_MINUS] = _winner(scores, one, other), cell + first, cell + second


@kernel(inline=True)
def _move_by_differences(block: Block, cell: int) -> bool:
    """Return whether the trial differs from the cell's genome."""
    rivals, picks, rows = block.scratch.words[0, cell], block.scratch.words[1, cell], block.scratch.rows[cell]
    x, good, plus = block.genomes[block.halo + cell], block.genomes[rows[_GOOD]], block.genomes[rows[_PLUS]]
    present, previous = block.genomes[rows[_MINUS]], block.shared[rows[_MINUS], PREVIOUS:]
    minus, trial = previous if picks & _USES_PREVIOUS else present, block.trials[cell]
    f, cr = block.model.continuous[cell, _F], int(255 * block.model.continuous[cell, _CR]) - _BYTE_OFFSET
    chances = block.settings.random_bytes[rng.pick(picks, 2, _CROSSOVERS) :]

    forced = _pick_of_many(rivals ^ picks, len(x))  # one gene moves whatever CR says
    forced_value = _moved(x, good, plus, minus, f, forced)
    least = most = repeated(forced_value, REGISTER_OF_DOUBLES)
    for j in strips(len(x), REGISTER_OF_DOUBLES):
        f_where_crossed = where(chances[whole(j)] < cr, repeated(f, REGISTER_OF_DOUBLES), 0)
        trial[j] = value = _moved(x, good, plus, minus, f_where_crossed, j)
        value = where(live(j), value, least)
        least, most = min(value, least), max(value, most)
    trial[forced] = forced_value

    if mask_of((least < block.settings.safe[0]) | (most > block.settings.safe[1])):
        # A step that would cross a bound mostly stops halfway to it. At times it stops on it, where optima often lie.
        _stop_within_bounds(block, x, trial, 0.5 if picks & _STOPS_HALFWAY else 0.0)
    return trial[forced] != x[forced] or _differ(trial, x)


@kernel(inline=True)
def _moved(x: Floats, good: Floats, plus: Floats, minus: Floats, f: Any, j: Any) -> Any:
    return x[j] + f * ((good[j] - x[j]) + (plus[j] - minus[j]))


@kernel(inline=True)
def _stop_within_bounds(block: Block, x: Floats, trial: Floats, keep: float) -> None:
    """A gene that has crossed a bound goes back inside, and keeps that share of its former distance from the bound."""
    for j in strips(len(x), REGISTER_OF_DOUBLES):
        own, value, low, high = x[j], trial[j], block.low[j], block.high[j]
        inside = min(max(value, low), high)
        trial[j] = where(inside == value, value, inside + keep * (own - inside))


@kernel(inline=True)
def _differ(genome: Floats, other: Floats) -> bool:
    differences = 0
    for j in strips(len(genome), REGISTER_OF_DOUBLES):
        differences |= mask_of(genome[j] != other[j])
    return differences != 0


@kernel(inline=True)
def _winner(scores: Floats, one: int, other: int) -> int:
    return either(better(scores, np.uint64(other), scores, np.uint64(one)), other, one)


@kernel(inline=True)
def _pick_of_many(word: np.uint64, count: int) -> np.uint64:
    """A number below `count`, from a word's highest 31 bits."""
    return ((word >> np.uint64(64 - 31)) * np.uint64(count)) >> np.uint64(31)


@kernel(inline=True)
def _draw_and_mutate(block: Block, cell: int, moved: bool, key: np.uint64) -> None:
    """Draw the unordered genes. At times mutate a gene, since no difference can move one on which all agree."""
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
    _mutate(block, trial, gene, rng.bits(key, 2))


@kernel(inline=True)
def _mutate(block: Block, trial: Floats, gene: int, key: np.uint64) -> None:
    """Move one gene: anywhere in its range, or nearby."""
    low, high = block.low[gene], block.high[gene]
    anywhere, scale = low + rng.uniform(key, 0) * (high - low), (rng.pick(key, 0, 65536) * 2.0**-16) ** 2
    reach = max(0.1 * (scale * scale) ** 2 * (high - low), 1.0 if block.settings.whole[gene] else 0.0)
    nearby = trial[gene] + np.copysign(reach, anywhere - trial[gene])
    trial[gene] = min(max(nearby if rng.pick(key, 1, 2) else anywhere, low), high)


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
            previous, x, trial = shared[PREVIOUS:], block.genomes[row], block.trials[cell]
            for j in strips(len(x), REGISTER_OF_DOUBLES):
                previous[j], x[j] = x[j], trial[j]
            take_trial_score(block, cell)
        shared[_GAIN], shared[_GAIN_CR] = gain, gain * actions[_CR]
        shared[_GAIN_F], shared[_GAIN_F_SQUARED] = gain * actions[_F], gain * actions[_F] ** 2


@kernel
def learn(block: Block, generation: int) -> None:
    """Each mean moves toward the actions that paid off in the neighbourhood, weighted by their gain."""
    genes, payoffs, sums = block.settings, block.scratch.payoffs, block.scratch.sums
    for row in range(len(payoffs)):
        for column in range(PREVIOUS):
            payoffs[row, column] = block.shared[row, column]
    seen, totals = payoffs.reshape(-1), sums.reshape(-1)
    for j in strips(len(totals)):
        total = seen[j]
        for offset in range(1, 2 * block.halo + 1):
            total += seen[j + offset * PREVIOUS]
        totals[j] = total
    for cell in range(len(block.trials)):
        gain, cr = sums[cell, _GAIN], sums[cell, _GAIN_CR]
        f, f_squared = sums[cell, _GAIN_F], sums[cell, _GAIN_F_SQUARED]
        if f > 0.0:
            means = block.model.continuous[cell]
            means[_MEAN_F] += _LEARNING_RATE * (f_squared / f - means[_MEAN_F])  # Lehmer's mean favours long moves
            means[_MEAN_CR] += _LEARNING_RATE * (cr / gain - means[_MEAN_CR])
        if len(genes.unordered):
            picks = rng.bits(cell_key(block, cell, generation, rng.LEARN), 0)
            one, other = cell + rng.pick(picks, 0, 2 * block.halo + 1), cell + rng.pick(picks, 1, 2 * block.halo + 1)
            winner = block.genomes[one if better(block.scores, one, block.scores, other) else other]
            for index, gene in enumerate(genes.unordered):
                probabilities = block.model.finite[cell, genes.offsets[index] : genes.offsets[index + 1]]
                reinforce(probabilities, min(int(winner[gene] + 0.5), len(probabilities) - 1), True, genes.reward)


def constants_for(space: Space, seed: int) -> Constants:
    unordered = np.flatnonzero(np.isin(space.kinds, UNORDERED))
    words = np.random.PCG64(seed).random_raw(_CROSSOVERS + space.genes + STRIP)  # with room for a whole last strip
    return Constants(
        unordered=unordered,
        offsets=np.append(0, np.cumsum(space.levels[unordered])),
        discrete=np.flatnonzero(space.levels),
        whole=np.isin(space.kinds, (STEPPED, *UNORDERED)),
        safe=(space.low.max(), space.high.min()),
        reward=scheme(_LEARNING_RATE, 0.0),
        random_bytes=(words - _BYTE_OFFSET).astype(np.int8),
    )


def first_automata(space: Space, cells: int) -> Automata:
    levels = space.levels[np.isin(space.kinds, UNORDERED)]
    undecided = np.repeat(1 / levels, levels).astype(np.float32)
    return Automata(np.full((cells, 4), 0.5), np.tile(undecided, (cells, 1)))


def working_arrays(radius: int, cells: int) -> Scratch:
    payoffs, sums = np.empty((cells + 2 * radius, PREVIOUS)), np.empty((cells, PREVIOUS))
    return Scratch(np.empty((2, cells), np.uint64), np.empty((cells, 3), np.uint64), payoffs, sums)


def spread(block: Block, cells: Ints) -> Floats:
    """A move is about F times the distance between neighbours."""
    genes = slice(None, None, math.ceil(len(block.low) / 64))  # at most 64 of them
    distance = np.abs(block.genomes[cells + block.halo, genes] - block.genomes[cells, genes])
    return block.model.continuous[cells, _MEAN_F] * (distance / (block.high - block.low)[genes]).mean(axis=1)
