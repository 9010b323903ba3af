"""The calls that `fit` and restarted `least_squares` make until they reach the best fit."""

import warnings
from contextlib import suppress

import numpy as np
from scipy.optimize import least_squares

import cellswarm
from benchmarks.calibration_problems import Calibration
from cellswarm.arrays import Floats

BUDGET = 10_000


class _Done(BaseException):
    pass


class Counted:
    """The residuals, which end the search when it reaches the target or the budget."""

    def __init__(self, problem: Calibration, budget: int) -> None:
        self._problem, self._budget, self.calls, self.solved = problem, budget, 0, False

    def __call__(self, x: Floats) -> Floats:
        residuals = self._problem.residuals(x)
        self.calls, self.solved = self.calls + 1, bool(residuals @ residuals <= self._problem.target)
        if self.solved or self.calls >= self._budget:
            raise _Done
        return residuals


def calls_of_fit(problem: Calibration, seed: int, budget: int = BUDGET) -> int | None:
    counted = Counted(problem, budget)
    with suppress(_Done), warnings.catch_warnings(action="ignore"):
        cellswarm.fit(counted, problem.bounds, seed=seed, evaluations=budget)
    return counted.calls if counted.solved else None


def calls_of_scipy(problem: Calibration, seed: int, budget: int = BUDGET) -> int | None:
    """With its defaults, from uniform starts."""
    counted, rng, (low, high) = Counted(problem, budget), np.random.default_rng(seed), np.transpose(problem.bounds)
    with suppress(_Done), warnings.catch_warnings(action="ignore"):
        while True:
            with suppress(ValueError):  # the residuals at the start, or their slopes, are not finite
                least_squares(counted, rng.uniform(low, high), bounds=(low, high))
    return counted.calls if counted.solved else None
