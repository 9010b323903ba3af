"""Constrained designs on a budget of 200 evaluations: two op amps in ngspice, and some formulas.

python -m benchmarks.opamp [NAME…]
"""

import math
import statistics
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cellswarm
from benchmarks.common import DATA, table
from benchmarks.design_problems import SPRING, VESSEL

_SEEDS = range(101, 110)  # tuning used lower ones
_RANGES = {
    "ib": (1e-6, 50e-6),
    "w1": (1, 40),
    "w3": (1, 100),
    "w5": (1, 50),
    "w6": (2, 400),
    "w7": (1, 200),
    "cc": (0.2e-12, 10e-12),
    "rz": (100, 20_000),
}
AMPLIFIER = DATA.parent / "opamp"
OPAMP = {
    "objective": {
        "command": ["ngspice", "-b", "amp.cir"],
        "templates": [str(AMPLIFIER / "amp.cir")],
        "ship": [str(AMPLIFIER / "models.lib")],
        "outputs": {name: rf"^{name}\s*=\s*(\S+)" for name in ("power", "gain", "ugf", "pm")},
        "value": "power",
    },
    "variables": {name: {"low": low, "high": high, "log": True} for name, (low, high) in _RANGES.items()},
    "constraints": ["gain >= 70", "ugf >= 30e6", "pm >= 60"],
}


def example() -> dict[str, Any]:
    folder = Path(__file__).parents[1] / "examples" / "opamp"
    job = tomllib.loads((folder / "job.toml").read_text())
    files = {key: [str(folder / name) for name in job["objective"][key]] for key in ("templates", "ship")}
    return job | {"workers": None, "objective": job["objective"] | files | {"keep": None}}


JOBS = {"opamp": OPAMP, "example": example(), "spring": SPRING, "vessel": VESSEL}


def values(name: str, workers: int | None, seeds: range = _SEEDS) -> list[float]:
    job = JOBS[name] | {"stop": {"evaluations": 200}}
    results = [cellswarm.run(job, seed=seed, shards=None if workers else 0, workers=workers) for seed in seeds]
    return [result.fun if result.fun is not None and result.feasible else math.inf for result in results]


def rows(names: list[str]) -> Iterator[list[object]]:
    for name in names:
        for workers in None, 8:
            found = values(name, workers)
            yield [name, workers or "none", statistics.median(found), min(found), max(found)]


if __name__ == "__main__":
    table(["Problem", "Workers", "Median", "Best", "Worst"], rows(sys.argv[1:] or list(JOBS)))
