"""A local model of all objectives and margins: cubic radial basis functions, with a polynomial that suits each."""

import numpy as np
from scipy.linalg import lapack

from cellswarm.arrays import Floats, Ints
from cellswarm.compiling import kernel

_LINEAR, _QUADRATIC, _NUGGET = 1e3, 1e3, 1e-10  # weights in the kernel
_SEPARATION, _LEAST_SEPARATION = 0.2, 1e-5
_SHORTLIST = 12  # times the points of a model


def neighbours_of(centre: int, places: Floats, usable: Ints, count: int) -> Ints:
    """The centre and the nearest rows, except each that lies much closer to a nearer one than to the centre."""
    offsets = places[usable] - places[centre]
    squares = np.einsum("ij,ij->i", offsets, offsets)
    last = min(len(squares), _SHORTLIST * count) - 1
    near = np.flatnonzero(squares <= np.partition(squares, last)[last])
    near = near[np.argsort(squares[near], kind="stable")]
    chosen = np.empty(count, np.int64)
    return usable[near[chosen[: _spread_out(offsets[near], squares[near], chosen)]]]


@kernel
def _spread_out(offsets: Floats, squares: Floats, chosen: Ints) -> int:
    count = 0
    for row in range(len(offsets)):
        room, crowded = max(_SEPARATION**2 * squares[row], _LEAST_SEPARATION**2), False
        for other in range(count - 1, -1, -1):
            square = 0.0
            for gene in range(offsets.shape[1]):
                square += (offsets[row, gene] - offsets[chosen[other], gene]) ** 2
            if square < room:
                crowded = True
                break
        if not crowded:
            chosen[count], count = row, count + 1
            if count == len(chosen):
                break
    return count


class LocalModel:
    """The first of its places is the centre. Each response gets the polynomial that best predicts left-out points."""

    def __init__(self, places: Floats, responses: Floats) -> None:
        self._centre, self._level = places[0], responses[0]
        self.distances = np.linalg.norm(places - self._centre, axis=1)
        self._radius = max(self.distances.max(), 1e-300)
        self._nodes = nodes = (places - self._centre) / self._radius
        self._squares, self._lengths = nodes**2, (nodes**2).sum(axis=1)
        products, changes = nodes @ nodes.T, responses - self._level
        linear = self._spans(nodes, products) ** 3 + _LINEAR * (1 + products) + _NUGGET * np.eye(len(nodes))
        separable, full = _QUADRATIC * self._squares @ self._squares.T, _QUADRATIC * products**2
        weights, errors = np.zeros((3, *changes.shape)), np.zeros((3, changes.shape[1]))
        closeness = 1 / (self._lengths + np.median(self._lengths) + 1e-300)
        for kind, matrix in enumerate((linear, linear + separable, linear + full)):
            inverse = lapack.dgetri(*lapack.dgetrf(matrix)[:2])[0]
            weights[kind] = inverse @ changes
            errors[kind] = closeness @ np.abs(weights[kind] / inverse.diagonal()[:, None]) / closeness.sum()
        kinds, columns = np.nan_to_num(errors, nan=np.inf).argmin(axis=0), np.arange(changes.shape[1])
        self.errors = np.nan_to_num(errors[kinds, columns], posinf=0.0)
        """Of each response, at a typical point that was left out."""
        self._weights = np.nan_to_num(weights[kinds, :, columns].T, posinf=0.0, neginf=0.0)
        self._level = self._level + _LINEAR * self._weights.sum(axis=0)
        self._slopes = _LINEAR * nodes.T @ self._weights
        self._bends = _QUADRATIC * self._squares.T @ (self._weights * (kinds == 1))
        self._full_weights = _QUADRATIC * self._weights * (kinds == 2)

    def _spans(self, nodes: Floats, products: Floats) -> Floats:
        return np.sqrt(np.maximum((nodes**2).sum(axis=1)[:, None] + self._lengths - 2 * products, 0.0))

    def predict(self, places: Floats) -> Floats:
        nodes = (places - self._centre) / self._radius
        products = nodes @ self._nodes.T
        spans = self._spans(nodes, products)
        polynomial = self._level + nodes @ self._slopes + nodes**2 @ self._bends + products**2 @ self._full_weights
        return polynomial + (spans * spans * spans) @ self._weights

    def slopes(self, place: Floats) -> Floats:
        """A row per response."""
        node = (place - self._centre) / self._radius
        offsets = node - self._nodes
        radial = (3 * offsets.T * np.sqrt((offsets**2).sum(axis=1))) @ self._weights
        quadratic = node[:, None] * self._bends + (self._nodes.T * (self._nodes @ node)) @ self._full_weights
        return (radial + self._slopes + 2 * quadratic).T / self._radius
