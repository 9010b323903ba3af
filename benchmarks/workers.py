"""How soon `auto` reaches BBOB's targets on many workers, beside the stored peers. Takes about ten minutes.

`python -m benchmarks.workers [--plot FILE] [peers] [scaling] [cost]`
"""

import argparse
import time
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

import ioh
import numpy as np
from threadpoolctl import threadpool_limits

import cellswarm
from benchmarks.clock import DIMENSIONS, FUNCTIONS, HIGH, LOW, Setting, until
from benchmarks.common import table
from benchmarks.targets import share_reached, speed_up
from benchmarks.worker_peers import PEERS, Pycma, stored
from cellswarm.arrays import Floats
from cellswarm.job import Job
from cellswarm.method import Budget
from cellswarm.problem import Problem
from cellswarm.registry import plan_method

SCALING = [Setting(workers, 0.5, 100, (71,)) for workers in (1, 2, 4, 8, 16, 32, 64, 256, 1024)]


class Auto:
    """The proposer that a job with `workers` runs. Its budget is what the workers get done until the horizon."""

    def __init__(self, setting: Setting, seed: int, dimensions: int = DIMENSIONS) -> None:
        variables = {"x": {"low": LOW, "high": HIGH, "size": dimensions}}
        job = {"objective": {"formula": "x[0]"}, "variables": variables, "seed": seed, "workers": setting.workers}
        self._budget = Budget(setting.workers * (setting.horizon + 1))
        self._proposer = plan_method(Problem(Job.parse(job), None), "auto", {}).create(self._budget)

    def ask(self, trial: int) -> Floats:
        (point,) = self._proposer.propose(trial, 1)
        self._budget.spent += 1
        return point

    def tell(self, trial: int, point: Floats, value: float) -> None:
        self._proposer.observe(trial, point, np.array([0.0, value]), np.empty(0))


class AutoWithCells:
    """A batch for each round of the workers, which waits for its slowest point."""

    def __init__(self, setting: Setting, seed: int) -> None:
        method, bounds = {"cells": setting.workers}, [(LOW, HIGH)] * DIMENSIONS
        budget = setting.workers * setting.horizon
        self._optimizer = cellswarm.Optimizer(bounds, method=method, evaluations=budget, seed=seed)
        self._batch, self._first, self._values = self._optimizer.ask(), 0, {}

    def ask(self, trial: int) -> Floats | None:
        return self._batch[trial - self._first] if trial - self._first < len(self._batch) else None

    def tell(self, trial: int, point: Floats, value: float) -> None:
        self._values[trial] = value
        if len(self._values) == len(self._batch):
            self._optimizer.tell([value for _, value in sorted(self._values.items())])
            self._batch, self._first, self._values = self._optimizer.ask(), self._first + len(self._batch), {}


@cache
def ours(setting: Setting) -> Floats:
    return setting.run(Auto)


def beside_peers() -> Iterator[list[object]]:
    """Beside a peer with a short horizon, ours is cut off at the same time."""
    for peer, setting in PEERS:
        theirs = stored(peer, setting)
        hits = until(ours(Setting(setting.workers, setting.sigma)), setting.horizon)[:, : len(setting.instances)]
        figures = share_reached(theirs), share_reached(hits), speed_up(hits, theirs, setting.horizon)
        yield [peer.__name__, setting.workers, setting.sigma, setting.horizon, *figures]
    setting = Setting(64, 0.5)
    hits, theirs = setting.run(AutoWithCells), stored(Pycma, setting)
    figures = share_reached(theirs), share_reached(hits), speed_up(hits, theirs, setting.horizon)
    yield ["Pycma, beside `cells`", setting.workers, setting.sigma, setting.horizon, *figures]


def by_function(setting: Setting) -> str:
    pairs = zip(FUNCTIONS, ours(setting), stored(Pycma, setting), strict=True)
    return ", ".join(f"f{function} {speed_up(hits, theirs, setting.horizon):.1f}" for function, hits, theirs in pairs)


def scaling() -> Iterator[list[float]]:
    """The speed-ups are over pycma on one worker, and last that of `auto` over itself on the fewer workers before."""
    alone = stored(Pycma, SCALING[0])
    for fewer, setting in pairwise([SCALING[0], *SCALING]):
        gains = (speed_up(hits, alone, setting.horizon) for hits in (ours(setting), stored(Pycma, setting)))
        over_fewer = speed_up(ours(setting), ours(fewer), setting.horizon)
        yield [setting.workers, share_reached(ours(setting)), *gains, over_fewer]


def plot(rows: list[list[float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 4), layout="constrained")
    axes, (workers, _, auto, pycma, _) = figure.subplots(), np.transpose(rows)
    axes.loglog(workers, auto, "o-", label="auto", linewidth=2.5)
    axes.loglog(workers, pycma, "o-", label="pycma", linewidth=1.2)
    axes.set(title="BBOB 8-D, uneven evaluation times", xlabel="Workers", ylabel="Sooner than pycma on one worker")
    axes.set_xticks(workers, [f"{count:,.0f}" for count in workers])
    axes.set_yticks([1, 2, 5, 10, 20], ["1×", "2×", "5×", "10×", "20×"])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def milliseconds(dimensions: int, workers: int, evaluations: int = 1_500) -> float:
    """The CPU time of a trial, on functions that keep the model at work and on one that does not."""
    began, functions = time.process_time(), (8, 12, 17)
    for function in functions:
        problem = ioh.get_problem(function, 71, dimensions)
        searcher = Auto(Setting(workers, 0.0, evaluations // workers), function, dimensions)
        points = [searcher.ask(trial) for trial in range(workers)]
        for trial in range(evaluations):
            searcher.tell(trial, points[trial], problem(points[trial]))
            points.append(searcher.ask(len(points)))
    return 1e3 * (time.process_time() - began) / (evaluations * len(functions))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["peers", "scaling", "cost"])
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    if "peers" in arguments.parts:
        table(["Peer", "Workers", "σ", "Horizon", "Its targets", "Ours", "Sooner by"], beside_peers())
        for workers in (64, 8):
            print(f"\nOver pycma on {workers} workers: {by_function(Setting(workers, 0.5))}", flush=True)
    if "scaling" in arguments.parts:
        rows = list(scaling())
        table(["Workers", "Targets reached", "auto", "pycma", "auto, over the row above"], rows)
        if arguments.plot:
            plot(rows, arguments.plot)
    if "cost" in arguments.parts:
        costs = ([size, *(milliseconds(size, workers) for workers in (1, 8, 64))] for size in (8, 14, 20))
        table(["Variables", "1 worker, ms", "8 workers, ms", "64 workers, ms"], costs)


if __name__ == "__main__":
    with threadpool_limits(1):  # as the engine runs a search
        main()
