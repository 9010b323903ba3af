"""A max-cut or QUBO instance, laid out for annealing: minimise sum(linear * x) + sum(couplings * x[i] * x[j])."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.compiling import kernel
from cellswarm.objectives.instance.quadratic import Quadratic
from cellswarm.objectives.instance.weights import proportions
from swarm.adaptive_la_pso.records import record

_NUMBERS = (np.int16, 2**15 - 1), (np.int32, 2**31 - 1), (np.float64, np.inf)
_WORTH_A_ROUND = 0.01  # the share of the bits that a round must eliminate
_FOLLOWER = record(bit="i8", linear="f8", leaders="2i8", couplings="2f8")


class Graph(NamedTuple):
    """A node's *field* is the energy that its being 1 adds: its linear term, and its couplings to other ones."""

    linear: Array  # in the narrowest type that holds every field
    starts: Ints  # node i's neighbours and couplings are [starts[i] : starts[i + 1]]
    neighbours: Array
    couplings: Array
    safe_run: int  # how many fields can be added up in that type
    bias: float  # the share of the fields' size that does not depend on the other bits
    bits: Ints  # the bit that each node stands for
    followers: Array  # the other bits, whose best values follow from those before them


def graph_of(terms: Quadratic, sign: float) -> Graph:
    size, weights, apart = terms.size, sign * proportions(terms.weights), terms.left != terms.right
    left, right, pairs = terms.left[apart], terms.right[apart], weights[apart]
    if terms.cut:  # an edge is cut by x + y - 2xy
        sums, pairs = np.bincount(left, pairs, size) + np.bincount(right, pairs, size), -2 * pairs
    else:
        sums = np.bincount(terms.left[~apart], weights[~apart], size)
    linear, matrix, bits, followers = _eliminate(sums.astype(float), _symmetric(left, right, pairs, size))
    # In order of degree, the CPU can predict where each loop over neighbours ends.
    order = np.argsort(np.diff(matrix.indptr), kind="stable")
    linear, matrix, bits = linear[order], matrix[order][:, order], bits[order]
    means = linear + matrix.sum(axis=1) / 2
    extremes = np.abs(means) + abs(matrix).sum(axis=1) / 2
    largest = max(extremes.max(initial=1), np.abs(matrix.data).max(initial=1))
    number, room = next((number, room) for number, room in _NUMBERS if largest <= room)
    return Graph(
        linear=linear.astype(number),
        starts=matrix.indptr.astype(np.int64),
        neighbours=matrix.indices.astype(np.uint32),
        couplings=matrix.data.astype(number),
        safe_run=int(min(room / largest, size)),
        bias=float(np.sqrt((means**2).sum() / (1 + (means**2).sum() + (matrix.data**2).sum() / 4))),
        bits=bits,
        followers=followers,
    )


def _symmetric(left: Array, right: Array, couplings: Floats, size: int) -> sparse.csr_array:
    half = sparse.csr_array((couplings, (left, right)), shape=(size, size))
    return half + half.T


def _eliminate(linear: Floats, matrix: sparse.csr_array) -> tuple[Floats, sparse.csr_array, Ints, Array]:
    """Take out the bits with at most two neighbours, which loses nothing.

    At its best such a bit adds min(0, its field), and any function of two bits is a pair of linear terms and a
    coupling. Each round takes bits that are not neighbours.
    """
    bits, rounds, random = np.arange(len(linear)), [np.empty(0, _FOLLOWER)], np.random.default_rng(0)
    while size := len(bits):
        degrees = np.diff(matrix.indptr)
        rank = np.where(degrees <= 2, random.permutation(size), size)
        nodes = np.flatnonzero(degrees <= 2)
        # A missing neighbour is a stand-in node, last in rank, with a coupling of 0.
        edges = np.where(np.arange(2) < degrees[nodes, None], matrix.indptr[nodes, None] + np.arange(2), matrix.nnz)
        leaders, couplings = np.append(matrix.indices, size)[edges], np.append(matrix.data, 0)[edges]
        first_in_rank = rank[nodes] < np.append(rank, size)[leaders].min(axis=1)
        nodes, leaders, couplings = nodes[first_in_rank], leaders[first_in_rank] % size, couplings[first_in_rank]
        if len(nodes) < _WORTH_A_ROUND * size:
            break
        taken = np.empty(len(nodes), _FOLLOWER)
        taken["bit"], taken["linear"] = bits[nodes], linear[nodes]
        taken["leaders"], taken["couplings"] = bits[leaders], couplings
        rounds.append(taken)
        neither, one = np.minimum(0, linear[nodes]), np.minimum(0, linear[nodes, None] + couplings)
        both = np.minimum(0, linear[nodes] + couplings.sum(axis=1))
        linear = linear + np.bincount(leaders.ravel(), (one - neither[:, None]).ravel(), size)
        matrix = matrix + _symmetric(leaders[:, 0], leaders[:, 1], (both - one[:, 0]) - (one[:, 1] - neither), size)
        kept = np.delete(np.arange(size), nodes)
        linear, matrix, bits = linear[kept], matrix[kept][:, kept], bits[kept]
    return linear, matrix, bits, np.concatenate(rounds[::-1])


@kernel(inline=True)
def fill_followers(graph: Graph, x: Array) -> None:
    for follower in graph.followers:
        field = follower.linear
        for side in range(2):
            field += follower.couplings[side] * x[np.uint64(follower.leaders[side])]
        x[np.uint64(follower.bit)] = field < 0


@kernel
def descend(graph: Graph, x: Array, losses: Floats, sweeps: int) -> None:
    """Flip the nodes that gain by it, and note what each would lose by a further flip."""
    for _ in range(sweeps):
        for node in range(len(x)):
            field = np.float64(graph.linear[node])
            for edge in range(graph.starts[node], graph.starts[node + 1]):
                field += graph.couplings[edge] * x[graph.neighbours[edge]]
            x[node], losses[node] = field < 0, abs(field)
