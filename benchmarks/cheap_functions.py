"""The seconds that `auto` needs for BBOB's targets, beside fcmaes's two compiled optimizers. Takes three minutes.

Every side calls the same Python function, one point at a time, and is started again until the seconds are over.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from types import ModuleType

import ioh
import numpy as np
from fcmaes import bitecpp, cmaescpp
from scipy.optimize import Bounds

import cellswarm
from benchmarks.common import table
from benchmarks.targets import MISSED, TARGETS, share_reached, speed_up
from cellswarm.arrays import Floats

LOW, HIGH = -5.0, 5.0
FUNCTIONS, SEPARABLE = range(1, 25), 5
INSTANT = 0.01  # seconds; a shorter time counts as this one
_CALLS_PER_LOOK = 256  # at the clock, which costs as much as some of the functions
_OVER, _STOP = -1e100, -1e99  # the value of a trial that is over; the target at which every side stops


class TimedTrial:
    """One run's function, which notes when each target is first reached."""

    def __init__(self, function: ioh.problem.RealSingleObjective, seconds: float, clock: Callable[[], float]) -> None:
        self.dimensions, self.seconds = function.meta_data.n_variables, seconds
        self.calls, self.hits = 0, np.full(len(TARGETS), float(MISSED))
        self.over = False
        self._function, self._clock = function, clock
        self._levels, self._reached = (function.optimum.y + TARGETS).tolist(), 0
        self._began = clock()

    @property
    def elapsed(self) -> float:
        return self._clock() - self._began

    def value(self, point: Floats) -> float:
        if self.over:
            return _OVER
        value = self._function(point)
        self.calls += 1
        if value <= self._levels[self._reached] or self.calls % _CALLS_PER_LOOK == 0:
            self._look_at_clock(value)
        return value

    def _look_at_clock(self, value: float) -> None:
        elapsed = self.elapsed
        self.over = elapsed > self.seconds
        while not self.over and value <= self._levels[self._reached]:
            self.hits[self._reached] = max(elapsed, INSTANT)
            self._reached += 1
            self.over = self._reached == len(TARGETS)


def ours(trial: TimedTrial, seed: int) -> None:
    """The trial ends the run by its own clock. The stated seconds only lift the default budget of evaluations."""
    bounds = [(LOW, HIGH)] * trial.dimensions
    cellswarm.minimize(trial.value, bounds, seconds=100 * trial.seconds, target=_STOP, seed=seed)


def peer(module: ModuleType, trial: TimedTrial, seed: int) -> None:
    bounds = Bounds([LOW] * trial.dimensions, [HIGH] * trial.dimensions)
    module.minimize(trial.value, bounds, stop_fitness=_STOP, rg=np.random.default_rng(seed))


SIDES = {"auto": ours, "BiteOpt": partial(peer, bitecpp), "CMA-ES": partial(peer, cmaescpp)}


def run(side: str, function: int, instance: int, settings: argparse.Namespace) -> tuple[Floats, float]:
    """The time of each hit, and the seconds per evaluation."""
    problem = ioh.get_problem(function, instance, settings.dimensions)
    trial = TimedTrial(problem, settings.seconds, time.thread_time if settings.cpu_time else time.perf_counter)
    seed = 1000 * (100 * function + instance)
    while not trial.over:
        SIDES[side](trial, seed)
        seed += 1
    return trial.hits, trial.elapsed / trial.calls


def measure(settings: argparse.Namespace) -> dict[str, tuple[Floats, Floats]]:
    """For each side, the results of `run` by function and instance. The sides take turns, run by run."""
    for function in (3, 9, 24):  # between them, these load the compiled code of every stage
        cellswarm.minimize(ioh.get_problem(function, 1, 10), [(LOW, HIGH)] * 10, evaluations=30_000, seed=1)
    shape = len(FUNCTIONS), len(settings.instances)
    results = {side: (np.empty((*shape, len(TARGETS))), np.empty(shape)) for side in SIDES}
    for place in np.ndindex(shape):
        for side, (hits, costs) in results.items():
            hits[place], costs[place] = run(side, FUNCTIONS[place[0]], settings.instances[place[1]], settings)
    return results


def report(results: dict[str, tuple[Floats, Floats]], seconds: float) -> None:
    def sooner(side: str, part: int | slice) -> float:
        return speed_up(results["auto"][0][part], results[side][0][part], seconds)

    peers = [side for side in SIDES if side != "auto"]
    table(
        ["Function", *(f"Sooner than {side}" for side in peers), *(f"{side}, µs per evaluation" for side in SIDES)],
        (
            [f"f{function}", *(sooner(side, row) for side in peers)]
            + [1e6 * costs[row].mean() for _, costs in results.values()]
            for row, function in enumerate(FUNCTIONS)
        ),
    )
    table(
        ["Optimizer", "Targets reached", "`auto` is sooner by", "Without f1 to f5"],
        (
            [side, share_reached(hits), sooner(side, slice(None)), sooner(side, slice(SEPARABLE, None))]
            for side, (hits, _) in results.items()
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dimensions", type=int, default=10)
    parser.add_argument("--instances", type=int, nargs="+", default=[71, 72, 73, 74, 75], help="tuning used 1 to 10")
    parser.add_argument("--seconds", type=float, default=1.0, help="the budget of each run")
    parser.add_argument("--cpu-time", action="store_true", help="count this thread's CPU time, on a busy machine")
    settings = parser.parse_args()
    report(measure(settings), settings.seconds)


if __name__ == "__main__":
    main()
