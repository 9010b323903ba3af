"""A max-cut or QUBO instance, laid out for annealing: minimise sum(linear * x) + sum(couplings * x[i] * x[j])."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.objectives.instance.quadratic import Quadratic
from cellswarm.objectives.instance.weights import proportions


class Graph(NamedTuple):
    """A bit's *field* is the energy that its being 1 adds: its linear term, and its couplings to other ones."""

    linear: Array  # in the narrowest type that holds every field
    starts: Ints  # bit i's neighbours and couplings are [starts[i] : starts[i + 1]]
    neighbours: Array
    couplings: Array
    safe_run: int  # how many fields can be added up in that type
    typical: float  # the size of a field at a random point
    smallest: float  # of the terms


def graph_of(terms: Quadratic, sign: float) -> Graph:
    size, weights, apart = terms.size, sign * proportions(terms.weights), terms.left != terms.right
    left, right, pairs = terms.left[apart], terms.right[apart], weights[apart]
    if terms.cut:  # an edge is cut by x + y - 2xy
        linear, pairs = np.bincount(left, pairs, size) + np.bincount(right, pairs, size), -2 * pairs
    else:
        linear = np.bincount(terms.left[~apart], weights[~apart], size)
    half = sparse.csr_array((pairs, (left, right)), shape=(size, size))
    matrix = half + half.T
    mean, reach = linear + matrix.sum(axis=1) / 2, abs(matrix).sum(axis=1) / 2
    largest = max((np.abs(mean) + reach).max(), np.abs(matrix.data).max(initial=1))
    number, room = next((kind, room) for kind, room in _NUMBERS if largest <= room)
    return Graph(
        linear=linear.astype(number),
        starts=matrix.indptr.astype(np.int64),
        neighbours=matrix.indices.astype(np.uint32),
        couplings=matrix.data.astype(number),
        safe_run=int(min(room / largest, size)),
        typical=_typical(np.sqrt(mean**2 + matrix.power(2).sum(axis=1) / 4)),
        smallest=float(np.abs(weights[weights != 0]).min(initial=largest)),
    )


_NUMBERS = (np.int16, 2**15 - 1), (np.int32, 2**31 - 1), (np.float64, np.inf)


def _typical(sizes: Floats) -> float:
    return float(sizes.sum() / max(1, np.count_nonzero(sizes)))
