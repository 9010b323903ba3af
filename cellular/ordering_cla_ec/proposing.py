"""From a parent to a new trial: the automaton picks actions, and the walk passes through known genomes for free."""

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Floats
from cellswarm.automata import choose
from cellswarm.block import Block
from cellswarm.compiling import kernel
from cellswarm.native.memory import copy_row
from cellswarm.scores import VALUE, VIOLATION, precedes
from cellular.ordering_cla_ec import actions
from cellular.ordering_cla_ec.moves import KINDS
from cellular.ordering_cla_ec.walker import (
    ACTION,
    ACTIONS,
    ALLOWANCE,
    CLAIM,
    CLIMBS,
    DIGEST,
    NO_ACTION,
    OTHERS,
    PARENT,
    RECOMBINE,
    SWEEPS,
)

_SINGLE_ATTEMPTS, _ATTEMPTS = 24, 40  # to find a new genome; after the single ones, each is made on top of the last
_TRIES = 30  # of each action, before its gains count
_LEAST_MERIT, _LEAST_MERIT_OF_OTHERS = 0.01, 0.1  # beside 1 for the best action


@kernel
def propose_from(block: Block, cell: int, row: int, key: np.uint64, recombines: bool) -> None:
    """Make the cell's trial from that row of the genomes, and begin its lesson."""
    trial, lesson, parent_score = block.trials[cell], block.model.lesson[cell], block.model.parent_score[cell]
    copy_row(block.genomes, row, block.trials, cell)
    copy_row(block.scores, row, block.model.parent_score, cell)
    copy_genes(trial, lesson[PARENT:])
    lesson[CLAIM], lesson[SWEEPS], lesson[CLIMBS] = parent_score[VALUE], 0, 0
    _weigh_actions(block, cell)
    for attempt in range(_ATTEMPTS if parent_score[VALUE] < np.inf else 0):
        own_key, lesson[ALLOWANCE] = rng.bits(key, attempt), 0
        action = choose(block.scratch.probabilities, rng.uniform(own_key, 0))
        if attempt == 0 and actions.recombine(block, cell, recombines):
            action = RECOMBINE
        elif action < KINDS:
            actions.make_move(block, cell, action, own_key, attempt)
        elif len(block.settings.others):  # rounding may pick the last action although its probability is 0
            actions.change_others(block, cell, own_key)
        lesson[ACTION], lesson[DIGEST] = action if attempt <= _SINGLE_ATTEMPTS else NO_ACTION, digest_of(trial)
        seen = block.model.seen[cell, place_in_memory(block, lesson[DIGEST])]
        if seen[0] != lesson[DIGEST]:
            return
        if attempt < _SINGLE_ATTEMPTS:
            _step_for_free(trial, seen[1:], lesson, parent_score)
    actions.draw_anywhere(block, cell, key)
    lesson[ACTION], lesson[ALLOWANCE], lesson[DIGEST] = NO_ACTION, 0, digest_of(trial)


@kernel(inline=True)
def _step_for_free(trial: Floats, score: Floats, lesson: Floats, parent_score: Floats) -> None:
    """A trial whose score is remembered becomes the parent if it is accepted. Otherwise it is taken back."""
    allowed = score[VALUE] - lesson[ALLOWANCE]
    if precedes(parent_score[VIOLATION], parent_score[VALUE], score[VIOLATION], allowed):
        copy_genes(lesson[PARENT:], trial)
        return
    lesson[CLIMBS] += score[VALUE] > parent_score[VALUE]
    lesson[CLAIM] = claim_after_step(lesson[CLAIM], score[VALUE])
    copy_genes(score, parent_score)
    copy_genes(trial, lesson[PARENT:])


@kernel(inline=True)
def claim_after_step(claim: float, value: float) -> float:
    """A cell that has moved beats those that stayed, even if it went uphill."""
    return min(value, np.nextafter(claim, -np.inf))


@kernel(inline=True)
def copy_genes(source: Floats, target: Floats) -> None:
    for gene in range(len(source)):
        target[gene] = source[gene]


@kernel
def digest_of(genome: Floats) -> int:
    """52 bits, which a float holds."""
    digest = np.uint64(0)
    for gene in range(len(genome)):
        digest += rng.bits(np.float64(genome[gene]).view(np.uint64), gene)
    return int(np.int64(digest >> np.uint64(12)))


@kernel(inline=True)
def place_in_memory(block: Block, digest: float) -> int:
    return int(digest) % block.model.seen.shape[1]


@kernel
def _weigh_actions(block: Block, cell: int) -> None:
    """An estimator automaton: each action has a small share for sure. The rest goes by the cube of its mean gain."""
    constants, gains, probabilities = block.settings, block.model.gains[cell], block.scratch.probabilities
    largest, total = gains[OTHERS], 0.0
    for action in range(KINDS):
        largest = max(largest, gains[action])
    for action in range(ACTIONS):
        merit = 1.0 if block.model.uses[cell, action] < _TRIES or largest == 0 else (gains[action] / largest) ** 3
        if action < KINDS and constants.items:
            probabilities[action] = max(merit, _LEAST_MERIT)
        elif action == OTHERS and len(constants.others):
            probabilities[action] = max(merit, _LEAST_MERIT_OF_OTHERS + len(constants.others) / len(constants.levels))
        else:
            probabilities[action] = 0.0
        total += probabilities[action]
    for action in range(ACTIONS):
        probabilities[action] /= total
