"""What `auto` itself costs per evaluation, beside SciPy's differential evolution: 100,000 calls in 10 dimensions."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import differential_evolution

import cellswarm
from benchmarks.common import fastest, table
from cellswarm.arrays import Floats

_EVALUATIONS, _BOUNDS = 100_000, [(-5, 7)] * 10
_SCIPY_POPULATION = 150
OBJECTIVES = {"x @ x": lambda x: x @ x, "x[0]": lambda x: x[0], "abs(x).sum()": lambda x: np.abs(x).sum()}


def scipy_seconds(objective: Callable[[Floats], float]) -> float:
    """A negative tolerance keeps it from stopping early."""
    generations = _EVALUATIONS // _SCIPY_POPULATION
    run = partial(differential_evolution, objective, _BOUNDS, maxiter=generations, tol=0, atol=-1, polish=False, rng=1)
    return fastest(run, 2) / (_SCIPY_POPULATION * (generations + 1))


def our_seconds(objective: Callable[[Floats], float], method: str) -> float:
    run = partial(cellswarm.minimize, objective, _BOUNDS, method=method, evaluations=_EVALUATIONS, seed=1, shards=0)
    return fastest(run) / _EVALUATIONS


def row(name: str) -> list[object]:
    objective = OBJECTIVES[name]
    scipy, auto = scipy_seconds(objective), our_seconds(objective, "auto")
    return [name, 1e6 * scipy, 1e6 * auto, auto / scipy, 1e6 * our_seconds(objective, "correlated-cla-ec")]


if __name__ == "__main__":
    table(["Objective", "SciPy DE, µs", "auto, µs", "auto ÷ SciPy", "correlated-cla-ec, µs"], map(row, OBJECTIVES))
