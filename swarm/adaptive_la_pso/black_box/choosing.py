"""How a particle chooses its next trial: its move automaton favours the moves that have lately paid."""

from typing import Any, NamedTuple

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array
from cellswarm.compiling import kernel
from swarm.adaptive_la_pso.black_box import moves
from swarm.adaptive_la_pso.black_box.flips import next_flip
from swarm.adaptive_la_pso.black_box.learning import learn_from_trial
from swarm.adaptive_la_pso.black_box.particle import (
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
    flipped_hash,
    memory_entry,
)
from swarm.adaptive_la_pso.black_box.trades import trade

_DRAWS, _UNIFORM_DRAWS = 40, 8  # attempts to find a new point, of which the last few are uniform
_DRAWS_PER_MOVE = 4
_PRIORS = (0.5, 2.0, 0.6, 0.3, 0.05, 0.1, 0.15, 2.0)  # each move's weight while none has improved anything lately


class Rules(NamedTuple):
    cycle: Array  # the bits in a fixed random order
    particles: int
    remembers: bool  # false under noise, where a point is worth measuring again


class Situation(NamedTuple):
    surveyed: bool  # whether there have been enough trials to flip every bit once
    merging: bool  # whether the particle should first try its own improvements on GB
    bisecting: bool  # whether suspected bits, if there are any, must be tested next


@kernel(inline=True)
def choose_trial(
    me: Particle, p: Array, memory: Array, best: Array, rules: Rules, situation: Situation, key: np.uint64
) -> int:
    """Draw moves until one leads to a new point. List its bits in `me.flipped`, and return the place it starts from.

    The particle learns from a remembered point as from any other, at no cost.
    """
    state, place = me.state, HOME
    for draw in range(_DRAWS):
        key = rng.bits(key, draw)
        lost = draw >= _DRAWS - _UNIFORM_DRAWS or state.value[HOME] == np.inf
        if lost:
            state.move = JUMP
        elif situation.merging and draw == 0:
            state.move = MERGE
        elif draw % _DRAWS_PER_MOVE == 0 or state.flips == 0 or state.move == MERGE:
            state.move = _choose_move(state, rng.uniform(key, -2), situation)
        move, place = state.move, WALKER if state.move == ANNEAL else HOME
        if move in (SINGLE, ANNEAL):
            state.flips = next_flip(me, place, rules.cycle, key)
        elif move == NEUTRAL:
            state.flips = moves.neutral(me, key, situation.surveyed)
        elif move == FEW:
            state.flips = moves.few(me, key)
        elif move == JUMP:
            state.flips = moves.jump(me, key, lost)
        elif move == RUN:
            state.flips = moves.run(me, key)
        elif move == SAMPLE:
            state.flips = moves.sample(me, p, key)
        elif move == TRADE:
            state.flips = trade(me, key)
        else:
            state.flips, state.fresh = moves.merge(me, best), False
        state.trial_hash = flipped_hash(me, place)
        known = memory_entry(memory, state.trial_hash)
        is_new = state.flips > 0 and not (rules.remembers and known.hash == state.trial_hash)
        if is_new or draw == _DRAWS - 1:
            break
        if state.flips and np.isnan(known.value):  # that point is under way, so another move gets its turn
            state.flips, situation = 0, Situation(surveyed=True, merging=False, bisecting=False)
        elif state.flips:
            learn_from_trial(me, known.violation, known.value)
        elif move != MERGE:
            state.uses[move] += 1
    return place


@kernel(inline=True)
def _choose_move(state: Any, uniform: float, situation: Situation) -> int:
    if state.suspects and situation.bisecting:
        return NEUTRAL
    total = 0.0
    for move in range(MOVES):
        total += _weight(state, move, situation.surveyed)
    left = total * uniform
    for move in range(MOVES):
        left -= _weight(state, move, situation.surveyed)
        if left < 0:
            return move
    return SINGLE


@kernel(inline=True)
def _weight(state: Any, move: int, surveyed: bool) -> float:
    """The move's recent improvements per evaluation. Most moves wait until every bit's effect has been measured."""
    if not surveyed and move not in (SINGLE, NEUTRAL):
        return 0.0
    return (state.wins[move] + 0.15 * _PRIORS[move]) / (state.uses[move] + 15) + 0.003 * _PRIORS[move]
