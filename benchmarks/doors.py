"""Every method on every kind of objective, through Python, the command line, HTTP and 2 shards, beside pygmo.

Times are of the whole job, as its user waits for it, once compiled. `python -m benchmarks.doors METHOD...` runs a part.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import cellswarm
from benchmarks.common import fastest, table
from cellswarm.registry import method_names
from tests.serving import Server

COMMAND = str(Path(sys.executable).with_name("cellswarm"))
AWK = "BEGIN {{ print ({a} - 0.3)^2 + ({b} + 0.2)^2 }}"
TIMES = np.linspace(0, 5, 200)
COUNTS = 1.7 * np.exp(-0.6 * TIMES) + 0.01 * np.random.default_rng(1).normal(size=200)
CLAUSES = np.random.default_rng(1).integers(1, 201, (1200, 3)) * np.random.default_rng(2).choice([-1, 1], (1200, 3))
FILES = {
    "model.py": "def loss(p):\n    return (p['x'] - 0.3) @ (p['x'] - 0.3)\n",
    "obs.csv": "t,y\n" + "".join(f"{t},{y}\n" for t, y in zip(TIMES, COUNTS, strict=True)),
    "random.cnf": "p cnf 200 1200\n" + "".join(f"{a} {b} {c} 0\n" for a, b, c in CLAUSES),
}
REGISTERED = {"python": {"python": "model.py:loss"}, "command": {"command": ["awk", AWK.format(a="{a}", b="{b}")]}}
COUNTERPARTS = {"ccla-ec": "pso", "pso": "pso", "adaptive-cla-ec": "sade", "auto": "sade", "correlated-cla-ec": "cmaes"}


class Case(NamedTuple):
    kind: str
    variables: int
    cells: int
    evaluations: int


CASES = [
    *(Case(kind, 10, 20, 5000) for kind in ("benchmark", "formula", "python")),
    Case("fit", 2, 20, 5000),
    Case("instance", 200, 20, 60),
    Case("command", 2, 20, 100),
    Case("formula", 100_000, 20, 400),
    Case("benchmark", 10, 1_000_000, 4_000_000),
]


def job_for(method: str, case: Case) -> dict[str, Any]:
    vector, pair = {"x": {"low": -2, "high": 2, "size": case.variables}}, {"a": [-2, 2], "b": [-2, 2]}
    rosenbrock = "sum(100*(x[i+1] - x[i]**2)**2 + (1 - x[i])**2 for i in range(len(x) - 1))"
    objective, variables = {
        "benchmark": ({"benchmark": "rosenbrock", "dimensions": case.variables}, {}),
        "formula": ({"formula": rosenbrock}, vector),
        "python": (REGISTERED["python"], vector),
        "fit": ({"fit": "y = a*exp(b*t)", "data": "obs.csv"}, pair),
        "instance": ({"instance": "random.cnf"}, {}),
        "command": (REGISTERED["command"], pair),
    }[case.kind]
    options = {"name": method, "particles" if method.endswith("pso") else "cells": case.cells}
    stop = {"evaluations": case.evaluations}
    return {"objective": objective, "variables": variables, "method": options, "stop": stop, "seed": 1, "files": FILES}


class _ForPygmo:
    """The same objective as pygmo's users write it, in NumPy."""

    def __init__(self, case: Case) -> None:
        self.kind, self.size = case.kind, case.variables

    def fitness(self, x: np.ndarray) -> list[float]:
        if self.kind == "fit":
            return [((COUNTS - x[0] * np.exp(x[1] * TIMES)) ** 2).sum()]
        if self.kind == "instance":
            return [(x[np.abs(CLAUSES) - 1] == (CLAUSES < 0)).all(axis=1).sum()]
        if self.kind == "command":
            return [float(subprocess.check_output(["awk", AWK.format(a=x[0], b=x[1])]))]
        return [(x - 0.3) @ (x - 0.3)]

    def get_bounds(self) -> tuple[list[int], list[int]]:
        return ([0] * self.size, [1] * self.size) if self.kind == "instance" else ([-2] * self.size, [2] * self.size)

    def get_nix(self) -> int:
        return self.size * (self.kind == "instance")


@cache
def peer_seconds(name: str, case: Case) -> float | str:
    import pygmo

    if case.cells > 1000:
        return "not run"  # a million members, each made by a call of its own
    problem = pygmo.rosenbrock(case.variables) if case.kind in ("benchmark", "formula") else _ForPygmo(case)
    never_converged = {"ftol": 0, "xtol": 0} if name in ("sade", "cmaes") else {}
    algorithm = pygmo.algorithm(getattr(pygmo, name)(gen=case.evaluations // case.cells - 1, seed=1, **never_converged))
    return fastest(lambda: algorithm.evolve(pygmo.population(problem, case.cells, seed=1)), 2)


def rows(methods: list[str], server: Server) -> Iterator[list[object]]:
    client, path = cellswarm.Client(server.url, server.token), server.folder / "job.json"
    for case in CASES:
        for method in methods:
            job = job_for(method, case)
            try:
                cellswarm.run(job | {"stop": {"evaluations": min(case.evaluations, 3 * case.cells)}}, shards=0)
            except cellswarm.BadInput:
                continue
            path.write_text(json.dumps(job))
            posted = job | {"objective": {"registered": case.kind}, "files": {}} if case.kind in REGISTERED else job
            doors: list[Callable[[], object]] = [
                partial(cellswarm.run, job, shards=0),
                partial(subprocess.run, [COMMAND, "run", path, "--json"], check=True, capture_output=True),
                lambda posted=posted: client.wait(client.submit(posted))["result"]["fun"],
                partial(cellswarm.run, job, shards=2),
            ]
            repeats = 2 if case.variables * case.evaluations < 1e6 else 1
            times = [fastest(door, count) for door, count in zip(doors, (repeats, 1, repeats, 1), strict=True)]
            counterpart = "sga" if case.kind == "instance" else COUNTERPARTS.get(method, "sga")
            peer = peer_seconds("sade" if counterpart == "cmaes" and case.variables > 1000 else counterpart, case)
            yield [*case, method, *times, peer, peer / times[0] if isinstance(peer, float) else ""]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.py").write_text(FILES["model.py"])
        (folder / "objectives.json").write_text(json.dumps(REGISTERED))
        cellswarm.run(job_for("pso", CASES[0]), shards=2)  # Ray's start is in benchmarks.starting
        with Server(folder, "--objectives", folder / "objectives.json") as server:
            header = [*Case._fields, "method", "Python, s", "CLI", "HTTP", "2 shards", "pygmo", "pygmo / Python"]
            table(header, rows(sys.argv[1:] or method_names(), server))


if __name__ == "__main__":
    main()
