"""What printed digits and jitter cost `auto`, in evaluations. Takes about a minute.

`python -m benchmarks.inexact [INSTANCE…]`. Tuning used BBOB's instances 1 and 2, and the spring's seeds 1 to 21.
"""

import math
import sys

import ioh
import numpy as np

import cellswarm
from benchmarks.common import table
from benchmarks.inexact_problems import (
    BLURS,
    Blur,
    exact,
    spring_evaluations,
)
from benchmarks.targets import MISSED, TARGETS, share_reached, speed_up
from cellswarm.arrays import Ints

_DIMENSIONS, _BUDGET = 5, 1_000
_VISIBLE = 10  # units of the last digit: the least distance from the optimum that counts as a target


def hits(blur: Blur, function: int, instance: int) -> Ints:
    """The evaluation at which the true value first reaches each target."""
    problem, gaps = ioh.get_problem(function, instance, _DIMENSIONS), []
    optimizer = cellswarm.Optimizer([(-5, 5)] * _DIMENSIONS, evaluations=_BUDGET, seed=100 * function + instance)
    while not optimizer.done and min(gaps[-20:], default=1) > TARGETS[-1]:
        points = optimizer.ask()
        values = problem(points.tolist())
        gaps += [value - problem.optimum.y for value in values]
        optimizer.tell(map(blur, values, points))
    reached = np.array(gaps)[:, None] <= TARGETS
    return np.where(reached.any(axis=0), reached.argmax(axis=0) + 1, MISSED)


def visible(digits: int, function: int, instance: int) -> np.ndarray:
    optimum = ioh.get_problem(function, instance, _DIMENSIONS).optimum.y
    return _VISIBLE * 10.0 ** (math.floor(math.log10(abs(optimum))) + 1 - digits) <= TARGETS


def main(instances: list[int], seeds: range) -> None:
    runs = [(function, instance) for function in range(1, 25) for instance in instances]
    precise, rows = np.array([hits(exact, *run) for run in runs]), []
    for name, blur in BLURS.items():
        shown = np.array([visible(blur.args[0], *run) for run in runs])
        ours, full = np.array([hits(blur, *run) for run in runs])[shown], precise[shown]
        shares = f"{share_reached(ours):.2f} ({share_reached(full):.2f})"
        rows.append([name, speed_up(full, ours, _BUDGET), shares, spring_evaluations(blur, seeds)])
    rows.append(["exact", 1.0, "", spring_evaluations(exact, seeds)])
    table(["Responses", "BBOB, times the evaluations", "Targets reached (if exact)", "Spring, median"], rows)


if __name__ == "__main__":
    main([int(instance) for instance in sys.argv[1:]] or [71, 72, 73, 74], range(101, 142))
