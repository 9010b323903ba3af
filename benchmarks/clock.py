"""Workers on a simulated clock, and the measure: at which time a run first reaches each of BBOB's 51 targets."""

import heapq
from collections.abc import Callable
from typing import NamedTuple, Protocol

import ioh
import numpy as np

from benchmarks.targets import MISSED, TARGETS
from cellswarm.arrays import Floats

DIMENSIONS, LOW, HIGH = 8, -5.0, 5.0
FUNCTIONS = range(1, 25)


class Searcher(Protocol):
    def ask(self, trial: int) -> Floats | None:
        """The point of that trial, or None to leave the worker idle until the next result."""

    def tell(self, trial: int, point: Floats, value: float) -> None: ...


class Setting(NamedTuple):
    """An evaluation takes a lognormal time of mean 1, whose logarithm has the deviation `sigma`."""

    workers: int
    sigma: float
    horizon: int = 300
    instances: tuple[int, ...] = (71, 72, 73)  # tuning used instances 1 to 10 only

    def run(self, create: "Callable[[Setting, int], Searcher]") -> Floats:
        """The time of each hit, by function, instance and target."""
        return np.array([[self.hits(create, f, instance) for instance in self.instances] for f in FUNCTIONS])

    def hits(self, create: "Callable[[Setting, int], Searcher]", function: int, instance: int) -> Floats:
        problem, seed = ioh.get_problem(function, instance, DIMENSIONS), 100 * function + instance
        searcher, durations = create(self, seed), np.random.default_rng([seed, 1])
        levels, hits = (problem.optimum.y + TARGETS).tolist(), np.full(len(TARGETS), float(MISSED))
        under_way: list[tuple[float, int, Floats]] = []
        now, asked, reached = 0.0, 0, 0
        while reached < len(TARGETS):
            while len(under_way) < self.workers and (point := searcher.ask(asked)) is not None:
                heapq.heappush(under_way, (now + durations.lognormal(-(self.sigma**2) / 2, self.sigma), asked, point))
                asked += 1
            now, trial, point = heapq.heappop(under_way)
            if now > self.horizon:
                break
            value = problem(point.clip(LOW, HIGH).tolist())
            searcher.tell(trial, point, value)
            while reached < len(TARGETS) and value <= levels[reached]:
                hits[reached], reached = now, reached + 1
        return hits


def until(hits: Floats, horizon: float) -> Floats:
    """The hits of runs that had ended at an earlier time."""
    return np.where(hits <= horizon, hits, MISSED)
