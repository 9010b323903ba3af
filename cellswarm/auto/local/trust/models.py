"""A model of each response around the centre: an exact polynomial where one fits, and otherwise a Gaussian process."""

import math
from collections import defaultdict

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.auto.local.trust.polynomial import Polynomial
from cellswarm.auto.local.trust.process import Process, components

_DECISIVE = 4.0  # a difference in the logarithm of the likelihood


class _Offsets:
    """The points as a process sees them, if it follows only some of the genes."""

    def __init__(self, moves: Floats, from_move: Floats) -> None:
        self.from_move, self.offsets = from_move, moves @ from_move.T
        self.pairs = components(self.offsets)


class Models:
    """A *step* is a move in the metric, in radii. `to_move` turns it into a move of the genes."""

    def __init__(self, dependence: Array) -> None:
        count, genes = dependence.shape
        self._dependence = dependence
        self._polynomials, self._processes = [Polynomial() for _ in range(count)], [Process() for _ in range(count)]
        self._rivals: dict[int, Process] = defaultdict(Process)
        """Processes on all genes, for the responses that seem to depend on fewer. A maximum often only seems to."""
        self.gradients, self.hessians = np.zeros((count, genes)), np.zeros((count, genes, genes))
        """By the step."""
        self._to_offset: dict[int, Floats] = {}
        """For each response that a process models: the matrix that turns a step into one of its offsets."""

    @property
    def exact(self) -> bool:
        return all(polynomial.confirmed for polynomial in self._polynomials)

    def fit(self, moves: Floats, changes: Floats, errors: Floats, whitening: Floats, to_move: Floats) -> None:
        """To the responses' changes from the centre. `whitening` gives the nearer moves a length of about 1."""
        genes, self._to_offset = len(to_move), {}
        unit = math.sqrt((to_move * to_move).sum() / ((whitening @ to_move) ** 2).sum())
        self._moves, self._from_move = moves, np.concatenate([whitening, np.eye(genes) / unit])
        self._offsets: dict[bytes, _Offsets] = {}
        to_genes = np.linalg.inv(whitening) / unit
        for response, depends in enumerate(self._dependence):
            polynomial, column = self._polynomials[response], changes[:, response]
            if exact := polynomial.fit(moves[:, depends] / unit, column, errors[response]):
                (gradient, hessian), to_offset = exact, to_move[depends] / unit
            else:
                self._to_offset[response] = self._fit_process(response, column).from_move @ to_move
                gradient, hessian = self._processes[response].derivatives(to_genes)
                to_offset = self._to_offset[response][:genes]
            self.gradients[response], self.hessians[response] = gradient @ to_offset, to_offset.T @ hessian @ to_offset

    def _fit_process(self, response: int, changes: Floats) -> _Offsets:
        depends, process = self._dependence[response], self._processes[response]
        seen = self._seen_along(depends)
        process.fit(seen.offsets, seen.pairs, changes)
        if depends.all():
            return seen
        whole, rival = self._seen_along(np.ones_like(depends)), self._rivals[response]
        rival.fit(whole.offsets, whole.pairs, changes)
        if not rival.log_likelihood > process.log_likelihood + _DECISIVE:
            return seen
        self._dependence[response], self._processes[response] = True, rival
        return whole

    def _seen_along(self, genes: Array) -> _Offsets:
        if (key := genes.tobytes()) not in self._offsets:
            self._offsets[key] = _Offsets(self._moves, self._from_move * genes)
        return self._offsets[key]

    def quadratic_changes(self, step: Floats) -> Floats:
        return (self.gradients + 0.5 * self.hessians @ step) @ step

    def predict(self, step: Floats) -> tuple[Floats, Floats]:
        """Each response's expected change, with the terms past the quadratic ones, and its deviation."""
        changes, deviations = self.quadratic_changes(step), np.zeros(len(self.gradients))
        for response, to_offset in self._to_offset.items():
            changes[response], deviations[response] = self._processes[response].predict(to_offset @ step)
        return changes, deviations

    def least_known(self, weights: Floats) -> tuple[Floats, float]:
        """The direction in which the slope of the responses' weighted sum is least known, and its deviation."""
        genes = self.gradients.shape[1]
        covariance = np.zeros((genes, genes))
        for response, to_offset in self._to_offset.items():
            if weights[response]:
                weighted = weights[response] * to_offset[:genes]
                covariance += weighted.T @ self._processes[response].gradient_covariance() @ weighted
        variances, axes = np.linalg.eigh(np.nan_to_num(covariance))
        return axes[:, -1], math.sqrt(max(variances[-1], 0.0))
