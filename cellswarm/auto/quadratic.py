"""A quadratic model of the latest evaluations, after N. Hansen, "A Global Surrogate Assisted CMA-ES" (2019)."""

import math
from functools import cache

import numpy as np
from scipy.linalg import blas, lapack

from cellswarm.arrays import Floats, Ints
from cellswarm.compiling import kernel

MOST_GENES = 24  # a fit's cost grows as their sixth power
_RIDGE = 1e-11


@cache
def _terms(genes: int) -> tuple[Ints, Ints]:
    """A term is the product of two coordinates, of which the last is the constant 1. Returns both of each term."""
    rows, columns = np.triu_indices(genes, 1)
    each = np.arange(genes)
    return np.concatenate([[genes], each, each, rows]), np.concatenate([np.full(genes + 1, genes), each, columns])


class Quadratic:
    """Linear, then with squares, then with all products, as the points allow."""

    def __init__(self, genes: int) -> None:
        self._genes = genes
        self._first, self._second = _terms(genes)
        self.terms = len(self._first)
        self._form = np.zeros((genes + 1, genes + 1))
        """The Hessian, bordered by the gradient."""

    def fit(self, points: Floats, values: Floats) -> bool:
        """By least squares, in which better points count more. Returns whether that worked."""
        count, genes = len(points), self._genes
        terms = self._terms_for(count)
        coordinates, rises, design = np.empty((genes + 1, count)), np.empty(count), np.empty((terms, count))
        _weigh_by_rank(points, values, values.argsort(), coordinates, rises)
        _multiply_pairs(coordinates, self._first, self._second, design)
        gram = blas.dsyrk(1.0, design.T, trans=True, lower=True)
        gram.ravel("K")[:: terms + 1] *= 1 + _RIDGE
        _, coefficients, faulty = lapack.dposv(gram, design.dot(rises), True, True)
        self._form.fill(0.0)
        finite: bool = _add_to_form(coefficients, self._first, self._second, self._form)
        return finite and not faulty

    def _terms_for(self, points: int) -> int:
        for terms in (self.terms, 2 * self._genes + 1):
            if points > 1.1 * terms:
                return terms
        return self._genes + 1

    def predict(self, points: Floats) -> Floats:
        """Up to a constant."""
        values = np.zeros(len(points))
        _add_predictions(self._form, points, values)
        return values

    def minimum(self, radius: float) -> Floats:
        """The model's minimum, or a point toward it within a radius of the origin."""
        hessian, gradient = self._form[:-1, :-1], self._form[-1, :-1]
        _, ascent, faulty = lapack.dposv(hessian, gradient)
        if faulty:
            curvatures, axes, _ = lapack.dsyev(hessian)
            slopes = gradient.dot(axes)
            ascent = axes.dot(slopes / (np.abs(curvatures) + math.sqrt(slopes.dot(slopes)) / radius))
        length = math.sqrt(ascent.dot(ascent))
        return ascent * (-radius / max(length, radius)) if length < np.inf else np.zeros(self._genes)


@kernel
def _weigh_by_rank(points: Floats, values: Floats, order: Ints, coordinates: Floats, rises: Floats) -> None:
    """A column for each point. Its coordinates get the root of its weight, so that their products get the weight."""
    count, genes = points.shape
    for rank in range(count):
        weight = 1 - 0.95 * rank / count
        rises[rank] = weight * (values[order[rank]] - values[order[0]])
        coordinates[genes, rank] = root = math.sqrt(weight)
        for gene in range(genes):
            coordinates[gene, rank] = root * points[order[rank], gene]


@kernel
def _multiply_pairs(coordinates: Floats, first: Ints, second: Ints, design: Floats) -> None:
    for term in range(len(design)):
        left, right = first[term], second[term]
        for point in range(design.shape[1]):
            design[term, point] = coordinates[left, point] * coordinates[right, point]


@kernel
def _add_to_form(coefficients: Floats, first: Ints, second: Ints, form: Floats) -> bool:
    """Returns whether all coefficients are finite."""
    finite = True
    for term in range(len(coefficients)):
        form[first[term], second[term]] += coefficients[term]
        form[second[term], first[term]] += coefficients[term]
        finite &= math.isfinite(coefficients[term])
    return finite


@kernel
def _add_predictions(form: Floats, points: Floats, values: Floats) -> None:
    count, genes = points.shape
    for row in range(count):
        for gene in range(genes):
            slope = form[genes, gene] + 0.5 * form[gene, gene] * points[row, gene]
            for other in range(gene):
                slope += form[gene, other] * points[row, other]
            values[row] += slope * points[row, gene]
