"""CEC 2006, through pygmo, and COCO's `bbob-constrained`, as problems that count their evaluations."""

from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import cocoex
import numpy as np
import pygmo

from benchmarks.targets import MISSED, TARGETS, Finished
from cellswarm.arrays import Floats

CEC_PROBLEMS = [number for number in range(1, 25) if number not in (20, 22)]
COCO_FUNCTIONS = range(1, 55)
_TOLERANCE = 1e-4  # in CEC 2006: of the value, and of an equality
_COCO_TARGETS = TARGETS[:41]  # down to 1e-6


class Counted:
    """One run's problem. Only a feasible point hits a level. It raises Finished at the last level, or the budget."""

    def __init__(self, responses: Callable[[Floats], Floats], bounds: Floats, levels: Floats, budget: int) -> None:
        self._responses, self.bounds, self._levels, self.budget = responses, bounds, levels, budget
        self.spent, self.hits = 0, np.full(len(levels), MISSED)

    def responses(self, x: Floats) -> Floats:
        """The value, and then the margins."""
        self.spent += 1
        responses = self._responses(x.clip(*self.bounds.T))
        if (responses[1:] <= 0).all():
            self.hits[(self.hits == MISSED) & (responses[0] <= self._levels)] = self.spent
        if self.hits[-1] != MISSED or self.spent >= self.budget:
            raise Finished
        return responses


def cec_2006(number: int, budget: int) -> Counted:
    """An equality is two margins."""
    definition = pygmo.cec2006(number)
    problem = pygmo.problem(definition)

    def responses(x: Floats) -> Floats:
        value, equal, others = np.split(problem.fitness(x), [1, 1 + problem.get_nec()])
        return np.concatenate([value, equal - _TOLERANCE, -equal - _TOLERANCE, others])

    level = problem.fitness(definition.best_known())[:1] + _TOLERANCE
    return Counted(responses, np.transpose(problem.get_bounds()), level, budget)


def bbob_constrained(function: int, dimensions: int, instance: int, budget: int) -> Counted:
    suite = cocoex.Suite("bbob-constrained", f"instances:{instance}", f"dimensions:{dimensions}")
    problem = suite.get_problem_by_function_dimension_instance(function, dimensions, instance)
    with TemporaryDirectory() as folder, chdir(folder):  # COCO tells the optimum only by writing a file
        problem._best_parameter("print")
        optimum = problem(np.loadtxt(next(Path().iterdir())))

    def responses(x: Floats, _keeps_the_problem_alive: object = suite) -> Floats:
        return np.append(problem(x), problem.constraint(x))

    bounds = np.column_stack([problem.lower_bounds, problem.upper_bounds])
    return Counted(responses, bounds, optimum + _COCO_TARGETS, budget)
