"""What each action does to a cell's trial."""

import numpy as np

from cellswarm import rng
from cellswarm.block import Block
from cellswarm.compiling import kernel
from cellular.ordering_cla_ec import moves
from cellular.ordering_cla_ec.walker import (
    ACTION,
    ALLOWANCE,
    END,
    FIRST_ITEM,
    FLIPPED,
    IS_LEAP,
    LAST_ITEM,
    MIDDLE,
    NO_ACTION,
    START,
    SWEEPS,
    WHERE,
)
from cellular.ordering_cla_ec.weights import move_in, predicted

_MOST_SCREENED = 200  # moves, for one trial
_SHORT_ORDERING = 20  # in longer ones an insertion has so many features that fewer are screened
_USES_BEFORE_SCREENING = 10
_OPTIMISM, _SCATTER = 0.6, 0.4  # in deviations of a prediction
_LEAPS, _PAIRS = 0.15, 0.25  # shares of the changes outside the orderings


@kernel
def make_move(block: Block, cell: int, kind: int, key: np.uint64, attempt: int) -> None:
    """Draw moves, each with its allowance, until the weights give one a chance of being accepted.

    An annealer would pay for the others only to reject them. Later attempts at one trial screen fewer.
    """
    walkers, orderings, lesson = block.model, block.settings.orderings, block.model.lesson[cell]
    where, item = 0, rng.below(key, 1, block.settings.items)
    while item >= orderings[where, 1] - orderings[where, 0]:
        where, item = where + 1, item - (orderings[where, 1] - orderings[where, 0])
    order = block.trials[cell, orderings[where, 0] : orderings[where, 1]]
    size, most = len(order), _MOST_SCREENED if walkers.uses[cell, kind] > _USES_BEFORE_SCREENING else 1
    if kind == moves.INSERT:
        most = most * _SHORT_ORDERING // max(size, _SHORT_ORDERING)
    best, least_excess = moves.drawn(kind, size, key, 2), np.inf
    for candidate in range(max(1, most // 2 ** (attempt // 2))):
        draw = 2 + 5 * candidate
        move, allowance = moves.drawn(kind, size, key, draw), walkers.temperature[cell] * rng.exponential(key, draw + 3)
        change, variance = predicted(block, cell, where, moves.features(kind, move, order, block.scratch.features))
        luck = (_OPTIMISM - _SCATTER * rng.logistic(key, draw + 4)) * np.sqrt(walkers.errors[cell, kind] * variance)
        lesson[SWEEPS] += 1 / size**2
        if change - luck - allowance < least_excess:
            best, least_excess, lesson[ALLOWANCE] = move, change - luck - allowance, allowance
        if least_excess <= 0:
            break
    moves.apply(kind, best, order)
    lesson[WHERE] = where
    lesson[START], lesson[MIDDLE], lesson[END], lesson[FLIPPED] = best


@kernel
def recombine(block: Block, cell: int, wanted: bool) -> bool:
    """Forget the waiting moves. If `wanted`, first make each that still finds the same items at its ends."""
    made, waiting = False, block.model.waiting[cell]
    for entry in range(len(waiting)):
        move = waiting[entry]
        if wanted and move[ACTION] != NO_ACTION:
            order = block.trials[cell, block.settings.orderings[int(move[WHERE]), 0] :]
            if order[int(move[START])] == move[FIRST_ITEM] and order[int(move[END]) - 1] == move[LAST_ITEM]:
                moves.apply(int(move[ACTION]), move_in(move), order)
                made = True
        move[ACTION] = NO_ACTION
    return made


@kernel
def change_others(block: Block, cell: int, key: np.uint64) -> None:
    """A gene takes a step of its usual length, or now and then of any length. Sometimes a second gene does too."""
    constants, trial, lesson = block.settings, block.trials[cell], block.model.lesson[cell]
    for draw in range(3, 11 if rng.uniform(key, 1) < _PAIRS else 7, 4):
        gene = constants.others[rng.below(key, draw, len(constants.others))]
        width, levels = block.high[gene] - block.low[gene], constants.levels[gene]
        is_leap = rng.uniform(key, draw + 1) < _LEAPS
        if constants.unordered[gene]:
            trial[gene] = (np.rint(trial[gene]) + 1 + rng.below(key, draw + 2, levels - 1)) % levels
        else:
            share = np.exp(-3 * rng.uniform(key, draw + 3) if is_leap else block.model.steps[cell, gene])
            step, one_level = share * width * rng.normal(key, draw + 2), width / levels if levels else 0.0
            trial[gene] = _within(block, gene, trial[gene] + np.copysign(max(abs(step), one_level), step))
        lesson[WHERE], lesson[IS_LEAP] = gene, is_leap
        lesson[ALLOWANCE] = block.model.temperature[cell] * rng.exponential(key, 2) if levels else 0.0


@kernel
def draw_anywhere(block: Block, cell: int, key: np.uint64) -> None:
    trial, orderings = block.trials[cell], block.settings.orderings
    for gene in block.settings.others:
        width = block.high[gene] - block.low[gene]
        trial[gene] = _within(block, gene, block.low[gene] + rng.uniform(key, gene) * width)
    for ordering in range(len(orderings)):
        first = orderings[ordering, 0]
        for item in range(orderings[ordering, 1] - first):  # the shuffle of Fisher and Yates, from the inside out
            place = first + rng.below(key, first + item, item + 1)
            trial[first + item] = trial[place]
            trial[place] = item


@kernel(inline=True)
def _within(block: Block, gene: int, value: float) -> float:
    if block.settings.whole[gene]:
        return min(max(np.rint(value), 0), block.settings.levels[gene] - 1) + 0.0  # never -0.0
    return min(max(value, block.low[gene]), block.high[gene])
