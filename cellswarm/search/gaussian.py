"""Continuous automata that choose their actions jointly, from one normal distribution.

With the whole ring as neighbourhood, CCLA-EC's rule for the mean is that of CMA-ES. The rules for the covariance
and the step size, and their rates, are CMA-ES's own: N. Hansen, "The CMA Evolution Strategy: A Tutorial" (2016).
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from cellswarm.arrays import Floats
from cellswarm.compiling import kernel
from cellswarm.search.state import Stateful

MOST_CORRELATED = 100  # genes; beyond, each keeps only a variance, so that memory grows as their number


def default_cells(genes: int) -> int:
    return 4 + int(3 * math.log(genes)) + (2 if genes == 1 else 0)


def lower_root(matrix: Floats) -> Floats:
    """The lower triangular root of matrix @ matrix.T."""
    return np.transpose(np.linalg.qr(matrix.T, "r"))


class Rates(NamedTuple):
    weights: Floats  # by rank; negative for the worse half
    parents: int
    mu_eff: float
    c_sigma: float
    d_sigma: float
    c_c: float
    c_1: float
    c_mu: float
    decay: float  # what is left of the covariance before a generation adds to it


@lru_cache(16)
def rates(genes: int, cells: int) -> Rates:
    weights, parents = math.log((cells + 1) / 2) - np.log(np.arange(1, cells + 1)), cells // 2
    mu_eff, mu_eff_worse = (float(part.sum() ** 2 / (part @ part)) for part in (weights[:parents], weights[parents:]))
    haste = 1.0 if genes <= MOST_CORRELATED else (genes + 2) / 3  # variances alone are learned sooner
    c_1 = haste * 2 / ((genes + 1.3) ** 2 + mu_eff)
    c_mu = min(0.99 - c_1, haste * 2 * (mu_eff - 1.75 + 1 / mu_eff) / ((genes + 2) ** 2 + mu_eff))
    unlearning = min(1 + c_1 / c_mu, 1 + 2 * mu_eff_worse / (mu_eff + 2), 0.9 * (1 - c_1 - c_mu) / (genes * c_mu))
    weights[:parents] /= weights[:parents].sum()
    weights[parents:] *= -unlearning / weights[parents:].sum()
    c_sigma = (mu_eff + 2) / (genes + mu_eff + 3)
    d_sigma = 1 + c_sigma + 2 * max(0.0, math.sqrt((mu_eff - 1) / (genes + 1)) - 1)
    c_c = (4 + mu_eff / genes) / (genes + 4 + 2 * mu_eff / genes)
    return Rates(weights, parents, mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu, 1 - c_1 - c_mu * (1 - unlearning))


class Gaussian(Stateful):
    """A trial is mean + sigma * root @ z, for a standard normal *draw* z.

    `root` is the covariance's Cholesky factor, or for many genes only its diagonal. It is updated directly, so
    the covariance, whose condition is the square of the root's, is never formed.
    """

    saved = ("mean", "age", "root", "sigma", "p_sigma", "p_c")

    def __init__(self, genes: int) -> None:
        self._genes, self._joint = genes, genes <= MOST_CORRELATED
        self._identity = np.eye(genes) if self._joint else np.ones(genes)
        self.restart(np.zeros(genes), 1.0)

    def restart(self, mean: Floats, spread: float, root: Floats | None = None) -> None:
        """`spread` is the root mean square of the genes' deviations. Of `root`, only the shape counts."""
        self.mean, self.age = mean.copy(), 0
        self.root = self._identity if root is None else root
        self.root, self.sigma = self.root / math.sqrt((self.root**2).sum() / self._genes), spread
        self.p_sigma, self.p_c = np.zeros(self._genes), np.zeros(self._genes)

    def deviations(self) -> Floats:
        return self.sigma * (np.sqrt(np.vecdot(self.root, self.root)) if self._joint else self.root)

    def points(self, draws: Floats) -> Floats:
        return self.mean + self.sigma * self._shaped(draws)

    def draws(self, points: Floats) -> Floats:
        return self._unshaped(points - self.mean, self.sigma)

    def learn(self, draws: Floats) -> None:
        """From a generation's draws, best first."""
        rate = rates(self._genes, len(draws))
        move = rate.weights[: rate.parents].dot(draws[: rate.parents])
        step = self._shaped(move)
        self.mean, self.age = self.mean + self.sigma * step, self.age + 1
        length = _extend_paths(rate.c_sigma, rate.c_c, rate.mu_eff, self.age, move, step, self.p_sigma, self.p_c)
        self.sigma *= math.exp(min(1.0, rate.c_sigma / rate.d_sigma * (length - 1)))
        directions = np.concatenate([draws, self._unshaped(self.p_c[None], 1.0)])
        weighted = np.empty(directions.shape)
        _weigh(rate.weights, rate.c_mu, rate.c_1, directions, weighted)
        self._reshape(directions, weighted, rate.decay)

    def _reshape(self, directions: Floats, weighted: Floats, decay: float) -> None:
        """Where the covariance was the identity, it becomes decay * I + weighted.T @ directions."""
        if not self._joint:
            self.root = self.root * np.sqrt(decay + (weighted * directions).sum(axis=0))
            return
        change = blas.dgemm(1.0, weighted.T, directions.T, decay, self._identity, trans_b=True)
        factor, faulty = lapack.dpotrf(change, lower=True)
        if not faulty:
            self.root = self.root.dot(factor)

    def _shaped(self, draws: Floats) -> Floats:
        return draws.dot(self.root.T) if self._joint else draws * self.root

    def _unshaped(self, steps: Floats, scale: float) -> Floats:
        if not self._joint:
            return steps / (scale * self.root)
        return blas.dtrsm(1 / scale if scale else np.inf, self.root.T, steps.T, trans_a=True).T


@kernel
def _extend_paths(
    c_sigma: float, c_c: float, mu_eff: float, age: int, move: Floats, step: Floats, p_sigma: Floats, p_c: Floats
) -> float:
    """Add the mean's move to both paths, as a draw and as a step. Returns p_sigma's length, in typical lengths."""
    genes, square = len(move), 0.0
    for gene in range(genes):
        p_sigma[gene] = (1 - c_sigma) * p_sigma[gene] + _gain(c_sigma, mu_eff) * move[gene]
        square += p_sigma[gene] * p_sigma[gene]
    length = math.sqrt(square / genes) / (1 - 1 / (4 * genes) + 1 / (21 * genes * genes))
    steady = length < (1.4 + 2 / (genes + 1)) * math.sqrt(1 - (1 - c_sigma) ** (2.0 * age))
    # While the step size is still growing, the path would stretch the covariance too.
    gain = _gain(c_c, mu_eff) if steady else 0.0
    for gene in range(genes):
        p_c[gene] = (1 - c_c) * p_c[gene] + gain * step[gene]
    return length


@kernel
def _weigh(weights: Floats, c_mu: float, c_1: float, directions: Floats, weighted: Floats) -> None:
    """The directions are the draws, best first, and then the path. A worse draw counts as if of typical length."""
    count, genes = directions.shape
    for row in range(count):
        weight = c_mu * weights[row] if row < count - 1 else c_1
        if weight < 0:
            square = 1e-9
            for gene in range(genes):
                square += directions[row, gene] * directions[row, gene]
            weight *= genes / square
        for gene in range(genes):
            weighted[row, gene] = weight * directions[row, gene]


@kernel(inline=True)
def _gain(rate: float, mu_eff: float) -> float:
    """The factor that keeps a path standard normal while selection is random."""
    return math.sqrt(rate * (2 - rate) * mu_eff)
