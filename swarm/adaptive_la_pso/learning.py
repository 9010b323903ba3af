"""What a particle makes of a trial's score, whether it paid for it or remembered it."""

from typing import Any

import numpy as np

from cellswarm.arrays import Array
from cellswarm.compiling import kernel
from cellswarm.scores import precedes
from swarm.adaptive_la_pso.particle import ANNEAL, HOME, NEUTRAL, TRADE, WALKER, Particle, copy_place, flip, known_loss
from swarm.adaptive_la_pso.trades import rate_trade

BIT_RATE = 0.02  # of the per-bit automata
_PENALTY_STEP = 1.02


@kernel(inline=True)
def settle(me: Particle, violation: float, value: float) -> bool:
    """Learn from the trial under way, and move to it if it is good enough. Return whether it improved home."""
    state = me.state
    place = WALKER if state.move == ANNEAL else HOME
    improved = precedes(violation, value, state.violation[HOME], state.value[HOME])
    hurt = precedes(state.violation[HOME], state.value[HOME], violation, value)
    accepted, first = not hurt, me.bits[me.flipped[0]]
    if state.flips == 1 and state.value[place] < np.inf:
        overstep, change = violation - state.violation[place], value - state.value[place]
        if overstep != 0 and value < np.inf:
            _steer_penalty(state, place, overstep, change)
        _note_effect(state, first, me.x[place, me.flipped[0]], place, overstep, change)
        accepted |= place == WALKER and known_loss(state, first, WALKER) <= state.threshold
    if state.move == NEUTRAL:
        _narrow_suspects(me, improved, hurt)
    if state.move == TRADE:
        rate_trade(me, value - state.value[HOME], improved)
    if accepted:
        for i in range(state.flips):
            flip(me, place, me.flipped[i])
        if state.flips == 1 and state.value[place] < np.inf:
            first.clock[place] = state.clock[place]
        state.violation[place], state.value[place] = violation, value
    if improved:
        copy_place(me, place, 1 - place)
        state.suspects, state.fresh = 0, True
    return improved


@kernel(inline=True)
def _steer_penalty(state: Any, place: int, overstep: float, change: float) -> None:
    """Keep the walker near the edge of what is feasible."""
    if state.penalty == 0:
        state.penalty = abs((change if change else 1.0) / overstep)
    if place == WALKER:
        state.penalty *= _PENALTY_STEP if state.violation[WALKER] > 0 else 1 / _PENALTY_STEP
    state.penalty = min(max(state.penalty, 1e-150), 1e150)


@kernel(inline=True)
def _note_effect(state: Any, effect: Any, bit: int, place: int, overstep: float, change: float) -> None:
    before, measured = known_loss(state, effect, place), effect.clock[place]
    effect.violation[place], effect.value[place], effect.clock[place] = overstep, change, state.clock[place]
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
    """Bisect a group of neutral bits that hurt, down to one that is neutral no longer."""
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
def reinforce_bits(state: Any, p: Array, x: Array, score: float) -> None:
    """Move the per-bit automata toward a sample that beat their recent ones, and away from one that did not."""
    if not np.isfinite(score):
        return
    state.samples += 1
    gain, rate = state.sample_mean - score, max(1 / state.samples, 0.1)
    if state.sample_deviation > 0:
        pull(p, x, BIT_RATE * min(max(gain / state.sample_deviation, -2.0), 2.0))
    state.sample_mean -= rate * gain
    if state.samples > 1:
        state.sample_deviation += rate * (abs(gain) - state.sample_deviation)


@kernel(inline=True)
def pull(p: Array, x: Array, step: float) -> None:
    margin = np.float32(min(0.25, 1.5 / len(p)))
    for bit in range(len(p)):
        p[bit] = min(max(p[bit] + np.float32(step) * (np.float32(x[bit]) - p[bit]), margin), np.float32(1) - margin)
