"""`pareto-cla-ec` against pygmo's compiled algorithms: evaluations per second of CPU time, and the last front."""

import sys
import time
from collections.abc import Iterator

import numpy as np

import cellswarm
from benchmarks.common import table
from benchmarks.front_problems import Measure
from cellswarm.arrays import Floats

BUDGET, SEEDS = 100_000, range(1, 4)
_MEAN = "(1 + 9*sum(x[1:])/29)"
_RIPPLES = "(91 + sum((10*v - 5)**2 - 10*cos(4*pi*(10*v - 5)) for v in x[1:]))"
_ROOT, _SKEWED = "(1 + 9*(sum(x[1:])/9)**0.25)", "(1 - exp(-4*x[0])*sin(6*pi*x[0])**6)"
_BOWL = "(1 + sum((v - 0.5)**2 for v in x[2:]))"
_PITS = "(501 + 100*sum((v - 0.5)**2 - cos(20*pi*(v - 0.5)) for v in x[2:]))/2"
_HALF = "pi/2*x"
# By name: the number of variables, each from 0 to 1, and the formulas.
PROBLEMS = {
    "zdt1": (30, ["x[0]", f"{_MEAN} - sqrt(x[0]*{_MEAN})"]),
    "zdt2": (30, ["x[0]", f"{_MEAN} - x[0]**2/{_MEAN}"]),
    "zdt3": (30, ["x[0]", f"{_MEAN} - sqrt(x[0]*{_MEAN}) - x[0]*sin(10*pi*x[0])"]),
    "zdt4": (10, ["x[0]", f"{_RIPPLES} - sqrt(x[0]*{_RIPPLES})"]),
    "zdt6": (10, [_SKEWED, f"{_ROOT} - {_SKEWED}**2/{_ROOT}"]),
    "dtlz1": (7, [f"{_PITS}*x[0]*x[1]", f"{_PITS}*x[0]*(1 - x[1])", f"{_PITS}*(1 - x[0])"]),
    "dtlz2": (
        12,
        [
            f"{_BOWL}*cos({_HALF}[0])*cos({_HALF}[1])",
            f"{_BOWL}*cos({_HALF}[0])*sin({_HALF}[1])",
            f"{_BOWL}*sin({_HALF}[0])",
        ],
    ),
}


def ours(name: str, seed: int) -> tuple[Floats, float]:
    """The front and the seconds of the whole call."""
    size, formulas = PROBLEMS[name]
    job = {
        "sense": ["minimize"] * len(formulas),
        "objective": {"formula": {f"f{number}": text for number, text in enumerate(formulas, 1)}},
        "variables": {"x": {"low": 0, "high": 1, "size": size}},
        "method": "pareto-cla-ec",
        "stop": {"evaluations": BUDGET},
    }
    began = time.process_time()
    front = cellswarm.run(job, seed=seed, shards=0).front
    seconds = time.process_time() - began
    return np.array([trial.fun for trial in front]), seconds


def theirs(algorithm: str, name: str, seed: int) -> tuple[Floats, float]:
    import pygmo

    (size, formulas), number = PROBLEMS[name], int(name[-1])
    problem = pygmo.zdt(number, size) if name.startswith("zdt") else pygmo.dtlz(number, size, len(formulas))
    members, began = 100 if len(formulas) == 2 else 120, time.process_time()
    search = pygmo.algorithm(getattr(pygmo, algorithm)(gen=BUDGET // members - 1, seed=seed))
    return search.evolve(pygmo.population(problem, members, seed=seed)).get_f(), time.process_time() - began


def _rows(names: list[str]) -> Iterator[list[object]]:
    ours(names[0], 0)  # compiling does not count
    for name in names:
        sides = [[ours(name, seed) for seed in SEEDS]]
        sides += [[theirs(algorithm, name, seed) for seed in SEEDS] for algorithm in ("nsga2", "moead")]
        measure = Measure([front for side in sides for front, _ in side])
        rates = [BUDGET / min(seconds for _, seconds in side) for side in sides]
        volumes = [np.median([measure.volume(front) for front, _ in side]) / measure.best for side in sides]
        yield [name, *rates, rates[0] / max(rates[1:]), *(f"{volume:.4f}" for volume in volumes)]


if __name__ == "__main__":
    header = ["Problem", "Ours /s", "nsga2 /s", "moead /s", "Times the faster", "Our volume", "nsga2's", "moead's"]
    table(header, _rows(sys.argv[1:] or list(PROBLEMS)))
