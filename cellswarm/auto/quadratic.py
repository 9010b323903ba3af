"""A quadratic model of the latest evaluations, after N. Hansen, "A Global Surrogate Assisted CMA-ES" (2019)."""

import numpy as np
from scipy.linalg import blas, lapack

from cellswarm.arrays import Floats

MOST_GENES = 24  # a fit's cost grows as their sixth power
_RIDGE = 1e-11


class Quadratic:
    """Linear, then with squares, then with all products, as the points allow."""

    def __init__(self, genes: int) -> None:
        self._genes = genes
        rows, columns = np.triu_indices(genes, 1)
        each = np.arange(genes)
        # A term is the product of two coordinates, of which the last is the constant 1.
        self._first = np.concatenate([[genes], each, each, rows])
        self._second = np.concatenate([np.full(genes + 1, genes), each, columns])
        self.terms = len(self._first)
        self._form = np.zeros((genes + 1, genes + 1))

    def fit(self, points: Floats, values: Floats) -> bool:
        """By least squares, in which better points count more. Returns whether that worked."""
        count, genes = len(points), self._genes
        terms = next((size for size in (self.terms, 2 * genes + 1) if count > 1.1 * size), genes + 1)
        first, second = self._first[:terms], self._second[:terms]
        weights = 1 - 0.95 / count * values.argsort().argsort()
        extended = np.ones((genes + 1, count))
        extended[:-1] = points.T
        design = (extended * weights).take(first, axis=0)
        design *= extended.take(second, axis=0)
        gram = blas.dsyrk(1.0, design.T, trans=True, lower=True)
        gram.flat[:: terms + 1] *= 1 + _RIDGE
        _, coefficients, faulty = lapack.dposv(gram, design @ (weights * (values - values.min())), True, True)
        self._form[:] = 0.0
        self._form[first, second] = coefficients
        self._form += self._form.T
        return not faulty and bool(np.isfinite(coefficients).all())

    def predict(self, points: Floats) -> Floats:
        """Up to a constant."""
        return ((0.5 * points @ self._form[:-1, :-1] + self._form[-1, :-1]) * points).sum(axis=1)

    def minimum(self, radius: float) -> Floats:
        """The model's minimum, or a point toward it within a radius of the origin."""
        hessian, gradient = self._form[:-1, :-1], self._form[-1, :-1]
        _, step, faulty = lapack.dposv(hessian, -gradient)
        if faulty:
            curvatures, axes, _ = lapack.dsyev(hessian)
            slopes = gradient @ axes
            step = axes @ (-slopes / (np.abs(curvatures) + np.sqrt(slopes @ slopes) / radius))
        length = np.sqrt(step @ step)
        return step * min(1.0, radius / length) if length < np.inf else np.zeros(self._genes)
