"""Three of ten shares: how soon `auto` reaches the optimum, which comes from solving each of the 120 triples.

python -m benchmarks.shares
"""

from itertools import combinations

import numpy as np
from scipy.optimize import minimize

import cellswarm
from benchmarks.common import table

SIZE, MOST, BUDGET, SEEDS = 10, 3, 2000, range(10)


def blend(seed):
    """Ingredients with six properties each, to be mixed as near as they come to a wanted product."""
    random = np.random.default_rng(seed)
    properties, wanted = random.random((6, SIZE)), random.uniform(0.3, 0.7, 6)
    return lambda mix: float(((properties @ mix - wanted) ** 2).sum())


def portfolio(seed):
    """The variance of correlated assets, less a reward for their returns."""
    random = np.random.default_rng(seed)
    factors, returns = random.normal(size=(SIZE, 4)), random.random(SIZE)
    covariance = factors @ factors.T + np.diag(random.uniform(0.1, 1, SIZE))
    return lambda mix: float(mix @ covariance @ mix + 0.5 * (1 - returns @ mix))


def alloy(seed):
    """Scheffé's mixture model, in which pairs of ingredients help or harm each other. It is not convex."""
    random = np.random.default_rng(seed)
    pure, pairs = random.uniform(4, 5, SIZE), np.triu(random.normal(0, 3, (SIZE, SIZE)), 1)
    return lambda mix: float(pure @ mix + mix @ pairs @ mix)


def potency(seed):
    """Each ingredient acts on four targets, ever less as its dose grows. No quadratic describes that."""
    random = np.random.default_rng(seed)
    effects, halves = random.random((4, SIZE)) ** 2, 10 ** random.uniform(-1.3, 0, SIZE)
    return lambda mix: float(np.exp(-3 * effects @ (mix / (np.abs(mix) + halves))).sum())


def optimum(function):
    def within(triple):
        def value(parts):
            return function(np.bincount(triple, parts, SIZE))

        whole = {"type": "eq", "fun": lambda parts: parts.sum() - 1}
        starts = [np.full(MOST, 1 / MOST), *(0.1 + 0.7 * np.eye(MOST))]
        return min(minimize(value, start, bounds=[(0, 1)] * MOST, constraints=whole, tol=1e-12).fun for start in starts)

    return min(map(within, combinations(range(SIZE), MOST)))


def evaluations_to(target, function, seed, **settings):
    """Infinite if the budget does not suffice."""
    bounds = {"mix": {"type": "shares", "size": SIZE, "most": MOST}}
    settings |= {"evaluations": BUDGET, "seed": seed, "target": target}
    result = cellswarm.minimize(lambda x: function(x["mix"]), bounds, **settings)
    return result.nfev if result.stopped == "target" else np.inf


def rows():
    for family in (blend, portfolio, alloy, potency):
        for instance in (1, 2, 3):
            function = family(instance)
            target = optimum(function) * (1 + 1e-6)
            counts = np.array([evaluations_to(target, function, seed) for seed in SEEDS])
            yield f"{family.__name__} {instance}", int(np.isfinite(counts).sum()), np.median(counts), counts.max()


if __name__ == "__main__":
    table(["Problem", f"Seeds of {len(SEEDS)} at the optimum", "Median evaluations", "Most"], rows())
