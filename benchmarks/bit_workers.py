"""Bits as a black box on many workers: how much sooner than one worker they reach a target, on a simulated clock.

python -m benchmarks.bit_workers

An evaluation takes a lognormal time of mean 1 and sigma 0.5. A problem's target is the median of what one worker has
after 2,000 evaluations. A run that misses it counts as twice its length.
"""

import heapq
from collections.abc import Callable, Iterator
from statistics import geometric_mean, median
from typing import Any

import numpy as np

import cellswarm
from benchmarks.bit_problems import BitProblem, applications, pbo
from benchmarks.common import table

WORKERS, SEEDS, TARGET_SEEDS = (2, 8, 64, 1000), range(100, 103), range(200, 205)
SIGMA, TARGET_EVALUATIONS = 0.5, 2000
Results = Iterator[tuple[float, float]]  # the time and the value of each


def _durations(seed: int) -> Callable[[], float]:
    random = np.random.default_rng(seed)
    return lambda: random.lognormal(-(SIGMA**2) / 2, SIGMA)


def _optimizer(problem: BitProblem, count: int, seed: int, **settings: Any) -> cellswarm.Optimizer:
    bounds, budget = cellswarm.Bits(problem.size), 2 * TARGET_EVALUATIONS + 30 * count
    return cellswarm.Optimizer(bounds, sense="maximize", evaluations=budget, seed=seed, **settings)


def with_barrier(problem: BitProblem, workers: int, seed: int) -> Results:
    """A particle for each worker."""
    optimizer = _optimizer(problem, workers, seed, method={"name": "adaptive-la-pso", "particles": workers})
    duration, now = _durations(seed), 0.0
    while len(points := optimizer.ask()):
        values = [problem.value(x) for x in points]
        arrivals = sorted((now + duration(), value) for value in values)
        yield from arrivals
        now = arrivals[-1][0]
        optimizer.tell(values)


def without_barrier(problem: BitProblem, workers: int, seed: int) -> Results:
    optimizer = _optimizer(problem, workers, seed, method="adaptive-la-pso", workers=workers)
    duration, now = _durations(seed), 0.0
    under_way: list[tuple[float, int, Any]] = []
    while True:
        for trial in optimizer.ask_trials(workers - len(under_way)):
            heapq.heappush(under_way, (now + duration(), trial.id, trial.x))
        if len(under_way) < workers:  # the budget is handed out
            return
        now, number, x = heapq.heappop(under_way)
        value = problem.value(x)
        yield now, value
        optimizer.tell_trial(number, value)


def target_of(problem: BitProblem) -> float:
    settings = {"method": "adaptive-la-pso", "evaluations": TARGET_EVALUATIONS, "shards": 0}
    runs = (cellswarm.maximize(problem.value, cellswarm.Bits(problem.size), seed=s, **settings) for s in TARGET_SEEDS)
    return median(run.fun for run in runs)


def time_to(target: float, results: Results) -> float:
    for now, value in results:
        if value >= target:
            return now
    return 2 * now


def rows() -> Iterator[list[Any]]:
    for group, problems in ("PBO, 64 bits", pbo(64)), ("Applications", applications()):
        targets = [(problem, target_of(problem)) for problem in problems]

        def usual_time(search: Callable[..., Results], workers: int, targets: Any = targets) -> float:
            times = (time_to(target, search(problem, workers, seed)) for problem, target in targets for seed in SEEDS)
            return geometric_mean(times)

        alone = usual_time(with_barrier, 1)
        for name, search in ("`workers`", without_barrier), ("`particles`", with_barrier):
            yield [f"{group}, {name}", *(alone / usual_time(search, workers) for workers in WORKERS)]


if __name__ == "__main__":
    table(["Sooner than one worker, on", *map(str, WORKERS)], rows())
