"""The moves of several bits, from home. Each lists them in `me.flipped`, and returns how many: 0 if it has none."""

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array
from cellswarm.compiling import kernel
from swarm.adaptive_la_pso.black_box.particle import HOME, Particle, known_loss


@kernel(inline=True)
def neutral(me: Particle, key: np.uint64, surveyed: bool) -> int:
    """Half of the bits that had no effect. If that made a trial worse, half of those that are still suspected."""
    count = me.state.suspects // 2
    for i in range(count):
        me.flipped[i] = me.bits[i].suspect
    if count:
        return count
    measured = neutral_bits = 0
    for effect in me.bits:
        measured += effect.clock[HOME] > 0
        neutral_bits += effect.clock[HOME] > 0 and known_loss(me.state, effect, HOME) == 0
    mostly_neutral = neutral_bits > 0.8 * measured + 2  # then so are the bits that are yet to be measured
    if not (surveyed or mostly_neutral):
        return 0
    for bit, effect in enumerate(me.bits):
        seems_neutral = (mostly_neutral or effect.clock[HOME] > 0) and known_loss(me.state, effect, HOME) == 0
        if seems_neutral and rng.bits32(key, bit) % 2:
            me.flipped[count] = bit
            count += 1
    return count


@kernel(inline=True)
def few(me: Particle, key: np.uint64) -> int:
    """Two to four bits, each the least harmful of a random handful. Half of the time, neutral bits are avoided."""
    size, count = len(me.bits), 0
    tournament = 1 + int(min(size, 1000) / 3 * rng.uniform(key, 0) ** 3)
    neutral_loss = np.inf if rng.uniform(key, 1) < 0.5 else 0.0
    swap = rng.uniform(key, -3) < 0.6  # the second bit is unlike the first
    if swap:
        tournament = 2 + rng.below(key, 0, 14)
    for pick in range(2 + int(3 * rng.uniform(key, 2) ** 3)):
        winner, least = -1, np.inf
        for draw in range(tournament):
            bit = rng.below(key, 3 + pick * tournament + draw, size)
            if swap and count == 1 and me.x[HOME, bit] == me.x[HOME, me.flipped[0]]:
                continue
            loss = abs(known_loss(me.state, me.bits[bit], HOME))
            loss = loss if loss else neutral_loss
            if (winner < 0 or loss < least) and not _listed(me.flipped, count, bit):
                winner, least = bit, loss
        if winner >= 0:
            me.flipped[count] = winner
            count += 1
    return count


@kernel(inline=True)
def _listed(bits: Array, count: int, bit: int) -> bool:
    found = False
    for i in range(count):
        found |= bits[i] == bit
    return found


@kernel(inline=True)
def _heavy_tailed(key: np.uint64, most: int) -> int:
    """At least 2, and beyond k with a chance of about 2 / k."""
    return min(int(2 / (1 - rng.uniform(key, 0))), most)


@kernel(inline=True)
def jump(me: Particle, key: np.uint64, anywhere: bool) -> int:
    """A heavy-tailed number of bits, at random; or to a uniform point."""
    size, count = len(me.bits), 0
    share = 0.5 if anywhere else min(0.5, _heavy_tailed(key, size) / size)
    for bit in range(size):
        if rng.uniform32(key, bit) < share:
            me.flipped[count] = bit
            count += 1
    return count


@kernel(inline=True)
def run(me: Particle, key: np.uint64) -> int:
    """Adjacent bits, which often belong together."""
    size = len(me.bits)
    count = _heavy_tailed(key, size)
    first = rng.below(key, 1, size - count + 1)
    for i in range(count):
        me.flipped[i] = first + i
    return count


@kernel(inline=True)
def sample(me: Particle, p: Array, key: np.uint64) -> int:
    """Each bit's automaton chooses, as in LA-PSO."""
    count = 0
    for bit in range(len(me.bits)):
        if (rng.uniform32(key, bit) < p[bit]) != me.x[HOME, bit]:
            me.flipped[count] = bit
            count += 1
    return count


@kernel(inline=True)
def merge(me: Particle, best: Array) -> int:
    """GB, but for the bits that this particle has changed since it last adopted GB."""
    count = 0
    for bit in range(len(best)):
        if me.x[HOME, bit] == me.bits[bit].anchor != best[bit]:
            me.flipped[count] = bit
            count += 1
        me.bits[bit].anchor = best[bit]
    return count
