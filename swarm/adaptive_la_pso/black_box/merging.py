"""Trials that were under way together each improve the same old point. A merger tries their gains at once.

A *change* is the bits that one good trial flipped. It stays on record for a while, and is *pending* as long as its
place lacks it. If a merger fails, later ones take fewer changes, and those that it held come under doubt.
"""

from typing import Any

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array
from cellswarm.compiling import kernel
from swarm.adaptive_la_pso.black_box.particle import Particle
from swarm.adaptive_la_pso.records import record

CHANGE = record(  # per bit
    wanted="i8",  # the bit's value in the good trial
    trial="u8",  # that trial's hash, which the bits of one change share
    share="f8",  # 1 over the number of those bits
    loss="f8",  # what the trial lost, which the walker may accept
    until="i8",  # the particle's count of trials at which the change is forgotten
    doubt="f8",  # at 1 it is forgotten too
)


@kernel(inline=True)
def record_change(me: Particle, changes: Array, trial: Array, loss: float, until: int) -> None:
    for bit in me.flipped[: me.state.flips]:
        change = changes[bit]
        change.wanted, change.trial, change.share = trial[bit], me.state.trial_hash, 1 / me.state.flips
        change.loss, change.until, change.doubt = loss, until, 0.0


@kernel(inline=True)
def _is_pending(change: Any, bit: int, now: int) -> bool:
    return change.until > now and change.doubt < 1 and change.wanted != bit


@kernel(inline=True)
def is_explained(me: Particle, changes: Array, origin: Array, now: int) -> bool:
    """Whether a trial of several flips holds one that is known to gain alone. Its other flips may then be harmful."""
    for bit in me.flipped[: me.state.flips]:
        if me.state.flips > 1 and changes[bit].share == 1 and _is_pending(changes[bit], origin[bit], now):
            return True
    return False


@kernel(inline=True)
def count_pending(changes: Array, x: Array, now: int) -> float:
    """How many of the changes on record a point lacks."""
    count = 0.0
    for bit, change in enumerate(changes):
        if _is_pending(change, x[bit], now):
            count += change.share
    return count


@kernel(inline=True)
def list_merger(me: Particle, changes: Array, place: int, now: int, chance: float, key: np.uint64) -> None:
    """Take each pending change with that chance. The threshold is the sum of their losses."""
    state = me.state
    state.flips, state.threshold = 0, 0.0
    for bit, change in enumerate(changes):
        if _is_pending(change, me.x[place, bit], now) and rng.uniform(key ^ change.trial, 0) < chance:
            me.flipped[state.flips] = bit
            state.flips += 1
            state.threshold += change.share * max(change.loss, 0.0)


@kernel(inline=True)
def judge_merger(me: Particle, changes: Array, succeeded: bool, size: float) -> float:
    """Return how many changes the next merger should take, where so far that was `size`."""
    merged = 0.0
    for bit in me.flipped[: me.state.flips]:
        merged += changes[bit].share
    if succeeded:
        return max(size, 2 * merged)
    for bit in me.flipped[: me.state.flips]:
        changes[bit].doubt += 1.5 / merged
    return max(1.0, min(size, merged) * 0.7)
