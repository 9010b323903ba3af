"""Trades: the move for a black box with a budget in it, where no single flip helps.

Flips in one direction are *blocked*: they gain where there is room, and lose heavily where there is none. A trade
makes room with one or two flips the other way. It knows what those cost, and the most that a blocked flip has ever
gained. How much room each bit takes, its *bulk*, it learns from which trades fail, as ratings are learned from games.
"""

from typing import Any

import numpy as np

from cellswarm import rng
from cellswarm.compiling import kernel
from swarm.adaptive_la_pso.black_box.particle import HOME, Particle

_CANDIDATES = 128
_FIRST_VARIANCE, _NOISE = 0.1, 0.004  # of a bulk, which is about 1, and of the room that is left


@kernel(inline=True)
def trade(me: Particle, key: np.uint64) -> int:
    """The most promising of many random trades."""
    state, size = me.state, len(me.bits)
    zeros = _sort_by_value(me)
    if zeros in (0, size):
        return 0
    best, count = 0.0, 0
    for candidate in range(_CANDIDATES):
        flips = 2 + candidate % 2 + (candidate % 4 == 3)  # 2, 3, 2 and 4 in turn
        gain, guessed = 0.0, False
        for i in range(flips):
            ones = (i + candidate // 4) % 2  # the flips alternate between ones and zeros
            first, many = (zeros, size - zeros) if ones else (0, zeros)
            pick = (np.int64(rng.bits32(key, 4 * candidate + i)) * many) >> 32  # a number below `many`
            bit = me.flipped[first + pick]
            state.candidate[i], effect = bit, me.bits[bit]
            loss = effect.hope[state.blocked] * (1 if ones == state.blocked else -1)
            guessed |= loss == 0
            gain -= loss if i < 2 or bit != state.candidate[i - 2] else np.inf
        if guessed:  # only a pair can show what an untried flip gains
            gain = 0.1 * state.usual_price if flips == 2 else 0.0
        if gain > best:
            promise = gain * _chance(me, state.candidate, flips)[0]
            if promise > best:
                best, count = promise, flips
                for i in range(flips):
                    state.chosen[i] = state.candidate[i]
    for i in range(count):
        me.flipped[i] = state.chosen[i]
    return count


@kernel(inline=True)
def _sort_by_value(me: Particle) -> int:
    """List home's zeros and then its ones in `me.flipped`, see which are blocked, and return the number of zeros."""
    state, size, zeros = me.state, len(me.bits), 0
    violation_change = zeros_loss = ones_loss = 0.0
    for bit, effect in enumerate(me.bits):
        one, loss = me.x[HOME, bit], min(max(effect.value[HOME], 0.0), 1e300 / size)
        me.flipped[size - 1 - (bit - zeros) if one else zeros] = bit
        zeros += 1 - one
        violation_change += effect.violation[HOME] * (2 * np.int64(one) - 1)
        zeros_loss, ones_loss = zeros_loss + loss * (1 - one), ones_loss + loss * one
    zeros_loss, ones_loss = zeros_loss / max(1, zeros), ones_loss / max(1, size - zeros)
    state.blocked = violation_change > 0 if state.penalty else ones_loss > zeros_loss
    total = known = 0.0
    for effect in me.bits:
        total, known = total - effect.hope[state.blocked], known + (effect.hope[state.blocked] < 0)
    state.usual_price = total / max(1.0, known)
    return zeros


@kernel(inline=True)
def _chance(me: Particle, bits: Any, count: int) -> tuple[float, float]:
    """The chance that there is room for these flips, and the variance of the room that they take."""
    state, taken, variance = me.state, 0.0, _NOISE
    for i in range(count):
        effect = me.bits[bits[i]]
        blocked = me.x[HOME, bits[i]] == state.blocked
        price = -effect.hope[state.blocked] / state.usual_price
        bulk = effect.bulk + 1 + 0.5 * (min(price, 3.0) - 1 if price > 0 else 0.0)
        taken += bulk if blocked else -bulk
        variance += _FIRST_VARIANCE / (1 + effect.games)
    odds = (1 + 0.21 * abs(taken) / np.sqrt(variance)) ** 8  # nearly those of the normal distribution
    return (1 if taken > 0 else odds) / (1 + odds), variance


@kernel(inline=True)
def rate_trade(me: Particle, change: float, improved: bool) -> None:
    """Learn from a trade, before home takes it."""
    state, expected = me.state, True
    chance, variance = _chance(me, me.flipped, state.flips)
    for i in range(state.flips):
        bit = me.flipped[i]
        effect, blocked = me.bits[bit], me.x[HOME, bit] == state.blocked
        if blocked and state.flips == 2:
            gained = change + me.bits[me.flipped[1 - i]].hope[state.blocked]
            if gained < 0 and (improved or effect.hope[state.blocked] == 0):
                effect.hope[state.blocked], expected = gained, improved
    for i in range(state.flips if expected else 0):
        effect, blocked = me.bits[me.flipped[i]], me.x[HOME, me.flipped[i]] == state.blocked
        own = _FIRST_VARIANCE / (1 + effect.games)
        effect.bulk += (1.6 if blocked else -1.6) * (chance - improved) * own / np.sqrt(variance)
        effect.games += (1 + effect.games) * 2 * chance * (1 - chance) * own / variance
