"""Other optimizers on the simulated clock. Their hits are stored, since they take half an hour.

`python -m benchmarks.worker_peers` measures those that the store lacks.
"""

import warnings
from pathlib import Path

import numpy as np

from benchmarks.clock import DIMENSIONS, HIGH, LOW, Setting
from cellswarm.arrays import Floats

STORE = Path(__file__).with_suffix(".npz")
SIGMAS = 0.5, 1.0


class Pycma:
    """A member for each worker, doubled at each restart. A generation waits for its slowest member."""

    def __init__(self, setting: Setting, seed: int) -> None:
        self._rng, self._members = np.random.default_rng(seed), max(setting.workers, 8)
        self._restart()

    def _restart(self) -> None:
        import cma

        seed = int(self._rng.integers(1, 2**31))
        options = {"bounds": [LOW, HIGH], "popsize": self._members, "seed": seed, "verbose": -9}
        start = self._rng.uniform(LOW, HIGH, DIMENSIONS)
        self._strategy = cma.CMAEvolutionStrategy(start, 0.2 * (HIGH - LOW), options)
        self._waiting, self._told = self._strategy.ask(), []

    def ask(self, trial: int) -> Floats | None:
        return self._waiting.pop() if self._waiting else None

    def tell(self, trial: int, point: Floats, value: float) -> None:
        self._told.append((point, value))
        if len(self._told) < self._members:
            return
        self._strategy.tell(*map(list, zip(*self._told, strict=True)))
        if self._strategy.stop():
            self._members *= 2
            self._restart()
        else:
            self._waiting, self._told = self._strategy.ask(), []


class Optuna:
    def __init__(self, setting: Setting, seed: int) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, constant_liar=True))
        self._space = {f"x{i}": optuna.distributions.FloatDistribution(LOW, HIGH) for i in range(DIMENSIONS)}

    def ask(self, trial: int) -> Floats:
        chosen = self._study.ask(self._space).params
        return np.array([chosen[name] for name in self._space])

    def tell(self, trial: int, point: Floats, value: float) -> None:
        self._study.tell(trial, value)


class Nevergrad:
    def __init__(self, setting: Setting, seed: int) -> None:
        import nevergrad

        # Its metamodel calls float() on arrays of one element, which NumPy 2.4 refuses.
        nevergrad.optimization.metamodel.float = lambda number: np.asarray(number, float).item()
        np.random.seed(seed)  # some of its optimizers draw from the global generator
        box = nevergrad.p.Array(shape=(DIMENSIONS,), lower=LOW, upper=HIGH)
        box.random_state.seed(seed)
        budget = setting.workers * setting.horizon
        self._optimizer = nevergrad.optimizers.NGOpt(box, budget=budget, num_workers=setting.workers)
        self._open = {}

    def ask(self, trial: int) -> Floats:
        self._open[trial] = self._optimizer.ask()
        return self._open[trial].value

    def tell(self, trial: int, point: Floats, value: float) -> None:
        self._optimizer.tell(self._open.pop(trial), value)


# Optuna and Nevergrad take milliseconds for each trial, so their runs are shorter, and on one instance.
PEERS = [
    *((Pycma, Setting(workers, sigma)) for workers in (64, 8) for sigma in SIGMAS),
    *((Nevergrad, Setting(64, sigma, 40, (71,))) for sigma in SIGMAS),
    *((Optuna, Setting(64, sigma, 15, (71,))) for sigma in SIGMAS),
]


def stored(peer: type, setting: Setting) -> Floats:
    """A peer's hits, which are measured if the store lacks them."""
    key, store = f"{peer.__name__}|{setting}", dict(np.load(STORE)) if STORE.exists() else {}
    if key not in store:
        with warnings.catch_warnings(action="ignore"):
            store[key] = setting.run(peer).astype(np.float32)
        np.savez_compressed(STORE, **store)
    return store[key]


if __name__ == "__main__":
    for peer, setting in PEERS:
        print(peer.__name__, setting, f"{np.mean(stored(peer, setting) > 0):.2f}", flush=True)
