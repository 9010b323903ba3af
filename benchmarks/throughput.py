"""Nanoseconds per evaluation on one core, beside the faster peer, with this CPU's instructions and with AVX2 alone."""

import argparse
import os
import time
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import cellswarm
from benchmarks import throughput_peers as peers
from benchmarks.common import cell, table
from benchmarks.instruction_sets import CPUS, on_cpu
from cellswarm.objectives.benchmark import BENCHMARKS

# Each method's counterparts in pygmo and evosax.
REALS = {
    "ccla-ec": ("pso", "PSO"),
    "pso": ("pso", "PSO"),
    "gac": ("sga", "SimpleGA"),
    "adaptive-cla-ec": ("sade", "DifferentialEvolution"),
}
FORMULAS = {
    "rosenbrock": "sum(100*(x[i+1] - x[i]**2)**2 + (1 - x[i])**2 for i in range(len(x) - 1))",
    "rastrigin": "sum(v**2 + 10 - 10*cos(2*pi*v) for v in x)",
    "griewank": "1 + sum(v**2 for v in x)/4000 - prod(cos(v/sqrt(i + 1)) for i, v in enumerate(x))",
    "ackley": "20 + e - 20*exp(-0.2*sqrt(sum(v**2 for v in x)/len(x))) - exp(sum(cos(2*pi*v) for v in x)/len(x))",
}
_REPEATS = 4


class Row(NamedTuple):
    method: str
    function: str
    typed: bool = False  # whether we are given it as a formula


class Side(NamedTuple):
    run: peers.Call
    evaluations: int


def _generations(genes: int, dimensions: int, population: int) -> int:
    """Enough for about so many genes, where an evaluation's fixed cost counts as 30."""
    return max(genes // (population * (dimensions + 30)), 20)


def ours(row: Row, dimensions: int, population: int) -> Side:
    """A whole `cellswarm.run`, with its set-up."""
    evaluations, reach = population * _generations(100_000_000, dimensions, population), BENCHMARKS[row.function].reach
    job = {
        "objective": {"benchmark": row.function, "dimensions": dimensions},
        "method": {"name": row.method, "particles" if row.method.endswith("pso") else "cells": population},
        "stop": {"evaluations": evaluations},
    }
    if row.typed:
        job["objective"] = {"formula": FORMULAS[row.function]}
        job["variables"] = {"x": {"low": -reach, "high": reach, "size": dimensions}}
    return Side(partial(cellswarm.run, job, seed=1, shards=0), evaluations)


@cache
def theirs(counterparts: tuple[str, str] | None, function: str, dimensions: int, population: int) -> list[Side]:
    """A method for bits has no counterparts in pygmo and evosax, and meets pyswarms."""
    if counterparts is None:
        runs = [(partial(peers.pyswarms, "BinaryPSO"), 500_000)]
    else:
        in_pygmo, in_evosax = counterparts
        runs = [(partial(peers.pygmo, in_pygmo, function=function), 30_000_000 if in_pygmo == "sade" else 3_000_000)]
        if in_evosax == "PSO" or population <= 1000:  # the others shuffle the whole population for each member
            evosax = partial(peers.evosax, in_evosax, function=getattr(peers, function))
            runs.append((evosax, 30_000_000 if in_evosax == "PSO" else 1_000_000))
    lengths = [(peer, _generations(genes, dimensions, population)) for peer, genes in runs]
    return [Side(peer(dimensions, population, length), population * length) for peer, length in lengths]


def nanoseconds(sides: Sequence[Side]) -> list[float]:
    """Each side's least CPU time per evaluation. They take turns, so that a slow minute hits them alike."""
    least = [float("inf")] * len(sides)
    for _ in range(_REPEATS):
        for index, side in enumerate(sides):
            began = time.process_time()
            side.run()
            least[index] = min(least[index], 1e9 * (time.process_time() - began) / side.evaluations)
    return least


def measure(rows: Sequence[Row], sizes: Sequence[int], population: int) -> list[list[str]]:
    """For each row, our times and our leads."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # before JAX counts its threads
    measured = []
    for row in rows:
        times, leads = [], []
        for size in sizes:
            others = theirs(REALS.get(row.method), row.function, size, population)
            own, *others = nanoseconds([ours(row, size, population), *others])
            times.append(cell(float(round(own))))
            leads.append(f"{min(others) / own:.1f}")
        measured.append([" / ".join(times), " / ".join(leads)])
    return measured


def report(rows: Sequence[Row]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", nargs="+", choices=CPUS, default=list(CPUS), help="avx2 limits both sides")
    parser.add_argument("--dimensions", nargs="+", type=int, default=[10, 100, 1000])
    parser.add_argument("--population", type=int, default=47)
    parser.add_argument("--methods", nargs="+", help="only these")
    options = parser.parse_args()
    rows = [row for row in rows if not options.methods or row.method in options.methods]
    header = [f"In {' / '.join(map(cell, options.dimensions))} dimensions", "Function"]
    lines = [[f"`{row.method}`", f"{row.function}, typed" if row.typed else row.function] for row in rows]
    for cpu in options.cpu:
        header += [f"{CPUS[cpu]}, ns", "Lead"]
        for line, cells in zip(lines, on_cpu(cpu, measure, rows, options.dimensions, options.population), strict=True):
            line += cells
    table(header, lines)


if __name__ == "__main__":
    report(
        [
            *(Row(method, "rosenbrock") for method in REALS),
            *(Row(method, "rosenbrock", typed=True) for method in ("ccla-ec", "adaptive-cla-ec")),
            Row("adaptive-cla-ec", "rastrigin", typed=True),
            *(Row(method, "onemax") for method in ("la-pso", "cla-ec", "dpso")),
        ]
    )
