"""A Gaussian process for a response's change from the centre, which learns what kind of function the response is.

Its covariance is a sum of *components*: the terms of a Taylor series, splines for what they leave over, and noise. Each
fit moves the components' variances toward those that make the data likeliest, by MacKay's rule.
"""

import math

import numpy as np
from scipy.linalg import lapack

from cellswarm.arrays import Floats
from cellswarm.compiling import kernel

# ROUND is a curvature that is equal in all directions, and SEPARABLE one without products of genes. DISTANT and STEEP
# are noise that grows with a point's distance and with its change, so that far or high points do not bend the model.
LINEAR, ROUND, SEPARABLE, QUADRATIC, SMOOTH, KINKED, DISTANT, NOISE, STEEP = range(9)
_PRIOR = np.log([1.0, 1.0, 0.5, 1.2, 0.02, 0.015, 1e-3, 1e-4, 2e-4])
_PULL = 0.33  # toward the prior, in each fit
_DOUBT = 0.05  # the evidence, in points, below which a component keeps its variance
_STEEPNESS = 3.5  # the power by which a point's variance grows with its change
_MOST_RISE = 12.0  # of a variance's logarithm above the prior
_NUGGETS = (1e-13, 1e-9, 1e-5, 1.0)  # as shares of the diagonal; the first that lets the covariance be factored


@kernel
def _covariances(offsets: Floats, offset: Floats, out: Floats) -> None:
    """A row of components for each of the offsets, paired with the single one."""
    genes = len(offset) // 2
    b = 0.0
    for gene in range(genes):
        b += offset[gene] ** 2
    b = math.sqrt(b)
    for row in range(len(offsets)):
        product = squares = a = apart = 0.0
        for gene in range(genes):
            product += offsets[row, gene] * offset[gene]
            squares += (offsets[row, genes + gene] * offset[genes + gene]) ** 2
            a += offsets[row, gene] ** 2
            apart += (offsets[row, gene] - offset[gene]) ** 2
        a, apart = math.sqrt(a), math.sqrt(apart)
        out[row, LINEAR] = genes * product
        out[row, ROUND] = (a * b) ** 2
        out[row, SEPARABLE] = genes * squares
        out[row, QUADRATIC] = genes * product**2
        # Polyharmonic splines, less their Taylor terms at the centre, to the second order and to the first.
        taylor = a**5 + b**5 - 5 * (a**3 + b**3) * product + (a + b) * (2.5 * (a * b) ** 2 + 7.5 * product**2)
        out[row, SMOOTH] = taylor - apart**5
        out[row, KINKED] = apart**3 - a**3 - b**3 + 3 * (a + b) * product
        out[row, DISTANT] = a**6 if apart == 0 else 0.0
        out[row, STEEP] = 0.0
        out[row, NOISE] = 2.0 if apart == 0 else 1.0  # the centre's own noise is in every change


@kernel
def _all_covariances(offsets: Floats, out: Floats) -> None:
    for row in range(len(offsets)):
        _covariances(offsets[: row + 1], offsets[row], out[row])
        for column in range(row):
            for component in range(out.shape[2]):
                out[column, row, component] = out[row, column, component]


def components(offsets: Floats) -> Floats:
    """Of the covariance of each pair. An offset is given twice in its row: in the metric, and along the genes."""
    out = np.empty((len(offsets), len(offsets), len(_PRIOR)))
    _all_covariances(offsets, out)
    return out


class Process:
    def __init__(self) -> None:
        self._logs = _PRIOR.copy()

    def fit(self, offsets: Floats, pairs: Floats, changes: Floats) -> None:
        """`pairs` holds the offsets' components."""
        count, self._offsets, self._variances = len(changes), offsets, np.exp(self._logs)
        pairs = pairs.reshape(count * count, -1)
        sizes = np.abs(changes)
        pairs[:: count + 1, STEEP] = (
            np.minimum(sizes / (np.median(sizes[: offsets.shape[1]]) + 1e-300), 1e20) ** _STEEPNESS
        )
        covariance = (pairs @ self._variances).reshape(count, count)
        for nugget in _NUGGETS:
            covariance.flat[:: count + 1] *= 1 + nugget
            factor, faulty = lapack.dpotrf(covariance, lower=True)
            if not faulty:
                break
        self._whitener, _ = lapack.dtrtri(factor, lower=True)
        whitened = self._whitener @ changes
        self._weights, self._size = whitened @ self._whitener, max(whitened @ whitened / count, 1e-300)
        seen = (self._weights[:, None] * (self._weights / self._size)).ravel() @ pairs
        expected = (self._whitener.T @ self._whitener).ravel() @ pairs
        _learn(self._logs, seen * self._variances, expected * self._variances)

    @property
    def log_likelihood(self) -> float:
        """Of the last fit's changes, up to a constant."""
        return float(np.log(self._whitener.diagonal()).sum() - len(self._weights) / 2 * np.log(self._size))

    def derivatives(self, to_genes: Floats) -> tuple[Floats, Floats]:
        """The gradient and Hessian at the centre. `to_genes` turns an offset in the metric into one along the genes."""
        genes, variances = len(to_genes), self._variances
        round_offsets, squares = self._offsets[:, :genes], self._weights @ self._offsets**2
        hessian = (round_offsets.T * (2 * genes * variances[QUADRATIC] * self._weights)) @ round_offsets
        hessian += (to_genes.T * (2 * genes * variances[SEPARABLE] * squares[genes:])) @ to_genes
        hessian.flat[:: genes + 1] += 2 * variances[ROUND] * squares[:genes].sum()
        return genes * variances[LINEAR] * self._weights @ round_offsets, hessian

    def predict(self, offset: Floats) -> tuple[float, float]:
        """The change that is expected there, and its deviation."""
        pairs = np.empty((len(self._offsets) + 1, len(_PRIOR)))
        _covariances(np.vstack([self._offsets, offset]), offset, pairs)
        covariances = pairs @ self._variances
        explained = self._whitener @ covariances[:-1]
        unexplained = max(covariances[-1] - explained @ explained, 0.0)
        return float(covariances[:-1] @ self._weights), math.sqrt(self._size * unexplained)

    def gradient_covariance(self) -> Floats:
        genes = self._offsets.shape[1] // 2
        prior = genes * self._variances[LINEAR]
        explained = self._whitener @ self._offsets[:, :genes] * prior
        return self._size * (prior * np.eye(genes) - explained.T @ explained)


@kernel
def _learn(logs: Floats, seen: Floats, expected: Floats) -> None:
    """Only the variances' ratios count, so the largest rise among the smooth components is taken off all."""
    rise = -np.inf
    for component in range(len(logs)):
        ratio = (max(seen[component], 0.0) + _DOUBT) / (max(expected[component], 0.0) + _DOUBT)
        logs[component] += math.log(ratio) if 0 < ratio < np.inf else 0.0
        if component <= SMOOTH:
            rise = max(rise, logs[component] - _PRIOR[component])
    for component in range(len(logs)):
        logs[component] = _PRIOR[component] + (1 - _PULL) * min(logs[component] - _PRIOR[component] - rise, _MOST_RISE)
    # The centre was chosen for being low, so its slope looks less than it is. A model that believed so would stop.
    logs[LINEAR] = _PRIOR[LINEAR]
