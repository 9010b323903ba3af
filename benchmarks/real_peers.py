"""Other optimizers of real variables, with their defaults. Their hits are stored, since they take half an hour.

`python -m benchmarks.real_peers` measures those that the store lacks for the installed versions.
"""

from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks.targets import SUITES, Trial
from cellswarm.arrays import Ints

STORE = Path(__file__).with_suffix(".npz")
BIPOP, SURROGATE = "pycma BIPOP", "pycma surrogate"
SHORT_SUITE = "BBOB 10-D, 3,000 evaluations"


def _pycma(trial: Trial, seed: int, *, surrogate: bool) -> None:
    import cma

    start = partial(np.random.default_rng(seed).uniform, trial.low, trial.high, trial.dimensions)
    options = {"bounds": [trial.low, trial.high], "seed": seed, "verbose": -9}
    sigma = 0.2 * (trial.high - trial.low)
    if surrogate:
        cma.fmin_lq_surr2(trial.value, start, sigma, options, restarts=9)
    else:
        cma.fmin2(trial.value, start, sigma, options, restarts=9, bipop=True)


def _scipy(trial: Trial, seed: int) -> None:
    from scipy.optimize import differential_evolution

    differential_evolution(trial.value, trial.bounds, rng=seed)


def _sade(trial: Trial, seed: int) -> None:
    import pygmo

    class Wrapped:
        def fitness(self, point: np.ndarray) -> list[float]:
            return [trial.value(point)]

        def get_bounds(self) -> tuple[list[float], list[float]]:
            return [trial.low] * trial.dimensions, [trial.high] * trial.dimensions

    population = pygmo.population(Wrapped(), 5 * trial.dimensions, seed=seed)
    pygmo.algorithm(pygmo.sade(gen=trial.budget, ftol=1e-10, xtol=1e-10, seed=seed)).evolve(population)


def _minion(algorithm: str, trial: Trial, seed: int) -> None:
    import minionpy

    minionpy.Minimizer(trial.values, trial.bounds, algo=algorithm, maxevals=trial.budget, seed=seed).optimize()


PEERS = {
    BIPOP: ("cma", partial(_pycma, surrogate=False)),
    SURROGATE: ("cma", partial(_pycma, surrogate=True)),
    "L-SHADE": ("minionpy", partial(_minion, "LSHADE")),
    "ARRDE": ("minionpy", partial(_minion, "ARRDE")),
    "pygmo sade": ("pygmo", _sade),
    "SciPy DE": ("scipy", _scipy),
}


def stored(suite: str) -> dict[str, Ints]:
    """Each peer's hits on a suite."""
    with np.load(STORE) as store:
        return {key.split("|")[1]: store[key] for key in store if key.split("|")[0] == suite}


def main() -> None:
    store = dict(np.load(STORE)) if STORE.exists() else {}
    for peer, (package, optimizer) in PEERS.items():
        for name, suite in SUITES.items():
            key = f"{name}|{peer}|{package} {version(package)}"
            if key not in store and (peer != SURROGATE or name == SHORT_SUITE):
                store[key] = suite.run(optimizer).astype(np.int32)
                np.savez_compressed(STORE, **store)
                print(key, flush=True)


if __name__ == "__main__":
    main()
