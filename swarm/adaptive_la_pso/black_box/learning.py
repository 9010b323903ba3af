"""What a particle makes of a trial's score, whether it paid for it or remembered it."""

from typing import Any

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.compiling import kernel
from cellswarm.scores import VALUE, VIOLATION, precedes
from swarm.adaptive_la_pso.black_box.particle import (
    ANNEAL,
    HOME,
    MOVES,
    NEUTRAL,
    SAMPLE,
    TRADE,
    WALKER,
    Particle,
    copy_place,
    flip,
    known_loss,
)
from swarm.adaptive_la_pso.black_box.trades import rate_trade

_RATE = 0.02  # the learning rate of the per-bit automata
_MOVE_MEMORY = 2  # how far back the move automaton looks, in evaluations per bit
_PATIENCE = 7  # with a home that does not improve, in evaluations per bit
_PENALTY_STEP = 1.02


@kernel(inline=True)
def learn_from_trial(me: Particle, violation: float, value: float) -> bool:
    """Learn from the trial under way, and move to it if it is good enough. Return whether it improved home."""
    state = me.state
    place = WALKER if state.move == ANNEAL else HOME
    improved = precedes(violation, value, state.violation[HOME], state.value[HOME])
    hurt = precedes(state.violation[HOME], state.value[HOME], violation, value)
    accepted, first = not hurt, me.bits[me.flipped[0]]
    measure(me, place, violation, value)
    if place == WALKER and state.value[WALKER] < np.inf:
        accepted |= state.flips == 1 and known_loss(state, first, WALKER) <= state.threshold
    if state.move == NEUTRAL:
        _narrow_suspects(me, improved, hurt)
    if accepted:
        for i in range(state.flips):
            flip(me, place, me.flipped[i])
        if state.flips == 1 and state.value[place] < np.inf:
            first.clock[place] = state.clock[place]
        state.violation[place], state.value[place] = violation, value
    if improved:
        copy_place(me, place, WALKER if place == HOME else HOME)
        state.suspects, state.fresh = 0, True
    return improved


@kernel(inline=True)
def measure(me: Particle, place: int, violation: float, value: float) -> None:
    """Note what the trial shows about its bits, while the place is still the point that it started from."""
    state, bit = me.state, me.flipped[0]
    if state.flips == 1 and state.value[place] < np.inf:
        violation_change, change = violation - state.violation[place], value - state.value[place]
        if violation_change != 0 and value < np.inf:
            _steer_penalty(state, place, violation_change, change)
        _note_effect(state, me.bits[bit], me.x[place, bit], place, violation_change, change)
    if state.move == TRADE:
        improved = precedes(violation, value, state.violation[HOME], state.value[HOME])
        rate_trade(me, value - state.value[HOME], improved)


@kernel(inline=True)
def _steer_penalty(state: Any, place: int, violation_change: float, change: float) -> None:
    """Keep the walker near the edge of what is feasible."""
    if state.penalty == 0:
        state.penalty = abs((change if change else 1.0) / violation_change)
    if place == WALKER:
        state.penalty *= _PENALTY_STEP if state.violation[WALKER] > 0 else 1 / _PENALTY_STEP
    state.penalty = min(max(state.penalty, 1e-150), 1e150)


@kernel(inline=True)
def _note_effect(state: Any, effect: Any, bit: int, place: int, violation_change: float, change: float) -> None:
    before, measured = known_loss(state, effect, place), effect.clock[place]
    effect.violation[place], effect.value[place], effect.clock[place] = violation_change, change, state.clock[place]
    if np.isfinite(change):
        effect.hope[bit], effect.hope[1 - bit] = min(effect.hope[bit], change), min(effect.hope[1 - bit], -change)
    swing = abs(known_loss(state, effect, place) - before)
    if not np.isfinite(swing):
        return
    if measured == 0:
        effect.swing[0] = effect.swing[1] = swing
    elif measured < state.clock[place]:
        effect.swing[bit] += 0.3 * (swing - effect.swing[bit])
        state.usual_swing[bit] += 0.02 * (swing - state.usual_swing[bit])


@kernel(inline=True)
def _narrow_suspects(me: Particle, improved: bool, hurt: bool) -> None:
    """When bits that seemed neutral make a trial worse, bisect them to find one that is no longer neutral."""
    state, bits = me.state, me.bits
    if hurt:
        state.suspects = state.flips
        for i in range(state.flips):
            bits[i].suspect = me.flipped[i]
    elif state.suspects:
        state.suspects = 0 if improved else state.suspects - state.flips
        for i in range(state.suspects):
            bits[i].suspect = bits[state.flips + i].suspect
    if state.suspects == 1:
        state.suspects = 0
        if not hurt:
            bits[bits[0].suspect].clock[HOME] = 0


@kernel(inline=True)
def restart_if_stalled(me: Particle, trials: int) -> None:
    """Move home to the walker, once that has cooled a little. The patience grows with the trials made so far."""
    state = me.state
    if state.stalled > _PATIENCE * len(me.bits) + trials // 8 and state.left < 0.7 * state.episode:
        copy_place(me, WALKER, HOME)
        state.stalled, state.suspects, state.episode, state.left = 0, 0, 0.0, 0.0


@kernel(inline=True)
def reward_automata(me: Particle, p: Array, trial: Array, score: Floats, improved: bool) -> None:
    """Update the move automaton and the per-bit automata, after a trial that was paid for."""
    state, keep = me.state, 1 - 1 / (_MOVE_MEMORY * len(trial))
    for move in range(MOVES):
        state.wins[move] = max(keep * state.wins[move], 1e-30) + int(improved and move == state.move)
        state.uses[move] = max(keep * state.uses[move], 1e-30) + int(move == state.move)
    if state.move == SAMPLE:
        _reinforce_bits(state, p, trial, score[VALUE] + state.penalty * score[VIOLATION])
    elif improved:
        _pull(p, trial, _RATE)


@kernel(inline=True)
def _reinforce_bits(state: Any, p: Array, x: Array, score: float) -> None:
    """Move the per-bit automata toward a sample that beat their recent ones, and away from one that did not."""
    if not np.isfinite(score):
        return
    state.samples += 1
    gain, rate = state.sample_mean - score, max(1 / state.samples, 0.1)
    if state.sample_deviation > 0:
        _pull(p, x, _RATE * min(max(gain / state.sample_deviation, -2.0), 2.0))
    state.sample_mean -= rate * gain
    if state.samples > 1:
        state.sample_deviation += rate * (abs(gain) - state.sample_deviation)


@kernel(inline=True)
def _pull(p: Array, x: Array, step: float) -> None:
    margin = np.float32(min(0.25, 1.5 / len(p)))
    for bit in range(len(p)):
        p[bit] = min(max(p[bit] + np.float32(step) * (np.float32(x[bit]) - p[bit]), margin), np.float32(1) - margin)
