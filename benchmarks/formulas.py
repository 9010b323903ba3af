"""Functions typed as formulas, beside the built-in benchmarks and pygmo's C++, in nanoseconds per evaluation."""

from collections.abc import Iterator
from functools import partial

import cellswarm
from benchmarks.common import cell, fastest, table
from benchmarks.throughput import POPULATION, REALS, ours, theirs
from benchmarks.throughput_peers import pygmo
from cellswarm.objectives.benchmark import BENCHMARKS

FORMULAS = {
    "rosenbrock": "sum(100*(x[i+1] - x[i]**2)**2 + (1 - x[i])**2 for i in range(len(x) - 1))",
    "rastrigin": "sum(v**2 + 10 - 10*cos(2*pi*v) for v in x)",
    "griewank": "1 + sum(v**2 for v in x)/4000 - prod(cos(v/sqrt(i + 1)) for i, v in enumerate(x))",
    "ackley": "20 + e - 20*exp(-0.2*sqrt(sum(v**2 for v in x)/len(x))) - exp(sum(cos(2*pi*v) for v in x)/len(x))",
}


def measure(name: str, method: str, dimensions: int) -> tuple[float, float, float]:
    evaluations, reach = 100_000_000 // (dimensions + 30), BENCHMARKS[name].reach
    job = {
        "objective": {"formula": FORMULAS[name]},
        "variables": {"x": {"low": -reach, "high": reach, "size": dimensions}},
        "method": {"name": method, "cells": POPULATION},
        "stop": {"evaluations": evaluations},
    }
    typed = 1e9 * fastest(partial(cellswarm.run, job, seed=1, shards=0)) / evaluations
    peer = theirs(partial(pygmo, function=name), REALS[method][0], dimensions, POPULATION, 10_000_000)
    return typed, typed / ours(method, name, dimensions, POPULATION), peer / typed


def rows() -> Iterator[list[object]]:
    for name in FORMULAS:
        for method in ("ccla-ec", "adaptive-cla-ec"):
            columns = zip(*(measure(name, method, dimensions) for dimensions in (10, 100, 1000)), strict=True)
            yield [name, method, *(" / ".join(map(cell, column)) for column in columns)]


if __name__ == "__main__":
    table(["In 10 / 100 / 1,000 dimensions", "method", "ns", "times the built-in's", "pygmo's, times ours"], rows())
