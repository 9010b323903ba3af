"""What a fit's residuals say about it: whether a far better one is likely to exist."""

import math

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.fit.differences import norm

_SIGNIFICANT = 3.0  # standard deviations of a correlation
_FEWEST_TO_JUDGE = 25
_CLOSE = 0.01  # the residuals' length, as a share of a typical parameter's effect


def pattern_in(residuals: Floats) -> float:
    """Their correlation with their neighbours, from 0 for noise to 1. Two series may be interleaved."""
    return max(abs(float(residuals[lag:] @ residuals[:-lag])) for lag in (1, 2)) / (norm(residuals) ** 2 or 1.0)


def _has_pattern(residuals: Floats) -> bool:
    return pattern_in(residuals) > _SIGNIFICANT / math.sqrt(len(residuals))


def is_noise(residuals: Floats) -> bool:
    return len(residuals) >= _FEWEST_TO_JUDGE and not _has_pattern(residuals)


def is_poor(residuals: Floats, effects: Floats) -> bool:
    """`effects` are how much the residuals change when each parameter changes by its own size."""
    return _has_pattern(residuals) and norm(residuals) > _CLOSE * np.sort(effects)[len(effects) // 2]
