"""The swarm on a black box: each particle's move automaton chooses its next trial."""

from typing import Any, NamedTuple

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array, Floats
from cellswarm.block import Block, cell_key, copy_row, take_trial
from cellswarm.compiling import kernel
from cellswarm.scores import VALUE, VIOLATION, better, precedes
from swarm.adaptive_la_pso.flips import next_flip
from swarm.adaptive_la_pso.learning import pull, reinforce_bits, settle
from swarm.adaptive_la_pso.moves import few, jump, merge, neutral, run, sample, scatter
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
    WALKER,
    Particle,
    bit_hash,
    entry,
    flip,
    particle,
)

_DRAWS, _UNIFORM_DRAWS = 40, 8  # for a point that is new; the last few are uniform


class Rules(NamedTuple):
    cycle: Array  # the bits in a fixed random order
    particles: int
    remembers: bool


@kernel
def propose(block: Block, generation: int) -> None:
    rules, best = block.settings, block.best[0]
    for cell in range(len(block.trials)):
        me, key = particle(block.model, cell), cell_key(block, cell, generation, rng.PROPOSE)
        state, memory = me.state, block.model.memory[cell]
        # Particles take turns to merge, since GB can gain from only one merger in a generation.
        merging = state.fresh and rules.particles > 1 and (generation + block.first + cell) % rules.particles == 0
        for draw in range(_DRAWS):
            key = rng.bits(key, draw)
            if merging and draw == 0:
                state.move = MERGE
            elif draw % 4 == 0 or state.flips == 0 or state.move == MERGE:
                state.move = _choose_move(state, rng.uniform(key, -2))
            if draw >= _DRAWS - _UNIFORM_DRAWS or state.value[HOME] == np.inf:
                state.move, state.flips = JUMP, scatter(me, key, 0.5)
            else:
                state.flips = _make_move(me, rules.cycle, block.model.p[cell], best, key)
            state.trial_hash = state.hash[WALKER if state.move == ANNEAL else HOME]
            for i in range(state.flips):
                state.trial_hash ^= bit_hash(me.flipped[i])
            known = entry(memory, state.trial_hash)
            repeated = rules.remembers and known.hash == state.trial_hash
            if (state.flips and not repeated) or draw == _DRAWS - 1:
                break
            if state.flips:
                settle(me, known.violation, known.value)
            elif state.move != MERGE:
                state.uses[state.move] += 1
            if state.move == MERGE:
                state.fresh = False
        copy_row(me.x, WALKER if state.move == ANNEAL else HOME, block.trials, cell)
        for i in range(state.flips):
            block.trials[cell, me.flipped[i]] ^= 1


@kernel(inline=True)
def _favour(state: Any, move: int) -> float:
    return (
        state.wins[move] / (state.uses[move] + state.k[27])
        + state.k[26] * state.k[move]
        + state.k[7] * state.k[move] / (state.uses[move] + state.k[27])
    )


@kernel(inline=True)
def _choose_move(state: Any, uniform: float) -> int:
    """In proportion to recent improvements per evaluation."""
    if state.suspects:
        return NEUTRAL
    total = 0.0
    for move in range(MOVES):
        total += _favour(state, move)
    left = total * uniform
    for move in range(MOVES - 1):
        left -= _favour(state, move)
        if left < 0:
            return move
    return MOVES - 1


@kernel(inline=True)
def _make_move(me: Particle, cycle: Array, p: Array, best: Array, key: np.uint64) -> int:
    move = me.state.move
    if move in (SINGLE, ANNEAL):
        return next_flip(me, WALKER if move == ANNEAL else HOME, cycle, key)
    if move == NEUTRAL:
        return neutral(me, key)
    if move == FEW:
        return few(me, key)
    if move == JUMP:
        return jump(me, key)
    if move == RUN:
        return run(me, key)
    return sample(me, p, key) if move == SAMPLE else merge(me, best)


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
            _move_home(me, block.model.memory[cell], trial, score)
            continue
        _remember(block.model.memory[cell], state.trial_hash, score)
        improved = settle(me, score[VIOLATION], score[VALUE])
        if state.move == MERGE:
            state.fresh = False
            continue
        keep = 1 - 1 / (state.k[8] * len(trial))
        for move in range(MOVES):
            state.wins[move] = max(keep * state.wins[move], 1e-30) + (improved and move == state.move)
            state.uses[move] = max(keep * state.uses[move], 1e-30) + (move == state.move)
        state.left -= state.move == ANNEAL
        if state.move == SAMPLE:
            reinforce_bits(state, p, trial, score[VALUE] + state.penalty * score[VIOLATION])
        elif improved:
            pull(p, trial, state.k[21])


@kernel
def learn(block: Block, generation: int) -> None:
    """A particle with nothing of its own to add adopts a better GB."""
    score = block.best_score[0]
    for cell in range(len(block.trials)):
        me = particle(block.model, cell)
        state = me.state
        if not state.fresh and precedes(score[VIOLATION], score[VALUE], state.violation[HOME], state.value[HOME]):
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
