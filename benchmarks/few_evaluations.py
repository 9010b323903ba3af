"""100 evaluations of BBOB in 2 to 12 dimensions: `auto` beside SciPy's COBYQA and Optuna's Gaussian process.

`python -m benchmarks.few_evaluations` takes five minutes. The Gaussian process takes far longer, so it runs on one
instance, and its hits are stored. Delete the store to measure them again.
"""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks.common import table
from benchmarks.real_search import ours
from benchmarks.targets import Suite, Trial, share_reached, speed_up
from cellswarm.arrays import Ints

_BUDGET, _DIMENSIONS, _INSTANCES = 100, (2, 6, 12), tuple(range(71, 79))
_STORE = Path(__file__).with_suffix(".npz")


def cobyqa(trial: Trial, seed: int, *, from_centre: bool) -> None:
    """When it has converged, it starts again from a random point."""
    start = np.random.default_rng(seed).uniform(trial.low, trial.high, trial.dimensions)
    if from_centre and not trial.spent:
        start[:] = (trial.low + trial.high) / 2
    minimize(trial.value, start, method="COBYQA", bounds=trial.bounds, options={"final_tr_radius": 1e-9})


def gaussian_process(trial: Trial, seed: int) -> None:
    import optuna

    def value(asked: optuna.Trial) -> float:
        return trial.value([asked.suggest_float(f"x{i}", trial.low, trial.high) for i in range(trial.dimensions)])

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.GPSampler(seed=seed, deterministic_objective=True)
    optuna.create_study(sampler=sampler).optimize(value, trial.budget)


def stored_gaussian_process(suite: Suite) -> Ints:
    store, key = dict(np.load(_STORE)) if _STORE.exists() else {}, f"{suite.dimensions}-D"
    if key not in store:
        store[key] = suite._replace(instances=suite.instances[:1]).run(gaussian_process).astype(np.int32)
        np.savez_compressed(_STORE, **store)
    return store[key]


def measure(dimensions: int) -> list[Ints]:
    """The hits of `auto` and of each peer. The Gaussian process's one run of a function stands beside all of ours."""
    suite = Suite(range(1, 25), _INSTANCES, dimensions, _BUDGET)
    sides = partial(ours, "auto"), partial(cobyqa, from_centre=False), partial(cobyqa, from_centre=True)
    return [*map(suite.run, sides), stored_gaussian_process(suite).repeat(len(_INSTANCES), axis=1)]


def row(name: object, auto: Ints, *peers: Ints) -> list[object]:
    return [
        name,
        share_reached(auto),
        *(f"{speed_up(auto, hits, _BUDGET):.2f}× ({share_reached(hits):.2f})" for hits in peers),
    ]


if __name__ == "__main__":
    measured = {dimensions: measure(dimensions) for dimensions in _DIMENSIONS}
    rows = [row(dimensions, *hits) for dimensions, hits in measured.items()]
    rows.append(row("All", *np.concatenate(list(measured.values()), axis=2)))
    table(["Dimensions", "Targets reached", "COBYQA", "COBYQA from the centre", "Gaussian process"], rows)
