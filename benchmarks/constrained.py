"""Constrained problems: `auto` beside SciPy's SLSQP, restarted from random points. Takes about ten minutes.

`python -m benchmarks.constrained [cec] [coco]`. Tuning used seeds and instances below 100 and 11.
"""

import sys
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.optimize import minimize

import cellswarm
from benchmarks.common import table
from benchmarks.constrained_problems import CEC_PROBLEMS, COCO_FUNCTIONS, Counted, bbob_constrained, cec_2006
from benchmarks.targets import MISSED, Finished, share_reached, speed_up
from cellswarm.arrays import Floats, Ints

_CEC_BUDGET, _CEC_SEEDS = 20_000, range(101, 111)
_COCO_PER_DIMENSION, _COCO_INSTANCES = 200, {2: (11, 12), 5: (13, 14), 10: (15,)}


def auto(problem: Counted, seed: int) -> None:
    optimizer = cellswarm.Optimizer(problem.bounds.tolist(), evaluations=problem.budget, seed=seed)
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


def hits(optimizer: Callable[[Counted, int], None], problem: Counted, seed: int) -> Ints:
    with suppress(Finished):
        optimizer(problem, seed)
    return problem.hits


def report_cec() -> None:
    ours, theirs = (
        np.array(
            [[hits(side, cec_2006(number, _CEC_BUDGET), seed)[0] for seed in _CEC_SEEDS] for number in CEC_PROBLEMS]
        )
        for side in (auto, slsqp)
    )

    def summary(runs: Ints) -> list[object]:
        solved = runs[runs != MISSED]
        return [len(solved), int(np.median(solved)) if len(solved) else ""]

    rows = (
        [f"g{number:02}", *summary(a), *summary(b)] for number, a, b in zip(CEC_PROBLEMS, ours, theirs, strict=True)
    )
    table(["CEC 2006", "auto solves", "in a median of", "SLSQP solves", "in a median of"], rows)
    print(f"\nThe speed-up is {speed_up(ours, theirs, _CEC_BUDGET):.2f}.", flush=True)


def coco_row(dimensions: int) -> list[object]:
    budget = _COCO_PER_DIMENSION * dimensions
    runs = [(function, instance) for function in COCO_FUNCTIONS for instance in _COCO_INSTANCES[dimensions]]
    ours, theirs = (
        np.array(
            [hits(side, bbob_constrained(f, dimensions, instance, budget), 100 * instance + f) for f, instance in runs]
        )
        for side in (auto, slsqp)
    )
    return [dimensions, len(runs), share_reached(ours), share_reached(theirs), speed_up(ours, theirs, budget)]


if __name__ == "__main__":
    suites = sys.argv[1:] or ["cec", "coco"]
    if "cec" in suites:
        report_cec()
    if "coco" in suites:
        header = ["bbob-constrained: dimensions", "Runs", "Targets reached", "By SLSQP", "Speed-up"]
        table(header, map(coco_row, _COCO_INSTANCES))
