"""What a particle knows of a black box: two places, the effect of each bit at both, and the points it has paid for."""

from typing import Any, NamedTuple

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array, Floats, Ints
from cellswarm.compiling import kernel

HOME, WALKER = 0, 1  # the places: LB or a GB that it adopted, and where annealing has got to
SINGLE, ANNEAL, NEUTRAL, FEW, JUMP, RUN, SAMPLE, MERGE = range(8)
MOVES = MERGE  # those that the move automaton chooses from
_MEMORY, _LEAST_MEMORY, _PROBES = 1 << 16, 1 << 11, 8  # points, in the whole swarm and in one particle


KS = np.zeros(40)
KS[:26] = [
    1,
    1,
    0.3,
    0.3,
    0.1,
    0.1,
    0.1,
    0.3,
    5,
    5,
    1.6,
    0.06,
    0.008,
    0.04,
    1.0,
    0.1,
    0.3,
    0.3,
    8,
    1.02,
    0.02,
    0.5,
    1,
    1,
    0.5,
    0,
]


def _record(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()))


POINT = _record(hash="u8", violation="f8", value="f8")
PLACE = _record(hash="u8", violation="f8", value="f8", clock="i8")  # the clock counts flips
EFFECT = _record(violation="f8", value="f8", clock="i8")  # of flipping a bit, as last measured; clock 0 is never
STATUS = _record(
    move="i8",  # of the trial under way, which is `flips` bits away from a place
    flips="i8",
    hash="u8",
    home_cursor="i8",
    walker_cursor="i8",
    suspects="i8",  # how many neutral bits are left, of a group that hurt
    fresh="i8",  # whether home has changes of its own that GB lacks
    episode="f8",  # the length of this annealing episode, and what is left of it, in evaluations
    left="f8",
    temperature="f8",
    threshold="f8",  # the loss that the walker will accept of this trial
    penalty="f8",  # the value that a unit of violation is worth
)


class Knowledge(NamedTuple):
    """A row per particle; or, from `particle`, one particle's rows."""

    status: Array
    places: Array
    x: Array  # the bits of each place
    effects: Array  # per place and bit
    swings: Array  # per bit and its value: how much its effect changes between measurements
    usual_swing: Floats
    flipped: Array  # the bits in which the trial differs from its place
    suspects: Array
    anchor: Array  # GB as last adopted
    memory: Array
    wins: Floats  # the move automaton: recent improvements and evaluations, per move
    uses: Floats
    p: Array  # the per-bit automata
    k: Array


def ignorance(particles: int, bits: int, swarm: int) -> Knowledge:
    def zeros(dtype: Any, *shape: int) -> Array:
        return np.zeros((particles, *shape), dtype)

    return Knowledge(
        status=zeros(STATUS, 1),
        places=zeros(PLACE, 2),
        x=zeros(np.uint8, 2, bits),
        effects=zeros(EFFECT, 2, bits),
        swings=zeros(float, bits, 2),
        usual_swing=zeros(float, 2),
        flipped=zeros(np.int32, bits),
        suspects=zeros(np.int32, bits),
        anchor=zeros(np.uint8, bits),
        memory=zeros(POINT, max(_LEAST_MEMORY, _MEMORY >> (swarm - 1).bit_length())),
        wins=zeros(float, MOVES),
        uses=zeros(float, MOVES),
        p=zeros(np.float32, bits) + np.float32(0.5),
        k=zeros(float, 40) + KS,
    )


@kernel(inline=True)
def particle(all: Knowledge, i: int) -> Knowledge:
    return Knowledge(
        all[0][i], all[1][i], all[2][i], all[3][i], all[4][i], all[5][i], all[6][i],
        all[7][i], all[8][i], all[9][i], all[10][i], all[11][i], all[12][i], all[13][i],
    )  # fmt: skip


@kernel(inline=True)
def bit_hash(bit: int) -> np.uint64:
    """A point's hash is the exclusive or of these, over its ones."""
    return rng.bits(np.uint64(0), bit)


@kernel(inline=True)
def slot_of(memory: Array, hash: np.uint64) -> int:
    """Where a point is remembered, or would be."""
    mask = np.uint64(len(memory) - 1)
    for probe in range(_PROBES):
        slot = np.int64((hash + np.uint64(probe)) & mask)
        if memory[slot].hash == hash or memory[slot].hash == 0:
            return slot
    return np.int64((hash + (hash >> np.uint64(32)) % np.uint64(_PROBES)) & mask)


@kernel(inline=True)
def flip(me: Knowledge, place: int, bit: int) -> None:
    me.x[place, bit] ^= 1
    me.places[place].hash ^= bit_hash(bit)
    me.places[place].clock += 1
    effect = me.effects[place, bit]
    effect.violation, effect.value = -effect.violation, -effect.value


@kernel
def copy_place(me: Knowledge, source: int, target: int) -> None:
    me.places[target] = me.places[source]
    for bit in range(me.x.shape[1]):
        me.x[target, bit] = me.x[source, bit]
        me.effects[target, bit] = me.effects[source, bit]


@kernel(inline=True)
def loss(me: Knowledge, violation: float, value: float) -> float:
    """A change of score as one number."""
    return value + me.status[0].penalty * violation


@kernel(inline=True)
def known_loss(me: Knowledge, place: int, bit: int) -> float:
    effect = me.effects[place, bit]
    return loss(me, effect.violation, effect.value)


@kernel(inline=True)
def K(me: Knowledge, i: int) -> float:
    return me.k[i]
