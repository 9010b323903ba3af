"""Suites of real functions, and the measure: at which evaluation a run first reaches each of 51 targets."""

from collections.abc import Callable
from typing import NamedTuple

import ioh
import numpy as np

from cellswarm.arrays import Array, Floats, Ints

TARGETS = 10.0 ** np.linspace(2, -8, 51)  # above the optimum
MISSED = 0


class Finished(Exception):
    """The budget is spent, or the last target reached."""


class Trial:
    """One run's function, which counts. A point outside the box is evaluated at the nearest point inside."""

    def __init__(self, function: ioh.problem.RealSingleObjective, suite: "Suite", seed: int) -> None:
        self.function, self.budget, self.seed = function, suite.budget, seed
        self.dimensions, (self.low, self.high) = suite.dimensions, suite.box
        self.bounds = [suite.box] * suite.dimensions
        self.spent, self.hits = 0, np.full(len(TARGETS), MISSED)
        self._levels = (function.optimum.y + TARGETS).tolist()
        self._reached = 0

    @property
    def finished(self) -> bool:
        return self.spent >= self.budget or self._reached == len(TARGETS)

    def values(self, points: Floats) -> list[float]:
        if self.finished:
            raise Finished
        values = self.function(np.asarray(points).clip(self.low, self.high).tolist())
        for value in values:
            self.spent += 1
            while self._reached < len(TARGETS) and value <= self._levels[self._reached]:
                self.hits[self._reached] = self.spent
                self._reached += 1
            if self.finished:
                raise Finished
        return values

    def value(self, point: Floats) -> float:
        return self.values([point])[0]


Optimizer = Callable[[Trial, int], object]
"""Minimises a trial from a seed. One that returns before the trial is finished is started again."""


class Suite(NamedTuple):
    functions: range
    instances: tuple[int, ...]
    dimensions: int
    budget: int
    box: tuple[float, float] = (-5.0, 5.0)

    def run(self, optimizer: Optimizer) -> Ints:
        """The evaluation of each hit, by function, instance and target."""
        return np.array([[self.hits(optimizer, f, instance) for instance in self.instances] for f in self.functions])

    def hits(self, optimizer: Optimizer, function: int, instance: int) -> Ints:
        if function in _CEC_2022:  # its functions have one instance, so only the seed differs
            problem = ioh.get_problem(function, 1, self.dimensions, ioh.ProblemClass.CEC2022)
        else:
            problem = ioh.get_problem(function, instance, self.dimensions)
        trial = Trial(problem, self, 1000 * (100 * function + instance))
        try:
            for restart in range(self.budget):
                optimizer(trial, trial.seed + restart)
        except Exception:  # some peers wrap Finished in an error of their own
            if not trial.finished:
                raise
        return trial.hits


_BBOB, _CEC_2022 = range(1, 25), range(1001, 1013)
# Tuning used instances 1 to 10 only.
SUITES = {
    "BBOB 10-D": Suite(_BBOB, (71, 72, 73), 10, 50_000),
    "BBOB 10-D, 3,000 evaluations": Suite(_BBOB, (71, 72), 10, 3_000),
    "CEC 2022 10-D": Suite(_CEC_2022, (71, 72, 73), 10, 50_000, (-100.0, 100.0)),
    "BBOB 5-D": Suite(_BBOB, (71, 72, 73), 5, 25_000),
    "BBOB 20-D": Suite(_BBOB, (71, 72), 20, 100_000),
    "BBOB 10-D in [-5, 12]": Suite(_BBOB, (71, 72), 10, 50_000, (-5.0, 12.0)),
}


def share_reached(hits: Array) -> float:
    return float((hits != MISSED).mean())


def speed_up(ours: Array, theirs: Array, budget: float) -> float:
    """The geometric mean of theirs / ours. A miss counts as three budgets; targets that both miss are left out."""
    either = (ours != MISSED) | (theirs != MISSED)
    ours, theirs = (np.where(hits == MISSED, 3 * budget, hits)[either] for hits in (ours, theirs))
    return float(np.exp(np.log(theirs / ours).mean()))
