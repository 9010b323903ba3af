"""What a particle knows of a black box: two points, the effect of each bit at both, and the points it has paid for.

The two points are its *places*. It descends from *home*, which is mostly LB or GB, and it anneals the *walker*.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array
from cellswarm.compiling import kernel
from cellswarm.scores import VALUE, VIOLATION
from swarm.adaptive_la_pso.records import record

HOME, WALKER = 0, 1
SINGLE, ANNEAL, NEUTRAL, FEW, JUMP, RUN, SAMPLE, TRADE, MERGE = range(9)
MOVES = MERGE  # those that the move automaton chooses from
UNDER_WAY = np.nan  # the remembered score of a point whose result is yet to come
_MEMORY, _LEAST_MEMORY, _PROBES = 1 << 16, 1 << 11, 8  # points, in the whole swarm and in one particle

_POINT = record(hash="u8", violation="f8", value="f8")
_BIT = record(
    # Per place: what a flip did to the score when it was last measured, and the place's clock then (0 if never).
    violation="2f8",
    value="2f8",
    clock="2i8",
    swing="2f8",  # per value of the bit: how much that effect changes between measurements
    hope="2f8",  # per value of the bit: the least loss that a flip has ever made, or 0
    bulk="f8",  # for trades: the room that the bit takes, beyond what its gain suggests
    games="f8",  # how much evidence there is for the bulk
    anchor="i8",  # the bit of GB as last adopted
    # This column is a list. Its first `suspects` rows name bits that seemed neutral, but made a trial worse together.
    suspect="i8",
)
_STATE = record(
    # Per place. A place's clock counts the flips that it has made.
    hash="2u8",
    violation="2f8",
    value="2f8",
    clock="2i8",
    cursor="2i8",
    # The trial under way, which is `flips` bits away from a place.
    move="i8",
    flips="i8",
    trial_hash="u8",
    threshold="f8",  # the loss that the walker will accept of it
    # The move automaton: recent improvements and evaluations.
    wins=f"{MOVES}f8",
    uses=f"{MOVES}f8",
    # Annealing. An episode's length, and what is left of it, are in evaluations.
    episode="f8",
    left="f8",
    hot="f8",
    cold="f8",
    penalty="f8",  # the value that a unit of violation is worth
    usual_swing="2f8",
    # The recent samples of the per-bit automata.
    samples="i8",
    sample_mean="f8",
    sample_deviation="f8",
    # Trades.
    blocked="i8",  # the value from which a flip is blocked
    usual_price="f8",  # the mean gain of such a flip, where there is room
    candidate="4i4",
    chosen="4i4",
    stalled="i8",  # evaluations since home last improved
    suspects="i8",
    fresh="i8",  # whether home has improvements that GB lacks
)


class Swarm(NamedTuple):
    """A row per particle."""

    state: Array
    x: Array
    bits: Array
    flipped: Array
    p: Array  # the per-bit automata
    memory: Array


class Particle(NamedTuple):
    state: Any
    x: Array  # per place and bit
    bits: Array
    flipped: Array  # the first `flips` are the bits in which the trial differs from its place


def first_swarm(particles: int, bits: int, in_all: int) -> Swarm:
    state = np.zeros(particles, _STATE)
    state["wins"][:, SINGLE] = 3
    return Swarm(
        state=state,
        x=np.zeros((particles, 2, bits), np.uint8),
        bits=np.zeros((particles, bits), _BIT),
        flipped=np.zeros((particles, bits), np.int32),
        p=np.full((particles, bits), 0.5, np.float32),
        memory=first_memory(particles, in_all),
    )


def first_memory(particles: int, in_all: int) -> Array:
    next_power_of_two = 2 ** (in_all - 1).bit_length()
    return np.zeros((particles, max(_LEAST_MEMORY, _MEMORY // next_power_of_two)), _POINT)


@numba.njit(inline="always")  # a compiled function cannot return a record in a tuple
def particle(swarm: Swarm, cell: int) -> Particle:
    return Particle(swarm.state[cell], swarm.x[cell], swarm.bits[cell], swarm.flipped[cell])


@kernel(inline=True)
def bit_hash(bit: int) -> np.uint64:
    """A point's hash is the exclusive or of these for each bit that is 1, and for the bit after its last."""
    return rng.bits(np.uint64(0), bit)


@kernel(inline=True)
def point_hash(x: Array) -> np.uint64:
    total = bit_hash(len(x))
    for bit in range(len(x)):
        total ^= bit_hash(bit) if x[bit] else np.uint64(0)
    return total


@kernel(inline=True)
def flipped_hash(me: Particle, place: int) -> np.uint64:
    """The hash of a place with the listed bits flipped."""
    total = me.state.hash[place]
    for i in range(me.state.flips):
        total ^= bit_hash(me.flipped[i])
    return total


@kernel(inline=True)
def memory_entry(memory: Array, hashed: np.uint64) -> Any:
    """Where a point is remembered, or would be."""
    mask = np.uint64(len(memory) - 1)  # the length is a power of 2, so the mask takes a remainder
    for probe in range(_PROBES):
        known = memory[(hashed + np.uint64(probe)) & mask]
        if known.hash == hashed or known.hash == 0:
            return known
    return memory[(hashed + (hashed >> np.uint64(32)) % np.uint64(_PROBES)) & mask]


@kernel(inline=True)
def remember(memory: Array, hashed: np.uint64, violation: float, value: float) -> None:
    known = memory_entry(memory, hashed)
    known.hash, known.violation, known.value = hashed, violation, value


@kernel(inline=True)
def begin(me: Particle, index: int, particles: int) -> None:
    """Home begins at all zeros. Each particle begins its cycle of single flips at another bit."""
    state, size = me.state, len(me.bits)
    state.hash[HOME], state.clock[HOME] = bit_hash(size), 1
    state.cursor[HOME] = state.cursor[WALKER] = index * size // particles


@kernel
def begin_all(swarm: Swarm) -> None:
    for index in range(len(swarm.state)):
        begin(particle(swarm, index), index, len(swarm.state))


@kernel(inline=True)
def move_to(me: Particle, place: int, x: Array, score: Any) -> None:
    for bit in range(len(x)):
        if me.x[place, bit] != x[bit]:
            flip(me, place, bit)
    me.state.violation[place], me.state.value[place] = score[VIOLATION], score[VALUE]


@kernel(inline=True)
def flip(me: Particle, place: int, bit: int) -> None:
    state, effect = me.state, me.bits[bit]
    me.x[place, bit] ^= 1
    state.hash[place] ^= bit_hash(bit)
    state.clock[place] += 1
    effect.violation[place], effect.value[place] = -effect.violation[place], -effect.value[place]


@kernel(inline=True)
def copy_place(me: Particle, source: int, target: int) -> None:
    state = me.state
    state.hash[target], state.clock[target] = state.hash[source], state.clock[source]
    state.violation[target], state.value[target] = state.violation[source], state.value[source]
    for bit, effect in enumerate(me.bits):
        me.x[target, bit], effect.clock[target] = me.x[source, bit], effect.clock[source]
        effect.violation[target], effect.value[target] = effect.violation[source], effect.value[source]


@kernel(inline=True)
def known_loss(state: Any, effect: Any, place: int) -> float:
    """What a flip cost when it was last measured, as one number."""
    return effect.value[place] + state.penalty * effect.violation[place]
