"""Rosenbrock typed as a formula, beside the built-in benchmark and pygmo's C++, in nanoseconds per evaluation."""

from collections.abc import Iterator
from functools import partial

import cellswarm
from benchmarks.common import fastest, table
from benchmarks.throughput import POPULATION, REALS, ours, theirs
from benchmarks.throughput_peers import REACH, pygmo

FORMULA = "sum(100*(x[i+1] - x[i]**2)**2 + (1 - x[i])**2 for i in range(len(x) - 1))"


def rows() -> Iterator[list[object]]:
    for method in ("ccla-ec", "adaptive-cla-ec"):
        for dimensions in (10, 100, 1000):
            evaluations = 100_000_000 // (dimensions + 30)
            job = {
                "objective": {"formula": FORMULA},
                "variables": {"x": {"low": -REACH, "high": REACH, "size": dimensions}},
                "method": {"name": method, "cells": POPULATION},
                "stop": {"evaluations": evaluations},
            }
            typed = 1e9 * fastest(partial(cellswarm.run, job, seed=1, shards=0)) / evaluations
            built_in = ours(method, "rosenbrock", dimensions, POPULATION)
            peer = theirs(pygmo, REALS[method][0], dimensions, POPULATION, 10_000_000)
            yield [method, dimensions, typed, typed / built_in, peer / typed]


if __name__ == "__main__":
    table(["method", "dimensions", "formula, ns", "times the built-in's", "pygmo's, times ours"], rows())
