"""The moves of several bits, from home. Each lists them in `me.flipped`, and returns how many: 0 if it has none."""

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array
from cellswarm.compiling import kernel
from swarm.adaptive_la_pso.particle import HOME, Particle, known_loss


@kernel(inline=True)
def neutral(me: Particle, key: np.uint64) -> int:
    """Half of the bits that had no effect; after that hurt, half of those that are still suspected."""
    count = me.state.suspects // 2
    for i in range(count):
        me.flipped[i] = me.bits[i].suspect
    if count:
        return count
    for bit in range(me.x.shape[1]):
        effect = me.bits[bit]
        if effect.clock[HOME] and known_loss(me.state, effect, HOME) == 0 and rng.bits32(key, bit) & 1:
            me.flipped[count] = bit
            count += 1
    return count


@kernel(inline=True)
def few(me: Particle, key: np.uint64) -> int:
    """Two or three bits, each the least harmful of a random handful. The second is often unlike the first."""
    size, count = me.x.shape[1], 0
    entrants = 1 + rng.below(key, 0, int(me.state.k[18]))
    swap = rng.uniform(key, 1) < me.state.k[24]
    for pick in range(2 + (rng.uniform(key, 2) < 0.3)):
        winner, seen = -1, 0
        for draw in range(8 * entrants):
            bit = rng.below(key, 3 + 3 * draw + pick, size)
            if _listed(me.flipped, count, bit) or (
                swap and count == 1 and me.x[HOME, bit] == me.x[HOME, me.flipped[0]]
            ):
                continue
            if winner < 0 or known_loss(me.state, me.bits[bit], HOME) < known_loss(me.state, me.bits[winner], HOME):
                winner = bit
            seen += 1
            if seen == entrants:
                break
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
def scatter(me: Particle, key: np.uint64, share: float) -> int:
    """Each bit with the same chance."""
    count = 0
    for bit in range(me.x.shape[1]):
        if rng.uniform32(key, bit) < share:
            me.flipped[count] = bit
            count += 1
    return count


@kernel(inline=True)
def jump(me: Particle, key: np.uint64) -> int:
    size = me.x.shape[1]
    return scatter(me, key, _heavy_tailed(key, (size + 1) // 2) / size)


@kernel(inline=True)
def run(me: Particle, key: np.uint64) -> int:
    """Adjacent bits, which often belong together."""
    size = me.x.shape[1]
    count = _heavy_tailed(key, size)
    first = rng.below(key, 1, size - count + 1)
    for i in range(count):
        me.flipped[i] = first + i
    return count


@kernel(inline=True)
def sample(me: Particle, p: Array, key: np.uint64) -> int:
    """Each bit's automaton chooses, as in LA-PSO."""
    count = 0
    for bit in range(me.x.shape[1]):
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
