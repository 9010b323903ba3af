"""Standard test functions, and F1 to F7 of the papers."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array, Floats
from cellswarm.compiling import Kernel, kernel
from cellswarm.errors import BadInput, unknown
from cellswarm.files.inputs import Files
from cellswarm.job import Job, Variable
from cellswarm.lanes import all_of, fused, live, positions, product, strips, total, where
from cellswarm.lanes.elementary import polynomial
from cellswarm.objectives.base import Compiled

# sin(pi t) / t as a series in t * t, highest power first: enough terms for double precision up to t = 1/2.
_SINE = tuple((-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in reversed(range(11)))
_HOLES = 16.0 * (np.array(np.divmod(np.arange(25), 5)) - 2)

# Past a point's end the lanes are 0. Most functions have a term of 0 there, and need no mask.


@kernel(inline=True)
def _versine(turns: Any) -> Any:
    """1 - cos(2 pi turns)"""
    t = turns - np.rint(turns)
    sine = t * polynomial(t * t, _SINE)
    return 2 * sine * sine


@kernel(inline=True)
def _squares(x: Array) -> float:
    sums = all_of(0)
    for i in strips(len(x)):
        sums += x[i] * x[i]
    return total(sums)


@kernel(inline=True)
def _versines(x: Array) -> float:
    sums = all_of(0)
    for i in strips(len(x)):
        sums += _versine(x[i])
    return total(sums)


@kernel
def _sphere(points: Array, responses: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    for row in range(len(points)):
        responses[row, 0] = _squares(points[row])


@kernel
def _rosenbrock(points: Array, responses: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    for row in range(len(points)):
        x, bends, gaps = points[row], all_of(0), all_of(0)
        for i in strips(len(x) - 1):
            bend, gap = fused(-x[i], x[i], x[i + 1]), where(live(i), 1 - x[i], 0)
            bends, gaps = fused(bend, bend, bends), fused(gap, gap, gaps)
        responses[row, 0] = total(fused(100, bends, gaps))


@kernel
def _step(points: Array, responses: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    for row in range(len(points)):
        x, sums = points[row], all_of(0)
        for i in strips(len(x)):
            sums += np.floor(x[i])
        responses[row, 0] = total(sums)


@kernel(inline=True)
def _quartic(x: Array) -> float:
    sums = all_of(0)
    for i in strips(len(x)):
        square = x[i] * x[i]
        sums += (positions(i) + 1) * (square * square)
    return total(sums)


@kernel
def _noisy_quartic(points: Array, responses: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    for row in range(len(points)):
        responses[row, 0] = _quartic(points[row]) + rng.normal(rng.key(seed, first + row, generation, rng.NOISE), 0)


@kernel
def _foxholes(points: Array, responses: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    for row in range(len(points)):
        sums = all_of(0)
        for j in strips(25):
            across, up = points[row, 0] - _HOLES[1][j], points[row, 1] - _HOLES[0][j]
            across, up = across * across * across, up * up * up
            sums += where(live(j), 1 / (positions(j) + 1 + across * across + up * up), 0)
        responses[row, 0] = 1.0 / (0.002 + total(sums))


@kernel
def _f6(points: Array, responses: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    for row in range(len(points)):
        x, sums = points[row], all_of(0)
        for i in strips(len(x)):
            bend, gap = x[0] - x[i] * x[i], x[i] - 1
            sums += where(live(i), bend * bend + gap * gap, 0)
        responses[row, 0] = total(sums)


@kernel(allocates=True)
def _griewank(points: Array, responses: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    turns_per_unit = np.empty(points.shape[1])
    for i in strips(len(turns_per_unit)):
        turns_per_unit[i] = 1 / (2 * math.pi * np.sqrt(positions(i) + all_of(1)))
    for row in range(len(points)):
        x, cosines = points[row], all_of(1)
        for i in strips(len(x)):
            cosines *= 1 - _versine(x[i] * turns_per_unit[i])
        responses[row, 0] = 1.0 + _squares(x) / 4000.0 - product(cosines)


@kernel
def _rastrigin(points: Array, responses: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    for row in range(len(points)):
        responses[row, 0] = _squares(points[row]) + 10.0 * _versines(points[row])


@kernel
def _ackley(points: Array, responses: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    for row in range(len(points)):
        x = points[row]
        waves = -math.e * math.expm1(-_versines(x) / len(x))
        responses[row, 0] = waves - 20.0 * math.expm1(-0.2 * math.sqrt(_squares(x) / len(x)))


@kernel
def _lennard_jones(points: Array, responses: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    for row, x in enumerate(points):
        energy = 0.0
        for i in range(0, len(x), 3):
            for j in range(i + 3, len(x), 3):
                inverse = 1.0 / ((x[i] - x[j]) ** 2 + (x[i + 1] - x[j + 1]) ** 2 + (x[i + 2] - x[j + 2]) ** 2) ** 3
                energy += 4.0 * inverse * (inverse - 1.0)
        responses[row, 0] = energy


@kernel
def _onemax(points: Array, responses: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    for row, x in enumerate(points):
        ones = np.int32(0)
        for i in range(len(x)):
            ones = np.int32(ones + (x[i] != 0))
        responses[row, 0] = ones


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
        return {"noise_free": _quartic(point)}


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
