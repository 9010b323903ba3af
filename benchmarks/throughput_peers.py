"""The peers of benchmarks/throughput.py. Each function gives a call that runs that many generations."""

import contextlib
import logging
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

REACH = 2.048
Call = Callable[[], object]


def pygmo_algorithm(name: str, generations: int) -> Any:
    import pygmo

    never_converged = {"ftol": 0, "xtol": 0} if name in ("sade", "cmaes") else {}
    return pygmo.algorithm(getattr(pygmo, name)(gen=generations, seed=1, **never_converged))


def pygmo(name: str, dimensions: int, population: int, generations: int, function: str = "rosenbrock") -> Call:
    """C++ throughout, with its own function."""
    import pygmo

    algorithm = pygmo_algorithm(name, generations)
    first = pygmo.population(getattr(pygmo, function)(dimensions), population, seed=1)
    return lambda: algorithm.evolve(first)


def rosenbrock(xp: Any, x: Any) -> Any:
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)


def griewank(xp: Any, x: Any) -> Any:
    return 1 + (x**2).sum(axis=1) / 4000 - xp.cos(x / xp.sqrt(xp.arange(1, x.shape[1] + 1))).prod(axis=1)


def rastrigin(xp: Any, x: Any) -> Any:
    return (x**2 + 10 - 10 * xp.cos(2 * xp.pi * x)).sum(axis=1)


def ackley(xp: Any, x: Any) -> Any:
    waves = xp.exp(xp.cos(2 * xp.pi * x).mean(axis=1))
    return 20 + xp.e - 20 * xp.exp(-0.2 * xp.sqrt((x**2).mean(axis=1))) - waves


def evosax(name: str, dimensions: int, population: int, generations: int, function: Any = rosenbrock) -> Call:
    """The whole run as one compiled scan, in float64. `function` takes an array module and a row per point."""
    import jax

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    from evosax import algorithms

    algorithm = getattr(algorithms, name)(population_size=population, solution=jax.numpy.zeros(dimensions))
    settings, key = algorithm.default_params, jax.random.key(1)
    points = jax.random.uniform(key, (population, dimensions), minval=-REACH, maxval=REACH)
    first = algorithm.init(key, points, function(jax.numpy, points), settings)

    def generation(state: Any, key: Any) -> tuple[Any, None]:
        points, state = algorithm.ask(key, state, settings)
        return algorithm.tell(key, points, function(jax.numpy, points), state, settings)[0], None

    run = jax.jit(lambda state: jax.lax.scan(generation, state, jax.random.split(key, generations))[0].best_fitness)
    return lambda: run(first).block_until_ready()


def pyswarms(name: str, dimensions: int, population: int, generations: int) -> Call:
    """OneMax in NumPy, with the whole swarm as each particle's neighbourhood."""

    def run() -> None:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # it writes report.log where it runs
            from pyswarms import discrete

            logging.disable(logging.INFO)
            np.random.seed(1)
            settings = {"c1": 1, "c2": 1, "w": 1, "k": population, "p": 1}
            swarm = getattr(discrete, name)(population, dimensions, settings, velocity_clamp=(-6, 6))
            swarm.optimize(lambda bits: -bits.sum(axis=1), generations, verbose=False)

    return run
