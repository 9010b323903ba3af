"""A particle is 32 annealers, one in each vector lane. They cool in episodes of growing length."""

from typing import Any, NamedTuple

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array, Floats, Ints
from cellswarm.block import Block, cell_key
from cellswarm.compiling import kernel
from cellswarm.lanes import filled, flags_of, mask_of, strip_at, where
from cellswarm.native.memory import aligned
from cellswarm.scores import VALUE
from swarm.adaptive_la_pso.quadratic.graph import Graph, descend, fill_followers
from swarm.adaptive_la_pso.records import record

LANES = 32
_TABLE_BITS = 10
_HOT, _COOL = 0.35, 0.11  # of the mean loss of a flip at a local optimum
_FIRST_SWEEPS = 96  # of the first episode. Each is twice as long as the one before
_LAST_EPISODE = 12  # an episode that would fit fewer times than this into the rest of the run takes all the rest
_COPIES = 256  # how often the best lane is copied over the worst, in a long episode
_LCG_MULTIPLIER = np.uint64(6364136223846793005)  # Knuth's, for the quickest random number per node
_STATE = record(
    length="f8",  # of this episode, in generations
    last="?",  # whether it is to end with the run
    progress="f8",  # through it, from 0 to 1
    known_best="f8",  # GB's value a generation ago
    energies=f"{LANES}f8",
)


class Rules(NamedTuple):
    graph: Graph
    sweeps: int  # in a generation
    first_length: float
    temperatures: Floats  # through an episode
    quantiles: Array  # of the exponential distribution, shuffled
    ceiling: float  # the largest threshold that the fields' type can hold


class Annealers(NamedTuple):
    state: Array
    x: Array  # per node, a mask of the lanes in which it is 1
    fields: Array  # per node and lane


def rules_for(graph: Graph, work: int, seed: int) -> Rules:
    random, count, number = np.random.default_rng(seed), 2**_TABLE_BITS, graph.linear.dtype
    # Single precision drops the last digits, in which CPUs differ.
    quantiles = random.permutation(-np.log((np.arange(count) + 0.5) / count)).astype(np.float32)
    sweeps = max(8, work // (len(graph.neighbours) + 8 * len(graph.linear) + count // 2))
    return Rules(
        graph=graph,
        sweeps=sweeps,
        first_length=np.ceil(_FIRST_SWEEPS * (1 - 0.9 * graph.bias) / sweeps),
        temperatures=_temperatures(graph, random),
        quantiles=np.resize(quantiles, count + LANES),
        ceiling=float(np.iinfo(number).max) if number.kind == "i" else np.inf,
    )


def _temperatures(graph: Graph, random: np.random.Generator) -> Floats:
    """They fall from one that undoes a local optimum to one at which its weakest bits stay fixed, and then to 0."""
    losses = np.zeros(len(graph.linear))
    descend(graph, random.integers(2, size=len(losses), dtype=np.uint8), losses, 8)
    losses = losses[losses > 0] if losses.any() else np.ones(1)
    scale = losses.mean() * (1 - graph.bias / 2)  # a bias inflates the losses, and needs no heat
    hot, cool = _HOT * scale, _COOL * scale
    cold = min(cool / 2, 0.2 * np.quantile(losses, 0.1))
    tail = np.geomspace(cool, cold, int(20 * min(np.log2(cool) - np.log2(cold), 30)))
    return np.concatenate([np.linspace(hot, cool, 200), tail, np.zeros(8)]).astype(np.float32).astype(float)


def first_annealers(particles: int, graph: Graph) -> Annealers:
    size, state = len(graph.linear), np.zeros(particles, _STATE)
    state["progress"] = 1
    fields = aligned((particles, size * LANES), graph.linear.dtype)
    return Annealers(state, np.zeros((particles, size), np.uint32), fields)


def working_arrays(rules: Rules) -> tuple[Array, Array]:
    """For the thresholds at the present temperature, and for a row of lanes."""
    return np.empty(len(rules.quantiles), rules.graph.linear.dtype), np.empty(LANES, rules.graph.linear.dtype)


def share_of_ones(block: Block, cells: Ints) -> Array:
    shares = block.trials[cells].astype(float)
    shares[:, block.settings.graph.bits] = np.bitwise_count(block.model.x[cells]) / LANES
    return shares


@kernel
def propose(block: Block, generation: int) -> None:
    rules, (thresholds, sums) = block.settings, block.scratch
    graph, generations_left = rules.graph, max(1, block.horizon[0] - generation)
    for cell in range(len(block.trials)):
        state, x, fields = block.model.state[cell], block.model.x[cell], block.model.fields[cell]
        key, energies = cell_key(block, cell, generation, rng.PROPOSE), state.energies
        changed = state.progress >= 1
        if changed:
            for node in range(len(x)):
                x[node] = rng.bits32(key, node)
            state.length = max(rules.first_length, 2 * state.length)
            state.progress, state.last = 0.0, True
        elif block.best_score[0, VALUE] < min(state.known_best, block.scores[cell, VALUE]):
            changed, worst = True, np.uint32(np.argmax(energies))
            for node, bit in enumerate(graph.bits):
                x[node] = _with_lane(x[node], worst, block.best[0, bit])
        if changed:
            _measure(graph, x, fields, energies)
        state.known_best = block.best_score[0, VALUE]
        # The horizon is an estimate, so the pace is set anew in each generation.
        state.last &= _LAST_EPISODE * state.length > generations_left
        stride = max(0.0 if state.last else 1 / state.length, (1 - state.progress) / generations_left) + 1e-12
        for sweep in range(1, rules.sweeps + 1):
            progress = state.progress + stride * sweep / rules.sweeps
            temperature = rules.temperatures[int(min(progress, 1.0) * (len(rules.temperatures) - 1))]
            for i in range(len(thresholds)):
                thresholds[i] = min(temperature * rules.quantiles[i], rules.ceiling)
            _sweep(graph, x, fields, energies, thresholds, sums, rng.bits(key, sweep))
            if rng.uniform(key, -sweep - 1) < min(0.5, _COPIES * stride / rules.sweeps):
                _copy_lane(x, fields, energies, np.argmin(energies), np.argmax(energies))
        state.progress += stride
        best, trial = np.uint32(np.argmin(energies)), block.trials[cell]
        for node, bit in enumerate(graph.bits):
            trial[np.uint64(bit)] = _lane(x[node], best)
        fill_followers(graph, trial)


@kernel(inline=True)
def _lane(mask: Any, lane: Any) -> Any:
    """A lane's bit of a mask."""
    return (mask >> lane) & 1


@kernel(inline=True)
def _with_lane(mask: Any, lane: Any, bit: Any) -> Any:
    """The mask with that lane's bit replaced."""
    return mask ^ ((_lane(mask, lane) ^ bit) << lane)


@kernel(inline=True)
def _sweep(
    graph: Graph, x: Array, fields: Array, energies: Floats, thresholds: Array, sums: Array, key: np.uint64
) -> None:
    """Offer each node a flip, in every lane."""
    row = strip_at(0, LANES)
    zeros = filled(sums[row], 0)
    for first in range(0, len(x), graph.safe_run):
        change = zeros
        for node in range(first, min(first + graph.safe_run, len(x))):
            key = key * _LCG_MULTIPLIER + np.uint64(1)
            ones = x[np.uint64(node)]
            step = where(flags_of(ones), zeros - 1, 1)
            loss = step * fields[row + node * LANES]
            flipped = loss <= thresholds[row + (key >> np.uint64(64 - _TABLE_BITS))]
            if mask_of(flipped):
                x[np.uint64(node)] = ones ^ mask_of(flipped)
                change += where(flipped, loss, 0)
                _update_neighbours(graph, fields, node, where(flipped, step, 0))
        sums[row] = change
        for lane in range(LANES):
            energies[lane] += sums[lane]


@kernel(inline=True)
def _update_neighbours(graph: Graph, fields: Array, node: int, step: Any) -> None:
    """Tell a node's neighbours that it went up or down by `step`."""
    for edge in range(graph.starts[np.uint64(node)], graph.starts[np.uint64(node + 1)]):
        fields[strip_at(graph.neighbours[np.uint64(edge)] * LANES, LANES)] += step * graph.couplings[np.uint64(edge)]


@kernel(inline=True)
def _measure(graph: Graph, x: Array, fields: Array, energies: Floats) -> None:
    """Work out the fields and energies afresh."""
    for node in range(len(x)):
        fields[strip_at(node * LANES, LANES)] = graph.linear[node]
    for lane in range(LANES):
        energies[lane] = 0.0
    for node in range(len(x)):
        ones, field = x[node], fields[node * LANES : (node + 1) * LANES]
        for lane in range(LANES):
            energies[lane] += field[lane] * _lane(ones, np.uint32(lane))
        _update_neighbours(graph, fields, node, where(flags_of(ones), filled(fields[strip_at(0, LANES)], 1), 0))


@kernel(inline=True)
def _copy_lane(x: Array, fields: Array, energies: Floats, source: int, target: int) -> None:
    energies[target] = energies[source]
    for node in range(len(x)):
        x[node] = _with_lane(x[node], target, _lane(x[node], source))
    for node in range(len(x)):
        fields[np.uint64(node * LANES + target)] = fields[np.uint64(node * LANES + source)]
