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
    kind: str  # the objective's key in a job, or "function" for one that is passed to `minimize`
    size: int  # variables; for a fit, observations
    cells: int
    evaluations: int


CASES = [
    Case("benchmark", 10, 20, 50_000),
    Case("benchmark", 100_000, 20, 400),
    Case("benchmark", 10, 1_000_000, 3_000_000),
    Case("formula", 10, 20, 50_000),
    Case("formula", 100_000, 20, 400),
    Case("fit", 200, 20, 5000),
    Case("fit", 100_000, 20, 400),
    Case("instance", 200, 20, 2000),
    Case("instance", 10_000, 20, 500),
    Case("function", 10, 20, 5000),
    Case("function", 100_000, 20, 200),
    Case("function", 10, 5000, 15_000),
    Case("python", 10, 20, 5000),
    Case("command", 10, 20, 100),
    Case("command", 10, 20, 1000),
]


def loss(x: np.ndarray) -> float:
    """`MODEL`'s function, as it is passed in Python."""
    return (x - 0.3) @ (x - 0.3)


@cache
def clauses(variables: int) -> np.ndarray:
    random, shape = np.random.default_rng(1), (5 * variables, 3)
    return random.integers(1, variables + 1, shape) * random.choice([-1, 1], shape)


@cache
def files_of(case: Case) -> dict[str, str]:
    if case.kind == "fit":
        times = np.linspace(0, 5, case.size)
        counts = 1.7 * np.exp(-0.6 * times) + 0.01 * np.random.default_rng(1).normal(size=case.size)
        rows = zip(times, counts, strict=True)
        return {"obs.csv": "t,y\n" + "".join(f"{t:.6f},{y:.6f}\n" for t, y in rows)}
    if case.kind == "instance":
        lines = "".join(f"{a} {b} {c} 0\n" for a, b, c in clauses(case.size).tolist())
        return {"random.cnf": f"p cnf {case.size} {5 * case.size}\n{lines}"}
    return {"model.py": MODEL} if case.kind in ("python", "function") else {}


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
        "function": (REGISTERED["python"], vector),
        "python": (REGISTERED["python"], vector),
        "command": (REGISTERED["command"], vector),
    }[case.kind]
    return {
        "objective": objective,
        "variables": variables,
        "method": {"name": method, "particles" if method.endswith("pso") else "cells": case.cells},
        "stop": {"evaluations": 2 * case.cells if walks(method, case) else case.evaluations},
        "seed": 1,
        "files": files_of(case),
    }
