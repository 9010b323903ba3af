"""What printed digits and jitter cost `auto`, in evaluations. Takes about a minute.

`python -m benchmarks.inexact [INSTANCE…]`. Tuning used BBOB's instances 1 and 2, and the spring's seeds 1 to 21.
"""

import math
import statistics
import sys
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import cellswarm
from benchmarks.common import table
from benchmarks.targets import MISSED, TARGETS, share_reached, speed_up
from cellswarm.arrays import Floats, Ints

Blur = Callable[[float, Floats], float]
"""What a program reports for the true response at a point."""

_DIMENSIONS, _BUDGET = 5, 1_000
_VISIBLE = 10  # units of the last digit: the least distance from the optimum that counts as a target
SPRING_BOUNDS, SPRING_TARGET = [(0.05, 2), (0.25, 1.3), (2, 15)], 1.01 * 0.012665


def exact(response: float, point: Floats) -> float:
    return response


def printed(digits: int, response: float, point: Floats) -> float:
    return float(f"{response:.{digits}g}")


def jittered(digits: int, response: float, point: Floats) -> float:
    """The error is of about one unit of the last digit. It repeats at a point, and differs at the next."""
    return response * (1 + 10.0**-digits * (zlib.crc32(np.append(point, response).tobytes()) / 2**30 - 2))


BLURS = {"7 digits": partial(printed, 7), "5 digits": partial(printed, 5), "jitter of 1e-7": partial(jittered, 7)}


def spring(blur: Blur, x: Floats) -> dict[str, object]:
    d, coil, turns = x
    stress = (4 * coil**2 - d * coil) / (12566 * (coil * d**3 - d**4)) + 1 / (5108 * d * d)
    loads = 2 - coil**3 * turns / (71785 * d**4), stress, 2 - 140.45 * d / (coil**2 * turns), (coil + d) / 1.5
    return {"fun": blur((turns + 2) * coil * d * d, x), "constraints": [blur(load, x) - 1 for load in loads]}


def spring_evaluations(blur: Blur, seeds: range) -> float:
    run = partial(cellswarm.minimize, partial(spring, blur), SPRING_BOUNDS, evaluations=2_000, target=SPRING_TARGET)
    return statistics.median(run(seed=seed).nfev for seed in seeds)


def _bbob(function: int, instance: int) -> Any:
    import ioh  # the tests run the spring without it

    return ioh.get_problem(function, instance, _DIMENSIONS)


def hits(blur: Blur, function: int, instance: int) -> Ints:
    """The evaluation at which the true value first reaches each target."""
    problem, gaps = _bbob(function, instance), []
    optimizer = cellswarm.Optimizer([(-5, 5)] * _DIMENSIONS, evaluations=_BUDGET, seed=100 * function + instance)
    while not optimizer.done and min(gaps[-20:], default=1) > TARGETS[-1]:
        points = optimizer.ask()
        values = problem(points.tolist())
        gaps += [value - problem.optimum.y for value in values]
        optimizer.tell(map(blur, values, points))
    reached = np.array(gaps)[:, None] <= TARGETS
    return np.where(reached.any(axis=0), reached.argmax(axis=0) + 1, MISSED)


def visible(digits: int, function: int, instance: int) -> np.ndarray:
    optimum = _bbob(function, instance).optimum.y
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
    main([int(instance) for instance in sys.argv[1:]] or [71, 72], range(101, 122))
