"""Nanoseconds per evaluation on one core, beside the peers and beside the limit that memory bandwidth sets."""

import os
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

import cellswarm
from benchmarks import throughput_peers as peers
from benchmarks.common import fastest, table
from cellswarm.compiling import kernel
from cellswarm.objectives.benchmark import BENCHMARKS

# Per method: its counterparts in pygmo and evosax, and the bytes per gene that it holds and that a generation moves.
REALS = {
    "ccla-ec": ("pso", "PSO", 24, 40),
    "pso": ("pso", "PSO", 24, 48),
    "gac": ("sga", "SimpleGA", 16, 48),
    "adaptive-cla-ec": ("sade", "DifferentialEvolution", 24, 48),
}
BITS = {"la-pso": (6, 16), "cla-ec": (6, 17), "dpso": (6, 12)}
POPULATION, LARGE_POPULATION = 47, 10_000


def ours(method: str, benchmark: str, dimensions: int, population: int) -> float:
    """A whole `cellswarm.run`, with its set-up."""
    evaluations = max(100_000_000 // (dimensions + 30), 50 * population)
    job = {
        "objective": {"benchmark": benchmark, "dimensions": dimensions},
        "method": {"name": method, "particles" if method.endswith("pso") else "cells": population},
        "stop": {"evaluations": evaluations},
    }
    return 1e9 * fastest(lambda: cellswarm.run(job, seed=1, shards=0)) / evaluations


@cache
def theirs(peer: Callable[..., peers.Call], name: str, dimensions: int, population: int, genes: int) -> float:
    generations = max(genes // (population * (dimensions + 30)), 20)
    return 1e9 * fastest(peer(name, dimensions, population, generations)) / (population * generations)


@kernel
def _stream(array: np.ndarray, sweeps: int) -> None:
    for _ in range(sweeps):
        for index in range(len(array)):
            array[index] += 1.0


def limit(dimensions: int, population: int, held: int, moved: int) -> float:
    """The time to move an evaluation's bytes, at the bandwidth measured on an array as large as the method's state."""
    array = np.zeros(dimensions * population * held // 8)
    sweeps = 100_000_000 // len(array)
    return 1e9 * dimensions * moved * fastest(lambda: _stream(array, sweeps)) / (2 * array.nbytes * sweeps)


def real_rows() -> Iterator[list[object]]:
    for method, (in_pygmo, in_evosax, held, moved) in REALS.items():
        sizes = [(dimensions, POPULATION) for dimensions in (10, 100, 1000)]
        for size in sizes + [(100, LARGE_POPULATION)] * (in_pygmo == "pso"):
            own = ours(method, "rosenbrock", *size)
            pygmo = theirs(peers.pygmo, in_pygmo, *size, 10_000_000)
            evosax = theirs(peers.evosax, in_evosax, *size, 50_000_000 if in_evosax == "PSO" else 3_000_000)
            yield [method, *size, own, limit(*size, held, moved), pygmo, pygmo / own, evosax, evosax / own]


def bit_rows() -> Iterator[list[object]]:
    pyswarms = theirs(peers.pyswarms, "BinaryPSO", 1000, 20, 10_000_000)
    for method, traffic in BITS.items():
        own = ours(method, "onemax", 1000, 20)
        yield [method, own, limit(1000, 20, *traffic), pyswarms, pyswarms / own]


def function_rows() -> Iterator[list[object]]:
    for name in ("sphere", "rosenbrock", "rastrigin", "griewank", "ackley"):
        yield [name, *(_function_alone(name, dimensions) for dimensions in (10, 100, 1000))]


def _function_alone(name: str, dimensions: int) -> float:
    benchmark, rows = BENCHMARKS[name], 50_000 // dimensions
    points = np.random.default_rng(1).uniform(-benchmark.reach, benchmark.reach, (rows, dimensions))
    responses = np.empty((rows, 1))
    return 1e9 * fastest(lambda: benchmark.kernel(points, responses, (), 0, 0, 0), 100) / rows


def main() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # before JAX counts its threads
    header = ["method", "dimensions", "population", "ns", "bandwidth limit", "pygmo", "ratio", "evosax", "ratio"]
    table(header, real_rows())
    table(["OneMax, 1,000 bits, 20 particles", "ns", "bandwidth limit", "pyswarms", "ratio"], bit_rows())
    table(["function alone, ns", "10 dimensions", "100", "1,000"], function_rows())


if __name__ == "__main__":
    main()
