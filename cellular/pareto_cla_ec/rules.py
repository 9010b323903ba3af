"""The rules by which a cell pulls, proposes, accepts and learns.

A cell judges every row of scores under its own weights, by Chebyshev's distance from the ideal point. It pulls the
best of its neighbours' genomes and last trials, and moves from there in a way that its automaton chooses.
"""

from typing import NamedTuple

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array, Floats
from cellswarm.automata import Scheme, choose, reinforce, scheme
from cellswarm.block import Block, cell_key, explore_where_lost
from cellswarm.compiling import kernel
from cellswarm.lanes import REGISTER_OF_DOUBLES, STRIP, positions, strips, where, whole
from cellswarm.scores import VALUE, VIOLATION, precedes
from cellswarm.space import Space

# The actions of a cell's automaton.
_DIFFERENCE, _SPARSE_DIFFERENCE, _CROSSOVER, _MUTATION = range(4)
_ACTIONS = 4
_EXPLORATION = 0.2  # the chance of an action that the automaton does not choose
_PULLS = 2  # of genomes, and as many of trials
_SUM_WEIGHT = 1e-3  # of all objectives beside the worst, so that no cell rests on a dominated point
_FAR = 100.0  # in extents. Worse counts no more, so the cells at the ends can reopen a front that has shrunk to a point
_RANDOM_BYTES = 8192


class Constants(NamedTuple):
    weights: Floats  # by the cell's place in the whole ring
    lifetime: float  # the generations for which a worst value is remembered: enough to go round the ring
    discrete: Array  # per gene
    reward: Scheme
    random_bytes: Array  # a stretch of them decides a crossover


class Model(NamedTuple):
    probabilities: Array
    action: Array
    parent: Floats  # the genome that the trial came from
    parent_score: Floats
    scale: Floats  # the cell's estimates: the best value of each objective, the worst, and the age of the worst


def shared_columns(objectives: int, genes: int) -> int:
    """A cell shares its scale, the score of its last trial, and that trial."""
    return 3 * objectives + 1 + objectives + genes


@kernel(inline=True)
def _objectives(block: Block) -> int:
    return block.scores.shape[1] - 1


@kernel(inline=True)
def _distance(block: Block, cell: int, score: Floats) -> float:
    count, scale, weights = _objectives(block), block.model.scale[cell], block.settings.weights[block.first + cell]
    worst, total = -np.inf, 0.0
    for objective in range(count):
        share = min((score[VALUE + objective] - scale[objective]) * block.scratch[0][cell, objective], _FAR)
        worst, total = max(worst, weights[objective] * share), total + share
    return worst + _SUM_WEIGHT * total if score[VALUE] < np.inf else np.inf


@kernel(inline=True)
def _update_units(block: Block, cell: int) -> None:
    """The scratch holds one over each objective's extent."""
    count, scale = _objectives(block), block.model.scale[cell]
    for objective in range(count):
        extent = scale[count + objective] - scale[objective]
        block.scratch[0][cell, objective] = 1 / extent if extent > 1e-300 else 1 / (abs(scale[objective]) + 1e-30)


@kernel
def propose(block: Block, generation: int) -> None:
    for cell in range(len(block.trials)):
        key = cell_key(block, cell, generation, rng.PROPOSE)
        _update_units(block, cell)
        _pull(block, cell, rng.bits(key, 0))
        _move(block, cell, key)
    explore_where_lost(block, generation)


@kernel(inline=True)
def _pull(block: Block, cell: int, word: np.uint64) -> None:
    """Choose the parent. The neighbourhood is the rows from `cell` on."""
    count, width = _objectives(block), 2 * block.halo + 1
    genome, score = block.genomes[block.halo + cell], block.scores[block.halo + cell]
    least = _distance(block, cell, score)
    for part in range(2 * _PULLS):
        row = cell + rng.pick(word, part, width)
        other = block.scores[row] if part < _PULLS else block.shared[row, 3 * count :]
        distance = _distance(block, cell, other)
        if precedes(other[VIOLATION], distance, score[VIOLATION], least):
            genome = block.genomes[row] if part < _PULLS else block.shared[row, 4 * count + 1 :]
            score, least = other, distance
    parent = block.model.parent[cell]
    for j in strips(len(parent), REGISTER_OF_DOUBLES):
        parent[j] = genome[j]
    for column in range(1 + count):
        block.model.parent_score[cell, column] = score[column]


@kernel(inline=True)
def _move(block: Block, cell: int, key: np.uint64) -> None:
    x, trial, width = block.model.parent[cell], block.trials[cell], 2 * block.halo + 1
    picks, luck = rng.bits(key, 1), rng.uniform(key, 2)
    if luck < _EXPLORATION:
        action = int(luck * (_ACTIONS / _EXPLORATION))
    else:
        action = choose(block.model.probabilities[cell], (luck - _EXPLORATION) / (1 - _EXPLORATION))
    block.model.action[cell] = action
    first, second = rng.pick(picks, 0, width), rng.pick(picks, 1, width - 1)
    plus = block.genomes[cell + first]
    minus = x if action == _CROSSOVER else block.genomes[cell + second + int(second >= first)]
    factor = 1.0 if action == _CROSSOVER else 0.2 + rng.pick(picks, 3, 1024) * (0.8 / 1024)
    rate = np.uint8((255, 40, 100, 0)[action])
    chances, gene = block.settings.random_bytes[rng.pick(picks, 2, _RANDOM_BYTES) :], rng.below(key, 3, len(x))
    forced = -1 if action == _MUTATION else gene
    for j in strips(len(x), REGISTER_OF_DOUBLES):
        own, low, high = x[j], block.low[j], block.high[j]
        crossed = (chances[whole(j)] < rate) | (positions(j) == forced)
        value = where(crossed, own + factor * (plus[j] - minus[j]), own)
        trial[j] = where(value < low, low, where(value > high, high, value))
    if trial[gene] == x[gene]:
        _mutate(block, trial, gene, rng.bits(key, 4))


@kernel(inline=True)
def _mutate(block: Block, trial: Floats, gene: int, word: np.uint64) -> None:
    """Move one gene: a discrete one anywhere, and a real one by a distance of any order of size."""
    low, high = block.low[gene], block.high[gene]
    place, size = (rng.pick(word, 0, 65536) + 0.5) * 2.0**-16, rng.pick(word, 1, 65536) * 2.0**-16
    if block.settings.discrete[gene] or rng.pick(word, 2, 8) == 0:
        trial[gene] = low + place * (high - low)
    else:
        trial[gene] = min(max(trial[gene] + (place - 0.5) * size * size * (high - low), low), high)


@kernel
def accept(block: Block, generation: int) -> None:
    """The cell takes its trial unless the parent is better, and rewards the action if the trial is."""
    count, model = _objectives(block), block.model
    for cell in range(len(block.trials)):
        row, tried, old = block.halo + cell, block.trial_scores[cell], model.parent_score[cell]
        _update_units(block, cell)
        distance, old_distance = _distance(block, cell, tried), _distance(block, cell, old)
        genome, score = block.trials[cell], tried
        if precedes(old[VIOLATION], old_distance, tried[VIOLATION], distance):
            genome, score = model.parent[cell], old
        elif generation and precedes(tried[VIOLATION], distance, old[VIOLATION], old_distance):
            reinforce(model.probabilities[cell], model.action[cell], True, block.settings.reward)
        own, shown, trial = block.genomes[row], block.shared[row, 4 * count + 1 :], block.trials[cell]
        for j in strips(len(own), REGISTER_OF_DOUBLES):
            own[j], shown[j] = genome[j], trial[j]
        for column in range(1 + count):
            block.scores[row, column], block.shared[row, 3 * count + column] = score[column], tried[column]
        _share_scale(block, cell)


@kernel(inline=True)
def _share_scale(block: Block, cell: int) -> None:
    """The cell's own feasible values join its scale. A worst value that has grown old gives way."""
    count, row = _objectives(block), block.halo + cell
    scale, shared, score, tried = (
        block.model.scale[cell],
        block.shared[row],
        block.scores[row],
        block.trial_scores[cell],
    )
    for objective in range(count):
        best, worst, age = scale[objective], scale[count + objective], scale[2 * count + objective] + 1
        if age > block.settings.lifetime:
            worst = -np.inf
        if tried[VIOLATION] == 0:
            best = min(best, tried[VALUE + objective])
        if score[VIOLATION] == 0 and score[VALUE + objective] >= worst:
            worst, age = score[VALUE + objective], 0.0
        shared[objective], shared[count + objective], shared[2 * count + objective] = best, worst, age


@kernel
def learn(block: Block, generation: int) -> None:
    """Each cell merges its scale with those of its nearest and its furthest neighbours."""
    count, halo = _objectives(block), block.halo
    for cell in range(len(block.trials)):
        scale = block.model.scale[cell]
        for objective in range(count):
            best, worst, age = np.inf, -np.inf, 0.0
            for offset in (0, halo - 1, halo, halo + 1, 2 * halo):
                other = block.shared[cell + offset]
                best = min(best, other[objective])
                if precedes(-other[count + objective], other[2 * count + objective], -worst, age):
                    worst, age = other[count + objective], other[2 * count + objective]
            scale[objective], scale[count + objective], scale[2 * count + objective] = best, worst, age


def constants_for(space: Space, weights: Floats, radius: int, seed: int) -> Constants:
    return Constants(
        weights=weights,
        lifetime=float(len(weights) // (2 * radius) + radius + 1),
        discrete=space.levels > 0,
        reward=scheme(0.1, 0.0),
        random_bytes=np.random.PCG64(seed).random_raw(_RANDOM_BYTES + space.genes + STRIP).astype(np.uint8),
    )


def first_model(objectives: int, genes: int, cells: int) -> Model:
    return Model(
        probabilities=np.full((cells, _ACTIONS), 1 / _ACTIONS, np.float32),
        action=np.zeros(cells, np.int64),
        parent=np.zeros((cells, genes)),
        parent_score=np.full((cells, 1 + objectives), np.inf),
        scale=np.tile(np.repeat([np.inf, -np.inf, 0.0], objectives), (cells, 1)),
    )


def working_arrays(objectives: int, cells: int) -> tuple[Floats]:
    return (np.empty((cells, objectives)),)
