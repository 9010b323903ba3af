"""The walk on max-cut and QUBO. A particle is a pack of 32 annealers, one in each vector lane."""

from typing import Any, NamedTuple

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array, Floats, Ints
from cellswarm.block import Block, cell_key
from cellswarm.compiling import kernel
from cellswarm.scores import VALUE
from swarm.adaptive_la_pso.graph import Graph
from swarm.adaptive_la_pso.lanes import ALL_LANES, LANES, add, at_most, filled, load, multiply, store, where
from swarm.adaptive_la_pso.particle import record

KS = np.array([0.55, 0.1, 2.0, 32, 1, 0.0, 0, 0.0, 0, 0])
_TABLE_BITS = 10
_STATE = record(
    length="f8",  # of this episode, in generations
    progress="f8",  # through it, from 0 to 1
    known_best="f8",  # GB's value a generation ago
    energies=f"{LANES}f8",
)


class Annealing(NamedTuple):
    graph: Graph
    sweeps: int  # in a generation
    first_length: float
    luck: Array  # exponential quantiles, shuffled
    ceiling: float  # of a threshold
    k: Floats


class Packs(NamedTuple):
    state: Array
    x: Array  # per bit, a mask of the lanes in which it is 1
    fields: Array  # per bit and lane


def annealing(graph: Graph, work: int, seed: int) -> Annealing:
    sweeps = max(4, work // (len(graph.neighbours) + 4 * len(graph.linear)))
    count = 2**_TABLE_BITS
    luck = np.random.default_rng(seed).permutation(-np.log((np.arange(count) + 0.5) / count)).astype(np.float32)
    number = graph.linear.dtype
    ceiling = float(np.iinfo(number).max // 2) if number.kind == "i" else np.inf
    return Annealing(graph, sweeps, max(1.0, KS[3] / sweeps), np.resize(luck, count + LANES), ceiling, KS)


def first_packs(particles: int, graph: Graph) -> Packs:
    size, state = len(graph.linear), np.zeros(particles, _STATE)
    state["progress"] = 1
    fields = _aligned((particles, size * LANES), graph.linear.dtype)
    return Packs(state, np.zeros((particles, size), np.uint32), fields)


def _aligned(shape: tuple[int, int], number: np.dtype[Any]) -> Array:
    """A row that straddles two cache lines costs twice as much."""
    length = shape[0] * shape[1] * number.itemsize
    room = np.zeros(length + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:length].view(number).reshape(shape)


def lane_shares(block: Block, cells: Ints) -> Array:
    return np.asarray(np.bitwise_count(block.model.x[cells]) / LANES)


@kernel
def propose(block: Block, generation: int) -> None:
    rules, thresholds, sums = block.settings, block.scratch[0], block.scratch[1]
    graph, generations_left = rules.graph, max(1, block.horizon[0] - generation)
    for cell in range(len(block.trials)):
        state, x, fields = block.model.state[cell], block.model.x[cell], block.model.fields[cell]
        key, energies = cell_key(block, cell, generation, rng.PROPOSE), state.energies
        if state.progress >= 1:
            length = max(rules.first_length, np.ceil(rules.k[2] * state.length))
            # An episode that would leave too little for a longer one takes all that is left.
            state.length = (
                length if (1 + rules.k[2]) * length <= generations_left else max(generations_left, rules.first_length)
            )
            state.progress = 0.0
            for bit in range(len(x)):
                x[bit] = rng.bits32(key, bit)
            _measure(graph, x, fields, energies, ALL_LANES)
        elif block.best_score[0, VALUE] < min(state.known_best, block.scores[cell, VALUE]):
            _adopt(graph, x, fields, energies, block.best[0])
        state.known_best = block.best_score[0, VALUE]
        # The horizon is an estimate: an episode speeds up if it would end late.
        stride = max(1 / state.length, (1 - state.progress) / generations_left)
        for sweep in range(rules.sweeps):
            if sweep < 4 or sweep * 64 // rules.sweeps != (sweep - 1) * 64 // rules.sweeps:
                temperature = _temperature(rules, state.progress + stride * (sweep + 1) / rules.sweeps)
                for i in range(len(thresholds)):
                    thresholds[i] = min(np.float32(temperature) * rules.luck[i], rules.ceiling)
            _sweep(graph, x, fields, energies, thresholds, sums, rng.bits(key, sweep))
        state.progress += stride * (1 + 1e-9)
        best, trial = np.argmin(energies), block.trials[cell]
        for bit in range(len(x)):
            trial[bit] = (x[bit] >> np.uint32(best)) & 1
        if rng.uniform(key, -2) < rules.k[4] and (rules.k[5] == 0 or rng.uniform(key, -3) * state.length < rules.k[5]):
            for _ in range(1 + int(rules.k[6] / state.length)):
                _copy_lane(x, fields, energies, best, np.argmax(energies))


@kernel(inline=True)
def _temperature(rules: Annealing, progress: float) -> float:
    hot, cold = rules.k[0] * rules.graph.typical, rules.k[1] * rules.graph.typical
    if progress < 0.95:
        return hot + (cold - hot) * progress / 0.95
    return cold * max(0.0, 1 - progress) / 0.05


@kernel(inline=True)
def _sweep(
    graph: Graph, x: Array, fields: Array, energies: Floats, thresholds: Array, sums: Array, key: np.uint64
) -> None:
    """Offer each bit a flip, in every lane."""
    up, down, still = filled(fields, 1), filled(fields, -1), filled(fields, 0)
    for first in range(0, len(x), graph.safe_run):
        change = still
        for bit in range(first, min(first + graph.safe_run, len(x))):
            key = key * np.uint64(6364136223846793005) + np.uint64(1)
            ones = x[np.uint64(bit)]
            step = where(ones, down, up)
            loss = multiply(step, load(fields, bit * LANES))
            flipped = at_most(loss, load(thresholds, key >> np.uint64(64 - _TABLE_BITS)))
            if flipped:
                x[np.uint64(bit)] = ones ^ flipped
                change = add(change, where(flipped, loss, still))
                _spread(graph, fields, bit, where(flipped, step, still))
        store(sums, 0, change)
        for lane in range(LANES):
            energies[lane] += sums[lane]


@kernel(inline=True)
def _spread(graph: Graph, fields: Array, bit: int, step: Any) -> None:
    """Tell a bit's neighbours that it went up or down by `step`."""
    for edge in range(graph.starts[np.uint64(bit)], graph.starts[np.uint64(bit + 1)]):
        at, coupling = graph.neighbours[np.uint64(edge)] * LANES, graph.couplings[np.uint64(edge)]
        store(fields, at, add(load(fields, at), multiply(step, filled(fields, coupling))))


@kernel(inline=True)
def _measure(graph: Graph, x: Array, fields: Array, energies: Floats, lanes: int) -> None:
    """Work out the fields and energies afresh."""
    for bit in range(len(x)):
        store(fields, bit * LANES, filled(fields, graph.linear[bit]))
    for lane in range(LANES):
        energies[lane] = 0.0
    for bit in range(len(x)):
        ones, field = x[bit], fields[bit * LANES : (bit + 1) * LANES]
        for lane in range(LANES):
            energies[lane] += field[lane] * ((ones >> np.uint32(lane)) & 1)
        _spread(graph, fields, bit, where(ones, filled(fields, 1), filled(fields, 0)))


@kernel(inline=True)
def _adopt(graph: Graph, x: Array, fields: Array, energies: Floats, best: Array) -> None:
    """Put GB in the worst lane."""
    lane = np.uint32(1) << np.uint32(np.argmax(energies))
    for bit in range(len(x)):
        x[bit] = x[bit] | lane if best[bit] else x[bit] & ~lane
    _measure(graph, x, fields, energies, 0)


@kernel(inline=True)
def _copy_lane(x: Array, fields: Array, energies: Floats, source: int, target: int) -> None:
    energies[target] = energies[source]
    for bit in range(len(x)):
        x[bit] ^= (((x[bit] >> source) ^ (x[bit] >> target)) & 1) << target
    for bit in range(len(x)):
        fields[np.uint64(bit * LANES + target)] = fields[np.uint64(bit * LANES + source)]


@kernel
def learn(block: Block, generation: int) -> None:
    """A walk learns as it goes."""
