"""100 evaluations on mixed variables: `auto` beside Optuna's default sampler. Takes about three minutes.

Every function's minimum is 0. Each seed moves it elsewhere, alike for both sides.
"""

import math
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np

import cellswarm
from benchmarks.common import table

_EVALUATIONS, _SEEDS = 100, range(101, 112)
_REAL, _LOG, _INT = {"low": 0, "high": 1}, {"low": 1e-5, "high": 1, "log": True}, {"type": "int", "low": 0, "high": 20}
_CHOICE = {"choices": [0, 1, 2, 3, 4]}

Variables = dict[str, dict[str, Any]]
Loss = Callable[[dict[str, Any]], float]
SPACES = {4: [_LOG, _REAL, _INT, _CHOICE], 6: [_LOG, _REAL, _REAL, _INT, _INT, _CHOICE]}
SPACES[8] = [*SPACES[6], _LOG, _CHOICE]
SHAPES: dict[str, Callable[[np.ndarray], float]] = {
    "bowl": lambda z: 10 * z @ z,
    "valley": lambda z: 100 * ((z[1:] - z[:-1] + z[:-1] ** 2) ** 2).sum() + z @ z,
    "ripples": lambda z: (10 * z * z + 1 - np.cos(20 * z)).sum(),
    "steps": lambda z: np.floor(30 * np.abs(z)).sum() / 10,
    "funnel": lambda z: 3 * (1 - np.exp(-4 * np.sqrt(z @ z))),
}


def loss_of(shape: str, variables: Variables, seed: int) -> Loss:
    """A wrong choice adds a cost of its own, and shifts the best place of the other variables."""
    rng = np.random.default_rng(seed)
    numbers = [name for name, variable in variables.items() if variable is not _CHOICE]
    costs = {name: rng.permutation(5) / 4 for name in variables if name not in numbers}
    centre, drift = rng.integers(2, 19, len(numbers)) / 20, rng.normal(0, 0.1, len(numbers))

    def share(name: str, value: float) -> float:
        return -math.log10(value) / 5 if variables[name] is _LOG else value / variables[name]["high"]

    def loss(x: dict[str, Any]) -> float:
        cost = sum(costs[name][x[name]] for name in costs)
        return cost + SHAPES[shape](np.array([share(name, x[name]) for name in numbers]) - centre - cost * drift)

    return loss


def by_optuna(loss: Loss, variables: Variables, seed: int) -> float:
    import optuna

    def suggest(trial: optuna.Trial, name: str) -> Any:
        variable = variables[name]
        if variable is _CHOICE:
            return trial.suggest_categorical(name, variable["choices"])
        draw = trial.suggest_int if variable is _INT else trial.suggest_float
        return draw(name, variable["low"], variable["high"], log=variable is _LOG)

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(lambda trial: loss({name: suggest(trial, name) for name in variables}), _EVALUATIONS)
    return study.best_value


def by_auto(loss: Loss, variables: Variables, seed: int) -> float:
    return cellswarm.minimize(loss, variables, evaluations=_EVALUATIONS, seed=seed, shards=0).fun


def median(optimizer: Callable[[Loss, Variables, int], float], shape: str, size: int, seeds: range = _SEEDS) -> float:
    variables = {f"v{index}": variable for index, variable in enumerate(SPACES[size])}
    return statistics.median(float(optimizer(loss_of(shape, variables, seed), variables, seed)) for seed in seeds)


if __name__ == "__main__":
    cases = [(shape, size) for shape in SHAPES for size in SPACES]
    rows = ([*case, median(by_auto, *case), median(by_optuna, *case)] for case in cases)
    table(["Function", "Variables", "auto, median", "Optuna, median"], rows)
