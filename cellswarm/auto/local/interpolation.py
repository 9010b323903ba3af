"""A smooth model through scattered evaluations: a polyharmonic spline with a quadratic trend.

Unlike a quadratic fitted by least squares, it does not mistake higher terms for curvature, and it takes any number of
points. With few, its curvature is the least that they allow, as in Powell's methods.
"""

import numpy as np
from scipy.linalg import lapack

from cellswarm.arrays import Floats

_LINEAR, _QUADRATIC = 1e5, 3e3  # the prior variances of the trend's terms, beside the spline's
_NUGGET = 1e-8  # lets the model pass between points that nearly coincide


class Interpolation:
    """`points` lie in the unit ball, and `values` has a column for each function. `near` is the finest scale."""

    def __init__(self, points: Floats, values: Floats, near: float) -> None:
        products = points @ points.T
        squares = products.diagonal()
        kernel = products * (_LINEAR + _QUADRATIC * products) + _LINEAR
        kernel -= _fifth_power_of_root(np.maximum(squares[:, None] + squares - 2 * products, 0.0))
        kernel.flat[:: len(points) + 1] += _NUGGET * (squares**2 + near**4)
        *_, weights, singular = lapack.dgesv(kernel.T, values, overwrite_a=True)
        self._weights = weights if not singular and np.isfinite(weights).all() else np.zeros(values.shape)
        self._points, self._squares, self._lengths = points, squares, np.sqrt(squares)

    def gradients(self) -> Floats:
        """At the origin, a row for each function."""
        return (self._weights.T * (_LINEAR + 5 * self._squares * self._lengths)) @ self._points

    def hessian(self, shares: Floats) -> Floats:
        """At the origin, of the functions' weighted sum."""
        weights = self._weights @ shares
        hessian = (self._points.T * (weights * (2 * _QUADRATIC - 15 * self._lengths))) @ self._points
        hessian.flat[:: len(hessian) + 1] -= 5 * weights @ (self._squares * self._lengths)
        return hessian

    def change(self, point: Floats) -> Floats:
        """Of each function, from the origin to this point."""
        products, offsets = self._points @ point, self._points - point
        spline = _fifth_power_of_root((offsets * offsets).sum(axis=1)) - _fifth_power_of_root(self._squares)
        return (products * (_LINEAR + _QUADRATIC * products) - spline) @ self._weights


def _fifth_power_of_root(squares: Floats) -> Floats:
    return squares * squares * np.sqrt(squares)
