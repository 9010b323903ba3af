"""A Gaussian process over the box, with a Matérn 5/2 kernel and a length for each gene."""

import numpy as np
from scipy.linalg import lapack
from scipy.special import ndtr

from cellswarm.arrays import Array, Floats, Ints

_TYPICAL_LENGTH, _LEAST_NOISE = 0.7, 1e-8
_TUNING_STEPS = 6


class Kriging:
    """Unordered genes are at distance 0 or 1. Values should have mean 0 and variance 1."""

    def __init__(self, unordered: Array, noisy: bool) -> None:
        self._unordered = unordered
        # Logarithms of each gene's length, and last of the noise's variance.
        self._prior = np.log(np.append(np.where(unordered, 2, 1) * _TYPICAL_LENGTH, 0.1 if noisy else 1e-4))
        self._prior_variance = np.append(np.ones(len(unordered)), 9.0)
        self._logs = self._prior.copy()

    def fit(self, points: Floats, values: Floats) -> None:
        """A few steps toward the likeliest lengths, from those of the last fit."""
        self._points = points
        squares = self._squares(points, points)
        rates, previous = np.full(len(self._logs), 0.15), np.zeros(len(self._logs))
        for _ in range(_TUNING_STEPS):
            direction = np.sign(self._likelihood_slopes(squares, values))
            rates *= np.where(direction * previous < 0, 0.5, 1.2)
            self._logs, previous = np.clip(self._logs + rates * direction, np.log(_LEAST_NOISE), 4.0), direction
        self._solve(self._distances(squares), values)

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """Means and deviations."""
        covariances = _matern(self._distances(self._squares(points, self._points)))
        explained = ((covariances @ self._whitener.T) ** 2).sum(axis=1)
        return covariances @ self._weights, np.sqrt(self._variance * np.maximum(1 - explained, 1e-12))

    def correlations(self, points: Floats, others: Floats) -> Floats:
        return _matern(self._distances(self._squares(points, others)))

    def _squares(self, points: Floats, others: Floats) -> Floats:
        squares = (points.T[:, :, None] - others.T[:, None, :]) ** 2
        squares[self._unordered] = squares[self._unordered] > 0
        return squares

    def _distances(self, squares: Floats) -> Floats:
        return np.sqrt(np.tensordot(5 * np.exp(-2 * self._logs[:-1]), squares, 1))

    def _solve(self, distances: Floats, values: Floats) -> None:
        factor, _ = lapack.dpotrf(_matern(distances) + np.exp(self._logs[-1]) * np.eye(len(values)), lower=True)
        self._whitener, _ = lapack.dtrtri(factor, lower=True)
        self._weights = (self._whitener @ values) @ self._whitener
        self._variance = values @ self._weights / len(values)

    def _likelihood_slopes(self, squares: Floats, values: Floats) -> Floats:
        distances = self._distances(squares)
        self._solve(distances, values)
        misfit = np.outer(self._weights, self._weights) / self._variance - self._whitener.T @ self._whitener
        by_length = np.tensordot(squares, misfit * (1 + distances) * np.exp(-distances), 2) * 5 / 3
        slopes = np.append(by_length * np.exp(-2 * self._logs[:-1]), np.exp(self._logs[-1]) * misfit.trace()) / 2
        return np.nan_to_num(slopes) - (self._logs - self._prior) / self._prior_variance


def expected_improvement(z: Floats, deviations: Floats) -> Floats:
    """Over a level, at points whose means lie `z` of their deviations below it."""
    return np.asarray(deviations * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi)))


def distinct_rows(points: Floats) -> Ints:
    """The rows in order, without those that nearly repeat an earlier one, as a descent's finite differences do."""
    return np.sort(np.unique(points.round(4), axis=0, return_index=True)[1])


def _matern(distances: Floats) -> Floats:
    return (1 + distances + distances**2 / 3) * np.exp(-distances)
