"""Bits under constraints that the function returns, against the optimum by SciPy's `milp`. Takes a few minutes.

`python -m benchmarks.constrained_bits`. Tuning used the instances 1 to 3.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

import cellswarm
from benchmarks.common import table
from cellswarm.arrays import Floats

_INSTANCES = range(101, 104)


class Program(NamedTuple):
    """Minimise costs @ x, subject to rows @ x <= limits."""

    costs: Floats
    rows: Floats
    limits: Floats

    def responses(self, x: Floats) -> dict[str, object]:
        return {"fun": float(self.costs @ x), "constraints": self.rows @ x - self.limits}

    def optimum(self) -> float:
        limits = LinearConstraint(self.rows, ub=self.limits)
        return float(
            milp(self.costs, integrality=1, bounds=Bounds(0, 1), constraints=limits, options={"presolve": False}).fun
        )


def knapsack(instance: int, items: int = 100, limits: int = 5) -> Program:
    """Profits follow the weights, as in Chu and Beasley's instances."""
    random = np.random.default_rng(instance)
    weights = random.integers(1, 1001, (limits, items)).astype(float)
    profits = (weights.mean(axis=0) + 500 * random.random(items)).round()
    return Program(-profits, weights, (weights.sum(axis=1) * (1 + instance % 3) / 4).round())


def set_cover(instance: int, elements: int = 60, sets: int = 150) -> Program:
    random = np.random.default_rng(instance)
    covers = random.random((elements, sets)) < 0.05
    covers[np.arange(elements), random.integers(sets, size=elements)] = True
    return Program(random.integers(1, 101, sets).astype(float), -covers.astype(float), -np.ones(elements))


def gap(program: Program, optimum: float, method: str, evaluations: int | None) -> float:
    """In percent."""
    bits = cellswarm.Bits(len(program.costs))
    result = cellswarm.minimize(program.responses, bits, method=method, evaluations=evaluations, seed=1)
    return 100 * (result.fun - optimum) / abs(optimum) if result.feasible else np.inf


def row(name: str, make: Callable[[int], Program]) -> list[object]:
    solved = [(program, program.optimum()) for program in map(make, _INSTANCES)]
    runs = ("auto", 200), ("adaptive-la-pso", None)
    gaps = [[gap(*each, *run) for each in solved] for run in runs]
    return [name, *(f"{np.mean(each):.2f}% ({max(each):.2f}%)" for each in gaps)]


if __name__ == "__main__":
    problems = {"Knapsack, 100 items and 5 limits": knapsack, "Set cover, 150 sets": set_cover}
    header = ["Mean gap (worst)", "auto, 200 evaluations", "adaptive-la-pso, 20,000"]
    table(header, (row(*problem) for problem in problems.items()))
