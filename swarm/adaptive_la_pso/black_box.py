"""The swarm on a black box: each particle's move automaton chooses its next trial."""

from typing import Any, NamedTuple

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array, Floats
from cellswarm.block import Block, cell_key, take_trial
from cellswarm.compiling import kernel
from cellswarm.native.memory import copy_row
from cellswarm.scores import VALUE, VIOLATION, better, precedes
from swarm.adaptive_la_pso.flips import next_flip
from swarm.adaptive_la_pso.learning import BIT_RATE, pull, reinforce_bits, settle
from swarm.adaptive_la_pso.moves import few, jump, merge, neutral, run, sample
from swarm.adaptive_la_pso.particle import (
    ANNEAL,
    FEW,
    HOME,
    JUMP,
    MERGE,
    MOVES,
    NEUTRAL,
    RUN,
    SAMPLE,
    SINGLE,
    TRADE,
    WALKER,
    Particle,
    bit_hash,
    copy_place,
    entry,
    flip,
    particle,
)
from swarm.adaptive_la_pso.trades import trade

_DRAWS, _UNIFORM_DRAWS = 40, 8  # for a point that is new; the last few are uniform
_MEMORY = 2  # of the move automaton, in evaluations per bit
_PATIENCE = 7  # with a home that does not improve, likewise; it grows with the run
_PRIORS = (0.5, 2.0, 0.6, 0.3, 0.05, 0.1, 0.15, 2.0)  # each move's favour while none has won lately


class Rules(NamedTuple):
    cycle: Array  # the bits in a fixed random order
    particles: int
    remembers: bool


@kernel
def propose(block: Block, generation: int) -> None:
    """Draw moves until one leads to a new point. A remembered point is learned from like any other, for free."""
    rules, best = block.settings, block.best[0]
    surveyed = generation * rules.particles > len(best)
    for cell in range(len(block.trials)):
        me, key = particle(block.model, cell), cell_key(block, cell, generation, rng.PROPOSE)
        state, memory = me.state, block.model.memory[cell]
        # Particles take turns to merge, since GB can gain from only one merger in a generation.
        merging = state.fresh and rules.particles > 1 and (generation + block.first + cell) % rules.particles == 0
        for draw in range(_DRAWS):
            key = rng.bits(key, draw)
            lost = draw >= _DRAWS - _UNIFORM_DRAWS or state.value[HOME] == np.inf
            if lost or (merging and draw == 0):
                state.move = JUMP if lost else MERGE
            elif draw % 4 == 0 or state.flips == 0 or state.move == MERGE:
                state.move = _choose_move(state, rng.uniform(key, -2), surveyed)
            move, place = state.move, WALKER if state.move == ANNEAL else HOME
            if move in (SINGLE, ANNEAL):
                state.flips = next_flip(me, place, rules.cycle, key)
            elif move == NEUTRAL:
                state.flips = neutral(me, key, surveyed)
            elif move == FEW:
                state.flips = few(me, key)
            elif move == JUMP:
                state.flips = jump(me, key, lost)
            elif move == RUN:
                state.flips = run(me, key)
            elif move == SAMPLE:
                state.flips = sample(me, block.model.p[cell], key)
            elif move == TRADE:
                state.flips = trade(me, key)
            else:
                state.flips, state.fresh = merge(me, best), False
            state.trial_hash = state.hash[place]
            for i in range(state.flips):
                state.trial_hash ^= bit_hash(me.flipped[i])
            known = entry(memory, state.trial_hash)
            if (state.flips and not (rules.remembers and known.hash == state.trial_hash)) or draw == _DRAWS - 1:
                break
            if state.flips:
                settle(me, known.violation, known.value)
            elif move != MERGE:
                state.uses[move] += 1
        copy_row(me.x, place, block.trials, cell)
        for i in range(state.flips):
            block.trials[cell, me.flipped[i]] ^= 1


@kernel(inline=True)
def _favour(state: Any, move: int, surveyed: bool) -> float:
    """Recent improvements per evaluation. Most moves wait until every bit's effect has been measured."""
    if not surveyed and move not in (SINGLE, NEUTRAL):
        return 0.0
    return (state.wins[move] + 0.15 * _PRIORS[move]) / (state.uses[move] + 15) + 0.003 * _PRIORS[move]


@kernel(inline=True)
def _choose_move(state: Any, uniform: float, surveyed: bool) -> int:
    if state.suspects:
        return NEUTRAL
    total = 0.0
    for move in range(MOVES):
        total += _favour(state, move, surveyed)
    left = total * uniform
    for move in range(MOVES):
        left -= _favour(state, move, surveyed)
        if left < 0:
            return move
    return SINGLE


@kernel
def accept(block: Block, generation: int) -> None:
    for cell in range(len(block.trials)):
        me, p = particle(block.model, cell), block.model.p[cell]
        state, trial, score = me.state, block.trials[cell], block.trial_scores[cell]
        if not better(block.scores, cell, block.trial_scores, cell):
            take_trial(block, cell)
        if generation == 0:
            state.hash[HOME], state.clock[HOME] = bit_hash(len(trial)), 1
            state.cursor[HOME] = state.cursor[WALKER] = (block.first + cell) * len(trial) // block.settings.particles
            continue
        _remember(block.model.memory[cell], state.trial_hash, score)
        improved = settle(me, score[VIOLATION], score[VALUE])
        if state.move == MERGE:
            state.fresh = False
            continue
        keep = 1 - 1 / (_MEMORY * len(trial))
        for move in range(MOVES):
            state.wins[move] = max(keep * state.wins[move], 1e-30) + (improved and move == state.move)
            state.uses[move] = max(keep * state.uses[move], 1e-30) + (move == state.move)
        state.left -= state.move == ANNEAL
        state.stalled = 0 if improved else state.stalled + 1
        if state.stalled > _PATIENCE * len(trial) + generation // 8 and state.left < 0.7 * state.episode:
            copy_place(me, WALKER, HOME)  # start again from elsewhere; LB keeps the best
            state.stalled, state.suspects, state.episode, state.left = 0, 0, 0.0, 0.0
        if state.move == SAMPLE:
            reinforce_bits(state, p, trial, score[VALUE] + state.penalty * score[VIOLATION])
        elif improved:
            pull(p, trial, BIT_RATE)


@kernel
def learn(block: Block, generation: int) -> None:
    """A particle with nothing of its own to add adopts a better GB."""
    score = block.best_score[0]
    for cell in range(len(block.trials)):
        me = particle(block.model, cell)
        state = me.state
        behind = precedes(score[VIOLATION], score[VALUE], state.violation[HOME], state.value[HOME])
        if generation == 0 or (behind and not state.fresh):
            _move_home(me, block.model.memory[cell], block.best[0], score)


@kernel(inline=True)
def _move_home(me: Particle, memory: Array, x: Array, score: Floats) -> None:
    state = me.state
    for bit in range(len(x)):
        me.bits[bit].anchor = x[bit]
        if me.x[HOME, bit] != x[bit]:
            flip(me, HOME, bit)
    state.violation[HOME], state.value[HOME], state.suspects = score[VIOLATION], score[VALUE], 0
    _remember(memory, state.hash[HOME], score)


@kernel(inline=True)
def _remember(memory: Array, point_hash: np.uint64, score: Floats) -> None:
    known = entry(memory, point_hash)
    known.hash, known.violation, known.value = point_hash, score[VIOLATION], score[VALUE]
