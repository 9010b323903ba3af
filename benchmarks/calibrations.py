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

BUDGET, SCIPY_BUDGET = 50_000, 3_000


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


def calls_of_scipy(problem: Calibration, seed: int, budget: int = SCIPY_BUDGET) -> int | None:
    """With its defaults, from uniform starts."""
    counted, rng, (low, high) = Counted(problem, budget), np.random.default_rng(seed), np.transpose(problem.bounds)
    with suppress(_Done), warnings.catch_warnings(action="ignore"):
        while True:
            with suppress(ValueError):  # the residuals at the start, or their slopes, are not finite
                least_squares(counted, rng.uniform(low, high), bounds=(low, high))
    return counted.calls if counted.solved else None


def in_units_of_its_box(problem: Calibration) -> Calibration:
    """SciPy's differences take steps of at least 1.5e-8, which is too long for a capacity in farads."""
    low, high = np.transpose(problem.bounds)
    bounds = list(zip(low / (high - low), high / (high - low), strict=True))
    return problem._replace(residuals=lambda x: problem.residuals(x * (high - low)), bounds=bounds)


def compare(title: str, problems: dict[str, Calibration], seeds: range, scipy_seeds: range) -> None:
    """A miss counts as three budgets for `fit`, but only as one of its smaller budgets for SciPy."""
    ratios = []

    def rows() -> Iterator[list[object]]:
        for name, problem in problems.items():
            ours = [calls_of_fit(problem, seed) for seed in seeds]
            theirs = [calls_of_scipy(problem, seed) for seed in scipy_seeds]
            our_calls = geometric_mean(count or 3 * BUDGET for count in ours)
            their_calls = geometric_mean(count or SCIPY_BUDGET for count in theirs)
            ratios.append(our_calls / their_calls)
            solved = [f"{len(counts) - counts.count(None)} of {len(counts)}" for counts in (ours, theirs)]
            yield [name, solved[0], our_calls, solved[1], their_calls, ratios[-1]]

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
    parser.add_argument("--scipy-seeds", type=int, default=20)
    parser.add_argument("--scaled", action="store_true", help="divide each parameter by its range")
    arguments = parser.parse_args()
    seeds = range(1, 1 + arguments.seeds)
    if arguments.part in groups:
        problems = groups[arguments.part]()
        if arguments.scaled:
            problems = {name: in_units_of_its_box(problem) for name, problem in problems.items()}
        compare(arguments.part, problems, seeds, range(1, 1 + arguments.scipy_seeds))
    else:
        table(["Fit", "Solved", "Most calls", "CPU seconds", "Worst standard error"], without_a_stop(seeds))


if __name__ == "__main__":
    main()
