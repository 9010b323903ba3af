"""New evaluations that a search needs after 200 known trials and a widened bound, beside a fresh start.

`python -m benchmarks.known` takes about two minutes. The earlier run has the same seed, and a box in which the first
variable has only half of its range: the half with the optimum, or the other.
"""

from collections.abc import Iterator

import ioh
import numpy as np

import cellswarm
from benchmarks.common import table
from benchmarks.targets import MISSED, TARGETS, Suite, share_reached, speed_up
from cellswarm.arrays import Array, Ints

EARLIER = 200
SUITE = Suite(range(1, 25), (71, 72, 73), 8, 2_000)  # tuning used instances 1 to 10 only


def hits(method: str, function: int, instance: int, inside: bool | None) -> tuple[Ints, Array]:
    """The new evaluation of each hit, and which targets the known trials had reached. `inside=None` starts afresh."""
    problem, (low, high) = ioh.get_problem(function, instance, SUITE.dimensions), SUITE.box
    bounds, levels, values = [SUITE.box] * SUITE.dimensions, problem.optimum.y + TARGETS, []
    settings = {"method": method, "seed": 100 * function + instance, "shards": 0}
    had = np.zeros(len(TARGETS), bool)
    if inside is not None:
        half = (0.0, high) if (problem.optimum.x[0] > 0) == inside else (low, 0.0)
        earlier = cellswarm.minimize(lambda x: problem(x), [half, *bounds[1:]], evaluations=EARLIER, **settings)
        settings["known"], had = earlier.trials, earlier.fun <= levels

    def recorded(x: Array) -> float:
        values.append(problem(x))
        return values[-1]

    cellswarm.minimize(recorded, bounds, evaluations=SUITE.budget, target=levels[-1], **settings)
    reached = np.array([np.inf, *values])[:, None] <= levels
    return np.where(had, 1, np.where(reached.any(axis=0), reached.argmax(axis=0), MISSED)), had


def measure(method: str, inside: bool | None) -> tuple[Ints, Array]:
    runs = [hits(method, function, instance, inside) for function in SUITE.functions for instance in SUITE.instances]
    return np.array([run[0] for run in runs]), np.array([run[1] for run in runs])


def rows(method: str) -> Iterator[list[object]]:
    fresh, _ = measure(method, None)
    for place, inside in (("inside", True), ("outside", False)):
        ours, had = measure(method, inside)
        gains = speed_up(ours, fresh, SUITE.budget), speed_up(ours[~had], fresh[~had], SUITE.budget)
        yield [method, place, share_reached(fresh), share_reached(ours), *gains]


if __name__ == "__main__":
    columns = ["Reached afresh", "With known trials", "Fewer evaluations by", "On targets not yet reached"]
    table(["Method", "Optimum", *columns], (row for method in ("auto", "correlated-cla-ec") for row in rows(method)))
