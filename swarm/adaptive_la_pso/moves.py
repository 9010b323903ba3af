"""The moves on a black box. Each writes the bits to flip into `me.flipped`, and returns how many: 0 if it has none."""

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array
from cellswarm.compiling import kernel
from swarm.adaptive_la_pso.particle import HOME, WALKER, K, Knowledge, copy_place, known_loss

_HOPELESS = 12.0  # no exponential draw is likely to pass this


@kernel(inline=True)
def _exponential(key: np.uint64, draw: int) -> float:
    return -np.float64(rng._log(rng.uniform32(key, draw)))


@kernel(inline=True)
def _doubt(me: Knowledge, place: int, bit: int) -> float:
    """How far a bit's effect may have moved since it was measured."""
    value, age = me.x[place, bit], me.places[place].clock - me.effects[place, bit].clock
    swing = me.swings[bit, value] + K(me, 16) * me.usual_swing[value]
    return K(me, 14) * swing * min(1.0, np.sqrt(age / (K(me, 15) * me.x.shape[1])))


@kernel(inline=True)
def _may_pass(me: Knowledge, place: int, bit: int, temperature: float, luck: float) -> bool:
    """Whether a flip is worth an evaluation: its loss is unknown, or could by now be small enough."""
    known = known_loss(me, place, bit)
    if me.effects[place, bit].clock == 0:
        return True
    if not np.isfinite(known):
        return luck > 1
    return known <= luck * (temperature + _doubt(me, place, bit))


@kernel(inline=True)
def single(me: Knowledge, cycle: Array, key: np.uint64) -> int:
    """The next bit in the cycle that may improve home."""
    status = me.status[0]
    for step in range(len(cycle)):
        status.home_cursor = status.home_cursor + 1 if status.home_cursor + 1 < len(cycle) else 0
        bit = cycle[status.home_cursor]
        stale = me.effects[HOME, bit].clock != me.places[HOME].clock
        if stale and _may_pass(me, HOME, bit, 0.0, K(me, 22) * _exponential(key, step)):
            me.flipped[0] = bit
            return 1
    return 0


@kernel(inline=True)
def anneal(me: Knowledge, cycle: Array, key: np.uint64) -> int:
    """The walker's next flip. Those that it would surely refuse cost no evaluation."""
    status = me.status[0]
    if status.left <= 0:
        _begin_episode(me)
    rate = K(me, 12) + (K(me, 11) - K(me, 12)) * (status.left / status.episode) ** 2
    for step in range(2 * len(cycle)):
        # Every step warms and every accepted loss cools, so that a share `rate` of the steps are accepted losses.
        status.temperature = min(status.temperature * (1 + K(me, 13) * rate), 1e300)
        status.walker_cursor = status.walker_cursor + 1 if status.walker_cursor + 1 < len(cycle) else 0
        bit, luck = cycle[status.walker_cursor], _exponential(key, step)
        if _may_pass(me, WALKER, bit, status.temperature, luck):
            me.flipped[0], status.threshold = bit, luck * status.temperature
            return 1
    return 0


@kernel(inline=True)
def _begin_episode(me: Knowledge) -> None:
    status = me.status[0]
    status.episode = status.left = max(K(me, 10) * status.episode, K(me, 9) * me.x.shape[1])
    copy_place(me, HOME, WALKER)


@kernel(inline=True)
def neutral(me: Knowledge, key: np.uint64) -> int:
    """Half of the bits that had no effect; after that hurt, half of those that are still suspected."""
    count = me.status[0].suspects // 2
    for i in range(count):
        me.flipped[i] = me.suspects[i]
    if count:
        return count
    for bit in range(me.x.shape[1]):
        effect = me.effects[HOME, bit]
        if effect.clock and effect.value == 0 and effect.violation == 0 and rng.bits32(key, bit) & 1:
            me.flipped[count] = bit
            count += 1
    return count


@kernel(inline=True)
def few(me: Knowledge, key: np.uint64) -> int:
    """Two or three bits, each the least harmful of a random handful. The second is often unlike the first."""
    size, count = me.x.shape[1], 0
    entrants = 1 + rng.below(key, 0, int(K(me, 18)))
    swap = rng.uniform(key, 1) < K(me, 24)
    for pick in range(2 + (rng.uniform(key, 2) < 0.3)):
        winner, seen = -1, 0
        for draw in range(8 * entrants):
            bit = rng.below(key, 3 + 3 * draw + pick, size)
            if _listed(me.flipped, count, bit) or (
                swap and count == 1 and me.x[HOME, bit] == me.x[HOME, me.flipped[0]]
            ):
                continue
            if winner < 0 or known_loss(me, HOME, bit) < known_loss(me, HOME, winner):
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
def scatter(me: Knowledge, key: np.uint64, share: float) -> int:
    """Each bit with the same chance."""
    count = 0
    for bit in range(me.x.shape[1]):
        if rng.uniform32(key, bit) < share:
            me.flipped[count] = bit
            count += 1
    return count


@kernel(inline=True)
def jump(me: Knowledge, key: np.uint64) -> int:
    size = me.x.shape[1]
    return scatter(me, key, _heavy_tailed(key, (size + 1) // 2) / size)


@kernel(inline=True)
def run(me: Knowledge, key: np.uint64) -> int:
    """Adjacent bits, which often belong together."""
    size = me.x.shape[1]
    count = _heavy_tailed(key, size)
    first = rng.below(key, 1, size - count + 1)
    for i in range(count):
        me.flipped[i] = first + i
    return count


@kernel(inline=True)
def sample(me: Knowledge, key: np.uint64) -> int:
    """Each bit's automaton chooses, as in LA-PSO."""
    count = 0
    for bit in range(me.x.shape[1]):
        if (rng.uniform32(key, bit) < me.p[bit]) != me.x[HOME, bit]:
            me.flipped[count] = bit
            count += 1
    return count


@kernel(inline=True)
def merge(me: Knowledge, best: Array) -> int:
    """GB, but for the bits that this particle has changed since it last adopted GB."""
    count = 0
    for bit in range(len(best)):
        if me.x[HOME, bit] == me.anchor[bit] != best[bit]:
            me.flipped[count] = bit
            count += 1
    return count
