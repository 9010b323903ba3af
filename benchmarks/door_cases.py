"""The jobs of benchmarks/doors.py: each kind of objective, small and large."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from benchmarks.throughput import FORMULAS

AWK = ["awk", "BEGIN { for (i = 1; i < ARGC; i++) s += (ARGV[i] - 0.3)^2; print s }"]
MODEL = "def loss(p):\n    return (p['x'] - 0.3) @ (p['x'] - 0.3)\n"
REGISTERED = {"python": {"python": "model.py:loss"}, "command": {"command": [*AWK, "{x}"]}}
ON_BITS = ("adaptive-la-pso", "cla-ec", "dpso", "la-pso")


class Case(NamedTuple):
    kind: str
    size: int  # variables; for a fit, observations
    cells: int
    evaluations: int


CASES = [
    *(
        Case(kind, *scale)
        for kind in ("benchmark", "formula")
        for scale in ((10, 20, 50_000), (100_000, 20, 400), (10, 1_000_000, 3_000_000))
    ),
    Case("fit", 200, 20, 5000),
    Case("fit", 100_000, 20, 400),
    Case("instance", 200, 20, 2000),
    Case("instance", 10_000, 20, 500),
    Case("python", 10, 20, 5000),
    Case("python", 100_000, 20, 200),
    Case("python", 10, 5000, 15_000),
    Case("command", 10, 20, 100),
    Case("command", 1000, 20, 100),
]


@cache
def observations(count: int) -> tuple[np.ndarray, np.ndarray]:
    times = np.linspace(0, 5, count)
    return times, 1.7 * np.exp(-0.6 * times) + 0.01 * np.random.default_rng(1).normal(size=count)


@cache
def clauses(variables: int) -> np.ndarray:
    random, shape = np.random.default_rng(1), (5 * variables, 3)
    return random.integers(1, variables + 1, shape) * random.choice([-1, 1], shape)


@cache
def _files(case: Case) -> dict[str, str]:
    if case.kind == "fit":
        rows = zip(*observations(case.size), strict=True)
        return {"obs.csv": "t,y\n" + "".join(f"{t:.6f},{y:.6f}\n" for t, y in rows)}
    if case.kind == "instance":
        lines = "".join(f"{a} {b} {c} 0\n" for a, b, c in clauses(case.size).tolist())
        return {"random.cnf": f"p cnf {case.size} {5 * case.size}\n{lines}"}
    return {"model.py": MODEL} if case.kind == "python" else {}


def walks(method: str, case: Case) -> bool:
    """Whether an evaluation is a whole walk over the instance. benchmarks/instances.py has the peer for that."""
    return case.kind == "instance" and method in ("auto", "adaptive-la-pso")


def job_for(method: str, case: Case) -> dict[str, Any]:
    """A method for bits gets as many bits as the others get reals, but in a fit."""
    bits = method in ON_BITS
    vector = {"x": ({"type": "bit"} if bits else {"low": -2, "high": 2}) | {"size": case.size}}
    objective, variables = {
        "benchmark": ({"benchmark": "onemax" if bits else "griewank", "dimensions": case.size}, {}),
        "formula": ({"formula": "sum((v - 0.3)**2 for v in x)" if bits else FORMULAS["rastrigin"]}, vector),
        "fit": ({"fit": "y = a*exp(b*t)", "data": "obs.csv"}, {"a": [-2, 2], "b": [-2, 2]}),
        "instance": ({"instance": "random.cnf"}, {}),
        "python": (REGISTERED["python"], vector),
        "command": (REGISTERED["command"], vector),
    }[case.kind]
    return {
        "objective": objective,
        "variables": variables,
        "method": {"name": method, "particles" if method.endswith("pso") else "cells": case.cells},
        "stop": {"evaluations": 2 * case.cells if walks(method, case) else case.evaluations},
        "seed": 1,
        "files": _files(case),
    }
