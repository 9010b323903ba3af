"""Black boxes over bits, all maximised: IOHprofiler's PBO suite, and three applications."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import ioh
import numpy as np
from sklearn import datasets

from cellswarm.arrays import Array

PBO_BUDGET, APPLICATION_BUDGET = 20_000, 10_000


class BitProblem(NamedTuple):
    group: str
    name: str
    size: int
    value: Callable[[Array], float]
    budget: int = APPLICATION_BUDGET
    optimum: float = np.inf  # where it is known, it spares the peers the rest of their budget


def pbo(size: int) -> Iterator[BitProblem]:
    """Instance 2 of each function, whose optimum is moved to a random point."""
    for number in range(1, 26):
        if number != 24 or size % 5 == 0:  # the traps are five bits long
            function = ioh.get_problem(number, 2, size, ioh.ProblemClass.PBO)
            optimum = function.optimum.y if number <= 17 or number in (19, 20, 21) else np.inf
            yield BitProblem(f"PBO, {size} bits", f"F{number}", size, _on_lists(function), PBO_BUDGET, optimum)


def _on_lists(function: Callable[[list[int]], float]) -> Callable[[Array], float]:
    return lambda x: function(x.tolist())


def knapsack(size: int, *, correlated: bool, share: float) -> BitProblem:
    """The profit, or for an overfull sack minus its excess."""
    random = np.random.default_rng(size)
    weights = random.integers(10, 1000, size)
    profits = (
        np.maximum(1, weights + random.integers(-100, 101, size)) if correlated else random.integers(1, 1000, size)
    )
    capacity = int(share * weights.sum())

    def value(x: Array) -> float:
        excess = weights @ x - capacity
        return float(-excess if excess > 0 else profits @ x)

    return BitProblem("knapsack", f"{size} items", size, value)


def set_cover(elements: int, sets: int, *, dearest: int) -> BitProblem:
    """Minus the cost, with more than any set's cost for each element left out."""
    random = np.random.default_rng(sets)
    covers = random.random((elements, sets)) < 0.05
    covers[np.arange(elements), random.integers(sets, size=elements)] = True
    matrix, costs = covers.astype(float), random.integers(1, dearest + 1, sets)
    return BitProblem(
        "set cover", f"{sets} sets", sets, lambda x: -float(costs @ x + (dearest + 1) * (matrix @ x == 0).sum())
    )


def feature_selection(name: str, decoys: int) -> BitProblem:
    """Minus a ridge regression's held-out error, and a price per feature. Decoys are noisy copies of features."""
    random = np.random.default_rng(decoys)
    features, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    features = (features - features.mean(0)) / (features.std(0) + 1e-9)
    copies = features[:, random.integers(features.shape[1], size=decoys)]
    features = np.hstack([features, (copies + 2 * random.standard_normal(copies.shape)) / 5**0.5])
    targets = labels[:, None] if name == "diabetes" else np.eye(labels.max() + 1)[labels]
    targets = (targets - targets.mean(0)) / targets.std(0)
    train, test = np.array_split(random.permutation(len(labels)), 2)
    gram, moments = features[train].T @ features[train] + np.eye(features.shape[1]), features[train].T @ targets[train]

    def value(x: Array) -> float:
        used = np.flatnonzero(x)
        coefficients = np.linalg.solve(gram[np.ix_(used, used)], moments[used])
        error = np.mean((features[np.ix_(test, used)] @ coefficients - targets[test]) ** 2)
        return -round(float(error) + 0.001 * len(used), 10)  # the last digits vary with the BLAS

    return BitProblem("feature selection", name, features.shape[1], value, 3000)


def applications() -> Iterator[BitProblem]:
    yield knapsack(50, correlated=False, share=0.5)
    yield knapsack(100, correlated=True, share=0.5)
    yield knapsack(200, correlated=False, share=0.25)
    yield set_cover(60, 100, dearest=20)
    yield set_cover(100, 150, dearest=1)
    yield set_cover(100, 300, dearest=100)
    yield feature_selection("breast_cancer", 30)
    yield feature_selection("diabetes", 70)
    yield feature_selection("digits", 36)


def all_problems() -> list[BitProblem]:
    return [*pbo(64), *pbo(100), *pbo(625), *applications()]
