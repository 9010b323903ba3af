"""Responses that are exactly linear or quadratic, as many constraints are. A few points then tell all about them."""

import numpy as np

from cellswarm.arrays import Floats

_LINEAR, _ROUND, _SEPARABLE, _QUADRATIC, _NONE = range(5)
_EXACT = 1e-10  # of the largest change


class Polynomial:
    """It tries the simplest form that the points have not yet refuted."""

    def __init__(self) -> None:
        self._form = _LINEAR
        self.confirmed = False
        """Whether the last fit was exact at more points than it has terms."""

    def fit(self, offsets: Floats, changes: Floats, error: float) -> tuple[Floats, Floats] | None:
        """The gradient and the Hessian, if a form fits to within the error."""
        count, genes = offsets.shape
        self.confirmed = False
        while self._form != _NONE and count >= (terms := self._terms(genes)):
            if count == terms and self._form != _ROUND:
                return None
            design = np.hstack([offsets, self._products(offsets)])
            coefficients, _, rank, _ = np.linalg.lstsq(design, changes, rcond=1e-7)
            if rank < terms:
                return None
            if np.abs(design @ coefficients - changes).max() <= _EXACT * np.abs(changes).max() + error:
                self.confirmed = count > terms
                return coefficients[:genes], self._hessian(coefficients[genes:], genes)
            self._form += 1
        return None

    def _terms(self, genes: int) -> int:
        return genes + (0, 1, genes, genes * (genes + 1) // 2)[self._form]

    def _products(self, offsets: Floats) -> Floats:
        if self._form == _LINEAR:
            return offsets[:, :0]
        if self._form == _QUADRATIC:
            first, second = np.triu_indices(offsets.shape[1])
            return offsets[:, first] * offsets[:, second]
        squares = offsets * offsets
        return squares if self._form == _SEPARABLE else squares.sum(axis=1, keepdims=True)

    def _hessian(self, coefficients: Floats, genes: int) -> Floats:
        half = np.zeros((genes, genes))
        if self._form != _LINEAR:
            half[np.triu_indices(genes) if self._form == _QUADRATIC else np.diag_indices(genes)] = coefficients
        return half + half.T
