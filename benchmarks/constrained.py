"""CEC 2006, through pygmo: `auto` beside SciPy's SLSQP, restarted from random points. Takes a few minutes.

`python -m benchmarks.constrained [SEED…]`. Tuning used seeds 1 and 2. g20 and g22 are left out.
"""

import sys
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pygmo
from scipy.optimize import minimize

import cellswarm
from benchmarks.common import table
from benchmarks.targets import MISSED, Finished, speed_up
from cellswarm.arrays import Floats, Ints

PROBLEMS, BUDGET = [number for number in range(1, 25) if number not in (20, 22)], 5_000
_TOLERANCE = 1e-4  # of the value, and of an equality


class Counted:
    """One run's problem. It raises Finished at the first feasible point that is near enough to the best known."""

    def __init__(self, number: int) -> None:
        definition = pygmo.cec2006(number)
        self._problem = pygmo.problem(definition)
        self.bounds, self.equalities = np.transpose(self._problem.get_bounds()), self._problem.get_nec()
        self._target = self._problem.fitness(definition.best_known())[0] + _TOLERANCE
        self.spent, self.hit = 0, MISSED

    def responses(self, x: Floats) -> Floats:
        """The value, and then margins; two for each equality."""
        self.spent += 1
        value, equal, others = np.split(self._problem.fitness(x.clip(*self.bounds.T)), [1, 1 + self.equalities])
        margins = np.concatenate([equal - _TOLERANCE, -equal - _TOLERANCE, others])
        if value[0] <= self._target and (margins <= 0).all():
            self.hit = self.spent
        if self.hit or self.spent >= BUDGET:
            raise Finished
        return np.append(value, margins)


def auto(problem: Counted, seed: int) -> None:
    optimizer = cellswarm.Optimizer(problem.bounds.tolist(), evaluations=4 * BUDGET, seed=seed)
    while True:
        optimizer.tell([{"fun": row[0], "constraints": row[1:]} for row in map(problem.responses, optimizer.ask())])


def slsqp(problem: Counted, seed: int) -> None:
    """It pays once for each point, and aims a little inside the constraints."""
    random, paid = np.random.default_rng(seed), dict[bytes, Floats]()

    def responses(x: Floats) -> Floats:
        if x.tobytes() not in paid:
            paid[x.tobytes()] = problem.responses(x)
        return paid[x.tobytes()]

    inside = {"type": "ineq", "fun": lambda x: -responses(x)[1:] - 1e-9}
    while True:
        start, options = random.uniform(*problem.bounds.T), {"ftol": 1e-10, "maxiter": 200}
        minimize(
            lambda x: responses(x)[0], start, method="SLSQP", bounds=problem.bounds, constraints=inside, options=options
        )


def hits(optimizer: Callable[[Counted, int], None], seeds: list[int]) -> Ints:
    """By problem and seed."""
    runs = [[Counted(number) for _ in seeds] for number in PROBLEMS]
    for of_problem in runs:
        for problem, seed in zip(of_problem, seeds, strict=True):
            with suppress(Finished):
                optimizer(problem, seed)
    return np.array([[problem.hit for problem in of_problem] for of_problem in runs])


if __name__ == "__main__":
    seeds = [int(seed) for seed in sys.argv[1:]] or [101, 102, 103]
    ours, theirs = hits(auto, seeds), hits(slsqp, seeds)
    rows = ([f"g{number:02}", *sides] for number, *sides in zip(PROBLEMS, ours.tolist(), theirs.tolist(), strict=True))
    table([f"Evaluations; {MISSED} is a miss", "auto", "SLSQP"], rows)
    solved = f"auto solves {np.count_nonzero(ours)} of {ours.size} and SLSQP {np.count_nonzero(theirs)}"
    print(f"\n{solved}. The speed-up is {speed_up(ours, theirs, BUDGET):.2f}.")
