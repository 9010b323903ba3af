"""The peers of benchmarks/doors.py: a method's counterpart on the same function, for as many evaluations."""

import subprocess
from functools import cache

import numpy as np

from benchmarks.common import fastest
from benchmarks.door_cases import AWK, ON_BITS, Case, clauses, observations
from benchmarks.throughput import REALS
from benchmarks.throughput_peers import evosax, griewank, pygmo_algorithm, rastrigin

_IN_PYGMO = {method: counterparts[0] for method, counterparts in REALS.items()}
_IN_PYGMO |= {"auto": "sade", "correlated-cla-ec": "cmaes"}
_COMPILED = {"benchmark": griewank, "formula": rastrigin}


class _InNumPy:
    """An objective that pygmo lacks, as its users write one."""

    def __init__(self, case: Case, bits: bool) -> None:
        self.case, self.bits, self.size = case, bits, 2 if case.kind == "fit" else case.size

    def fitness(self, x: np.ndarray) -> list[float]:
        if self.case.kind == "fit":
            times, counts = observations(self.case.size)
            return [((counts - x[0] * np.exp(x[1] * times)) ** 2).sum()]
        if self.case.kind == "instance":
            literals = clauses(self.size)
            return [(x[np.abs(literals) - 1] == (literals < 0)).all(axis=1).sum()]
        if self.case.kind == "command":
            return [float(subprocess.check_output([*AWK, *map(str, x.tolist())]))]
        return [-x.sum() if self.case.kind == "benchmark" else (x - 0.3) @ (x - 0.3)]

    def get_bounds(self) -> tuple[list[int], list[int]]:
        return ([0] * self.size, [1] * self.size) if self.bits else ([-2] * self.size, [2] * self.size)

    def get_nix(self) -> int:
        return self.size * self.bits


@cache
def _by_pygmo(name: str, case: Case, bits: bool) -> float:
    import pygmo

    cells = min(case.cells, 1000)  # its time for a generation grows as the square of that
    compiled = case.kind in _COMPILED and not bits
    problem = getattr(pygmo, _COMPILED[case.kind].__name__)(case.size) if compiled else _InNumPy(case, bits)
    algorithm = pygmo_algorithm(name, case.evaluations // cells - 1)
    return fastest(lambda: algorithm.evolve(pygmo.population(problem, cells, seed=1)), 1 + (cells < 1000))


@cache
def _by_evosax(name: str, case: Case) -> float:
    return fastest(evosax(name, case.size, case.cells, case.evaluations // case.cells, _COMPILED[case.kind]))


def fastest_peer(method: str, case: Case) -> tuple[float, str]:
    """Its seconds and its name."""
    bits = case.kind == "instance" or (method in ON_BITS and case.kind != "fit")
    name = "sga" if bits else _IN_PYGMO.get(method, "sga")
    if name == "cmaes" and case.kind != "fit" and case.size > 100:  # its matrix grows as the square
        name = "sade"
    peers = [(_by_pygmo(name, case, bits), f"pygmo {name}")]
    # evosax's DE shuffles the whole population for each member, which a million cannot afford.
    if case.kind in _COMPILED and method in REALS and (case.cells < 1000 or name != "sade"):
        peers.append((_by_evosax(REALS[method][1], case), f"evosax {REALS[method][1]}"))
    return min(peers)
