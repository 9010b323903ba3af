"""The moves of one bit: descent at home, and annealing of the walker.

Both go round a fixed cycle of the bits. They skip a flip that they would very likely refuse, which costs nothing.
"""

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array
from cellswarm.compiling import kernel
from swarm.adaptive_la_pso.black_box.particle import HOME, WALKER, Particle, copy_place, known_loss

_FIRST_EPISODE, _GROWTH = 3, 1.4  # in evaluations per bit, and from one episode to the next
_HOT, _COLD = 0.2, 0.008  # the share of losses accepted as an episode begins, and as it ends
_STALE = 0.1  # once this share of the bits has flipped, a measurement is as doubtful as it gets
_NEUTRAL_CHANCE = 0.25  # a bit that has never had an effect is tried in about one round of five


@kernel(inline=True)
def next_flip(me: Particle, place: int, cycle: Array, key: np.uint64) -> int:
    """List the next bit that is worth an evaluation, and return 1; or 0, if a whole round finds none."""
    state, size, temperature = me.state, len(cycle), 0.0
    if place == WALKER:
        if state.left <= 0:
            _begin_episode(me)
        temperature = state.cold + (state.hot - state.cold) * state.left / state.episode
    cursor, now, ageing = state.cursor[place], state.clock[place], 1 / (_STALE * size)
    for step in range(size):
        cursor = cursor + 1 if cursor + 1 < size else 0
        bit = cycle[cursor]
        effect, value = me.bits[bit], me.x[place, bit]
        age, loss = now - effect.clock[place], known_loss(state, effect, place)
        if age == 0 and place == HOME:
            continue
        # How far the loss may have moved since it was measured.
        doubt = (effect.swing[value] + 0.3 * state.usual_swing[value]) * np.sqrt(min(1.0, age * ageing))
        draw = rng.exponential(key, step)
        if loss == effect.swing[0] == effect.swing[1] == 0:
            worth_trying = draw <= _NEUTRAL_CHANCE
        else:  # a flip that failed may work by now
            worth_trying = loss <= draw * (temperature + doubt) if np.isfinite(loss) else draw > 1
        if worth_trying or effect.clock[place] == 0:
            me.flipped[0], state.cursor[place], state.threshold = bit, cursor, draw * temperature
            return 1
    return 0


@kernel(inline=True)
def _begin_episode(me: Particle) -> None:
    state = me.state
    state.episode = state.left = max(_GROWTH * state.episode, _FIRST_EPISODE * len(me.bits))
    state.hot, state.cold = _temperature(me, _HOT), _temperature(me, _COLD)
    copy_place(me, HOME, WALKER)


@kernel(inline=True)
def _temperature(me: Particle, share: float) -> float:
    """The temperature at which the walker would accept this share of the losses known at home, by bisection."""
    low, high = 1e-300, 1e300
    for _ in range(16):
        middle, accepted, count = np.sqrt(low) * np.sqrt(high), 0.0, 0
        for effect in me.bits:
            loss = known_loss(me.state, effect, HOME)
            if 0 < loss < np.inf:
                accepted += max(0.0, 1 - loss / middle / 32) ** 32  # nearly exp(-loss / middle)
                count += 1
        low, high = (middle, high) if accepted < share * count else (low, middle)
    return low
