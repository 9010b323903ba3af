"""Standard test functions, and F1 to F7 of the papers."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array, Floats
from cellswarm.compiling import Kernel, kernel
from cellswarm.errors import BadInput, unknown
from cellswarm.files import Files
from cellswarm.job import Job, Variable
from cellswarm.objectives.base import Compiled
from cellswarm.objectives.summing import total

# sin(pi t) / t as a series in t * t, highest power first: enough terms for double precision up to t = 1/2.
_SINE = tuple((-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in reversed(range(11)))


@kernel(inline=True)
def _versine(turns: float) -> float:
    """1 - cos(2 pi turns). Unlike the library's cosine it vectorises, and gives the same bits on every CPU."""
    t, series = turns - np.rint(turns), 0.0
    for coefficient in _SINE:
        series = series * (t * t) + coefficient
    return 2.0 * (t * series) ** 2


@kernel(inline=True)
def _squares(x: Array, terms: Floats) -> float:
    for i in range(len(x)):
        terms[i] = x[i] ** 2
    return total(terms)


@kernel(allocates=True)
def _sphere(points: Array, outputs: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    terms = np.empty(points.shape[1])
    for row in range(len(points)):
        outputs[row, 0] = _squares(points[row], terms)


@kernel(allocates=True)
def _rosenbrock(points: Array, outputs: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    terms = np.empty(points.shape[1] - 1)
    for row in range(len(points)):
        x = points[row]
        for i in range(len(terms)):
            terms[i] = 100.0 * (x[i + 1] - x[i] ** 2) ** 2 + (1.0 - x[i]) ** 2
        outputs[row, 0] = total(terms)


@kernel(allocates=True)
def _step(points: Array, outputs: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    terms = np.empty(points.shape[1])
    for row in range(len(points)):
        for i in range(len(terms)):
            terms[i] = np.floor(points[row, i])
        outputs[row, 0] = total(terms)


@kernel(inline=True)
def _quartic(x: Array, terms: Floats) -> float:
    for i in range(len(x)):
        terms[i] = (i + 1) * x[i] ** 4
    return total(terms)


@kernel(allocates=True)
def _noisy_quartic(points: Array, outputs: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    terms = np.empty(points.shape[1])
    for row in range(len(points)):
        noise = rng.normal(rng.key(seed, first + row, generation, rng.NOISE), 0)
        outputs[row, 0] = _quartic(points[row], terms) + noise


@kernel(allocates=True)
def _foxholes(points: Array, outputs: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    terms = np.empty(25)
    for row in range(len(points)):
        x, y = points[row, 0], points[row, 1]
        for j in range(25):
            terms[j] = 1.0 / (j + 1 + (x - 16.0 * (j % 5 - 2)) ** 6 + (y - 16.0 * (j // 5 - 2)) ** 6)
        outputs[row, 0] = 1.0 / (0.002 + total(terms))


@kernel(allocates=True)
def _f6(points: Array, outputs: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    terms = np.empty(points.shape[1])
    for row in range(len(points)):
        x = points[row]
        for i in range(len(x)):
            terms[i] = (x[0] - x[i] ** 2) ** 2 + (x[i] - 1.0) ** 2
        outputs[row, 0] = total(terms)


@kernel(allocates=True)
def _griewank(points: Array, outputs: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    terms, turns_per_unit = np.empty(points.shape[1]), np.empty(points.shape[1])
    for i in range(len(terms)):
        turns_per_unit[i] = 1.0 / (2.0 * math.pi * math.sqrt(i + 1.0))
    for row in range(len(points)):
        x, product = points[row], 1.0
        for i in range(len(x)):
            terms[i] = 1.0 - _versine(x[i] * turns_per_unit[i])
        for cosine in terms:
            product *= cosine
        outputs[row, 0] = 1.0 + _squares(x, terms) / 4000.0 - product


@kernel(allocates=True)
def _rastrigin(points: Array, outputs: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    terms = np.empty(points.shape[1])
    for row in range(len(points)):
        x = points[row]
        for i in range(len(x)):
            terms[i] = x[i] ** 2 + 10.0 * _versine(x[i])
        outputs[row, 0] = total(terms)


@kernel(allocates=True)
def _ackley(points: Array, outputs: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    terms = np.empty(points.shape[1])
    for row in range(len(points)):
        x = points[row]
        for i in range(len(x)):
            terms[i] = _versine(x[i])
        waves = -math.e * math.expm1(-total(terms) / len(x))
        outputs[row, 0] = waves - 20.0 * math.expm1(-0.2 * math.sqrt(_squares(x, terms) / len(x)))


@kernel
def _lennard_jones(points: Array, outputs: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    for row, x in enumerate(points):
        energy = 0.0
        for i in range(0, len(x), 3):
            for j in range(i + 3, len(x), 3):
                inverse = 1.0 / ((x[i] - x[j]) ** 2 + (x[i + 1] - x[j + 1]) ** 2 + (x[i + 2] - x[j + 2]) ** 2) ** 3
                energy += 4.0 * inverse * (inverse - 1.0)
        outputs[row, 0] = energy


@kernel
def _onemax(points: Array, outputs: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    for row, x in enumerate(points):
        ones = np.int32(0)
        for i in range(len(x)):
            ones = np.int32(ones + (x[i] != 0))
        outputs[row, 0] = ones


class Benchmark(NamedTuple):
    kernel: Kernel
    dimensions: int
    reach: float  # the box is [-reach, reach]
    bits: int = 16


BENCHMARKS = {
    "f1": Benchmark(_sphere, 3, 5.12, 10),
    "f2": Benchmark(_rosenbrock, 2, 2.048, 12),
    "f3": Benchmark(_step, 5, 7.12, 10),
    "f4": Benchmark(_noisy_quartic, 30, 1.28, 8),
    "f5": Benchmark(_foxholes, 2, 65.536, 17),
    "f6": Benchmark(_f6, 5, 5.12, 10),
    "f7": Benchmark(_griewank, 10, 600, 17),
    "sphere": Benchmark(_sphere, 10, 5.12),
    "rosenbrock": Benchmark(_rosenbrock, 10, 2.048),
    "rastrigin": Benchmark(_rastrigin, 10, 5.12),
    "griewank": Benchmark(_griewank, 10, 600),
    "ackley": Benchmark(_ackley, 10, 32.768),
    "lennard-jones": Benchmark(_lennard_jones, 21, 2.0),
    "onemax": Benchmark(_onemax, 100, 1),
}


@dataclass(kw_only=True)
class _NoisyQuartic(Compiled):
    def details(self, point: Array) -> dict[str, Any]:
        return {"noise_free": _quartic(point, np.empty(len(point)))}


def build(job: Job, files: Files) -> Compiled:
    name = str(job.objective.benchmark).lower()
    if name not in BENCHMARKS:
        raise BadInput(unknown("benchmark", name, BENCHMARKS), "objective.benchmark")
    benchmark = BENCHMARKS[name]
    size = job.objective.dimensions or benchmark.dimensions
    if name == "onemax":
        return Compiled(kernel=_onemax, variables={"x": Variable(type="bit", size=size)}, sense="maximize")
    reach = benchmark.reach
    if name == "f5" and size != 2:
        raise BadInput("f5 has 2 dimensions", "objective.dimensions")
    if benchmark.kernel is _rosenbrock and size < 2:
        raise BadInput(f"{name} needs at least 2 dimensions", "objective.dimensions")
    if name == "lennard-jones":
        if size % 3 or size < 6:
            raise BadInput("lennard-jones needs 3 dimensions per atom, for at least 2 atoms", "objective.dimensions")
        reach = max(reach, 0.75 * (size / 3) ** (1 / 3))  # room for the densest packing
    variables = {"x": Variable(low=-reach, high=reach, size=size, bits=benchmark.bits)}
    return (_NoisyQuartic if name == "f4" else Compiled)(kernel=benchmark.kernel, variables=variables)
