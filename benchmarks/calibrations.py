"""The calls that `fit` and restarted `least_squares` make until they reach the best fit."""

import argparse
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from statistics import geometric_mean

import numpy as np
from scipy.optimize import least_squares

import cellswarm
from benchmarks.calibration_problems import Calibration, held_out, nist, tuned_on
from benchmarks.common import table
from cellswarm.arrays import Floats

BUDGET = 10_000


class _Done(BaseException):
    pass


class Counted:
    """The residuals, which end the search when it reaches the target or the budget."""

    def __init__(self, problem: Calibration, budget: int) -> None:
        self._problem, self._budget, self.calls, self.solved = problem, budget, 0, False

    def __call__(self, x: Floats) -> Floats:
        residuals = self._problem.residuals(x)
        self.calls, self.solved = self.calls + 1, bool(residuals @ residuals <= self._problem.target)
        if self.solved or self.calls >= self._budget:
            raise _Done
        return residuals


def calls_of_fit(problem: Calibration, seed: int, budget: int = BUDGET) -> int | None:
    counted = Counted(problem, budget)
    with suppress(_Done), warnings.catch_warnings(action="ignore"):
        cellswarm.fit(counted, problem.bounds, seed=seed, evaluations=budget)
    return counted.calls if counted.solved else None


def calls_of_scipy(problem: Calibration, seed: int, budget: int = BUDGET) -> int | None:
    """With its defaults, from uniform starts."""
    counted, rng, (low, high) = Counted(problem, budget), np.random.default_rng(seed), np.transpose(problem.bounds)
    with suppress(_Done), warnings.catch_warnings(action="ignore"):
        while True:
            with suppress(ValueError):  # the residuals at the start, or their slopes, are not finite
                least_squares(counted, rng.uniform(low, high), bounds=(low, high))
    return counted.calls if counted.solved else None


def _mean_calls(counts: list[int | None]) -> float:
    return geometric_mean(count or 3 * BUDGET for count in counts)


def compare(title: str, problems: dict[str, Calibration], seeds: range) -> None:
    ratios = []

    def rows() -> Iterator[list[object]]:
        for name, problem in problems.items():
            ours, theirs = ([calls(problem, seed) for seed in seeds] for calls in (calls_of_fit, calls_of_scipy))
            ratios.append(_mean_calls(ours) / _mean_calls(theirs))
            solved = [f"{len(seeds) - counts.count(None)} of {len(seeds)}" for counts in (ours, theirs)]
            yield [name, solved[0], _mean_calls(ours), solved[1], _mean_calls(theirs), ratios[-1]]

    table([title, "`fit` solves", "Calls", "SciPy solves", "Calls", "Ratio"], rows())
    print(f"\nThe geometric mean of the ratios is {geometric_mean(ratios):.2f}.")


def without_a_stop(seeds: range) -> Iterator[list[object]]:
    """NIST's fits as Python residuals."""
    for name, problem in nist().items():
        began = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            results = [cellswarm.fit(problem.residuals, problem.bounds, seed=seed) for seed in seeds]
        seconds = (time.process_time() - began) / len(seeds)
        solved = [result for result in results if result.fun is not None and result.fun <= problem.target]
        # Terms that are alike may have traded places.
        shares = [np.sort(result.details["standard_errors"]) / np.sort(problem.certified_errors) for result in solved]
        worst = float(np.abs(np.array(shares) - 1).max(initial=0))
        yield [name, f"{len(solved)} of {len(seeds)}", max(result.nfev for result in results), seconds, f"{worst:.2%}"]


def main() -> None:
    groups = {"held-out": held_out, "tuned": tuned_on, "nist": nist}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[*groups, "no-stop"])
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    seeds = range(1, 1 + arguments.seeds)
    if arguments.part in groups:
        compare(arguments.part, groups[arguments.part](), seeds)
    else:
        table(["Fit", "Solved", "Most calls", "CPU seconds", "Worst standard error"], without_a_stop(seeds))


if __name__ == "__main__":
    main()
