"""What both descents on models take from a model's curvatures: the damping of a step, and the next metric."""

import math

import numpy as np

from cellswarm.arrays import Floats

_SLOPE_AS_CURVATURE = 0.1  # keeps the metric round where the function is nearly linear
_FLATTEST = 1e-3  # of the greatest curvature, in one change of the metric


def damping(slopes: Floats, curvatures: Floats, radius: float) -> float:
    """What to add to the curvatures, so that the Newton step is about as long as the radius at most.

    It is found by Newton's method on the reciprocal of the step's length, as Moré and Sorensen do.
    """
    added = 0.0
    for _ in range(8):
        step = slopes / (curvatures + added)
        length = math.sqrt(step @ step)
        if not length > 1.1 * radius:
            break
        added += (length / radius - 1) * length * length / float(step @ (step / (curvatures + added)))
    return added


def rounder_metric(curvatures: Floats, axes: Floats, slope: float, rate: float) -> Floats:
    """The factor that moves a metric's root, at that rate, toward one in which the curvatures are equal."""
    curvatures = curvatures + _SLOPE_AS_CURVATURE * slope
    logs = np.log(np.maximum(curvatures / curvatures.max(), _FLATTEST))
    return (axes * np.exp(-0.5 * rate * (logs - logs.mean()))) @ axes.T
