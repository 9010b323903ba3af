"""What a particle makes of a trial's score, whether it paid for it or remembered it."""

import numpy as np

from cellswarm.compiling import kernel
from cellswarm.scores import precedes
from swarm.adaptive_la_pso.particle import (
    ANNEAL,
    HOME,
    NEUTRAL,
    WALKER,
    K,
    Knowledge,
    copy_place,
    flip,
    loss,
)


@kernel
def settle(me: Knowledge, violation: float, value: float) -> bool:
    """Learn from the trial under way, and move to it if it is good enough. Return whether it improved home."""
    status, home = me.status[0], me.places[HOME]
    place = WALKER if status.move == ANNEAL else HOME
    improved = precedes(violation, value, home.violation, home.value)
    hurt = precedes(home.violation, home.value, violation, value)
    overstep, change = violation - me.places[place].violation, value - me.places[place].value
    if status.flips == 1:
        _note_effect(me, place, me.flipped[0], overstep, change)
    if status.move == NEUTRAL:
        _narrow_suspects(me, improved, hurt, overstep, change)
    if _walker_accepts(me, overstep, change) or improved if place == WALKER else not hurt:
        for i in range(status.flips):
            flip(me, place, me.flipped[i])
        if status.flips == 1:
            me.effects[place, me.flipped[0]].clock = me.places[place].clock
        me.places[place].violation, me.places[place].value = violation, value
        if place == WALKER and (improved or (K(me, 23) > 0 and not hurt)):
            copy_place(me, WALKER, HOME)
            status.suspects = 0
    if improved and place == HOME and K(me, 25) > 0:
        copy_place(me, HOME, WALKER)
    status.fresh |= improved
    return improved


@kernel(inline=True)
def _note_effect(me: Knowledge, place: int, bit: int, overstep: float, change: float) -> None:
    status, effect, now = me.status[0], me.effects[place, bit], me.places[place].clock
    if me.places[place].value == np.inf:
        return
    if status.penalty == 0 and overstep != 0 and np.isfinite(change):
        status.penalty = min(abs((change or 1.0) / overstep), 1e150)
    swing = abs(loss(me, overstep - effect.violation, change - effect.value))
    if 0 < effect.clock < now and np.isfinite(swing):
        value = me.x[place, bit]
        me.swings[bit, value] += K(me, 17) * (swing - me.swings[bit, value])
        me.usual_swing[value] += 0.02 * (swing - me.usual_swing[value])
    effect.violation, effect.value, effect.clock = overstep, change, now
    size = abs(loss(me, overstep, change))
    if status.episode == 0 and 0 < K(me, 21) * size < (status.temperature or np.inf):
        status.temperature = K(me, 21) * size


@kernel(inline=True)
def _walker_accepts(me: Knowledge, overstep: float, change: float) -> bool:
    status = me.status[0]
    if overstep != 0 and np.isfinite(change):  # steer the penalty, so that the walker keeps to the feasible edge
        factor = K(me, 19) if me.places[WALKER].violation > 0 else 1 / K(me, 19)
        status.penalty = min(max(status.penalty * factor, 1e-150), 1e150)
    lost = loss(me, overstep, change) if np.isfinite(change) else change
    if status.temperature == 0 and 0 < lost < np.inf:
        status.temperature = K(me, 21) * lost
    if 0 < lost <= status.threshold:
        status.temperature *= 1 - K(me, 13)
    return lost <= status.threshold


@kernel(inline=True)
def _narrow_suspects(me: Knowledge, improved: bool, hurt: bool, overstep: float, change: float) -> None:
    """Bisect a group of neutral bits that hurt, down to one that is neutral no longer."""
    status = me.status[0]
    if hurt:
        status.suspects = status.flips
        for i in range(status.flips):
            me.suspects[i] = me.flipped[i]
    elif status.suspects:
        status.suspects = 0 if improved else status.suspects - status.flips
        for i in range(status.suspects):
            me.suspects[i] = me.suspects[status.flips + i]
    if status.suspects == 1:
        status.suspects = 0
        if not hurt:
            me.effects[HOME, me.suspects[0]].clock = 0
