"""The peers of benchmarks/doors.py: a method's counterpart on the same function, for as many evaluations."""

import io
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache

import numpy as np
import pandas
from scipy.optimize import approx_fprime

from benchmarks.common import fastest
from benchmarks.door_cases import AWK, ON_BITS, Case, clauses, files_of
from benchmarks.throughput import REALS
from benchmarks.throughput_peers import evosax, griewank, pygmo_algorithm, rastrigin
from cellswarm.native.compile_events import on_first_compile

_IN_PYGMO = {method: counterparts[0] for method, counterparts in REALS.items()}
_IN_PYGMO |= {"auto": "sade", "correlated-cla-ec": "cmaes"}
_COMPILED = {"benchmark": griewank, "formula": rastrigin}


class _InPython:
    """An objective that pygmo lacks, as its users write one."""

    def __init__(self, case: Case, bits: bool) -> None:
        self.bits, self.size = bits, case.size

    def fitness(self, x: np.ndarray) -> list[float]:
        return [(x - 0.3) @ (x - 0.3)]

    def get_bounds(self) -> tuple[list[int], list[int]]:
        return ([0] * self.size, [1] * self.size) if self.bits else ([-2] * self.size, [2] * self.size)

    def get_nix(self) -> int:
        return self.size * self.bits

    def finish(self, best: np.ndarray) -> object:
        """What our result holds beside its best point."""
        return None


class _OneMax(_InPython):
    def fitness(self, x: np.ndarray) -> list[float]:
        return [-x.sum()]


class _Clauses(_InPython):
    def fitness(self, x: np.ndarray) -> list[float]:
        literals = clauses(self.size)
        return [(x[np.abs(literals) - 1] == (literals < 0)).all(axis=1).sum()]


class _Command(_InPython):
    """Each call has a fresh folder, as ours has. Nothing guards it."""

    def fitness(self, x: np.ndarray) -> list[float]:
        with tempfile.TemporaryDirectory() as folder:
            return [float(subprocess.check_output([*AWK, *map(str, x.tolist())], cwd=folder))]


class _Fit(_InPython):
    """It reads the same text with pandas, and ends with standard errors from SciPy's differences."""

    def __init__(self, case: Case, bits: bool) -> None:
        table = pandas.read_csv(io.StringIO(files_of(case)["obs.csv"]))
        self.bits, self.size, self.times, self.counts = bits, 2, table["t"].to_numpy(), table["y"].to_numpy()

    def fitness(self, x: np.ndarray) -> list[float]:
        return [((self.counts - x[0] * np.exp(x[1] * self.times)) ** 2).sum()]

    def finish(self, best: np.ndarray) -> object:
        slopes = approx_fprime(best, lambda x: x[0] * np.exp(x[1] * self.times))
        return np.sqrt(np.diag(np.linalg.inv(slopes.T @ slopes)) * self.fitness(best)[0] / (len(slopes) - 2))


_WRITTEN = {"benchmark": _OneMax, "instance": _Clauses, "command": _Command, "fit": _Fit}


@cache
def _by_pygmo(name: str, case: Case, bits: bool) -> float:
    import pygmo

    cells = min(case.cells, 1000)  # its time for a generation grows as the square of that
    algorithm = pygmo_algorithm(name, case.evaluations // cells - 1)

    def run() -> None:
        if case.kind in _COMPILED and not bits:
            algorithm.evolve(pygmo.population(getattr(pygmo, _COMPILED[case.kind].__name__)(case.size), cells, seed=1))
        else:
            problem = _WRITTEN.get(case.kind, _InPython)(case, bits)
            problem.finish(algorithm.evolve(pygmo.population(problem, cells, seed=1)).champion_x)

    return least_seconds(run)


def least_seconds(call: Callable[[], object]) -> float:
    """For either side: the least of as many runs as fit into a third of a second, and at most five."""
    compiled: list[bool] = []
    with on_first_compile(lambda: compiled.append(True)):
        first = fastest(call, 1)
    if compiled:
        first = fastest(call, 1)
    return min([first, *(fastest(call, 1) for _ in range(min(4, int(0.3 / first))))])


@cache
def _by_evosax(name: str, case: Case) -> float:
    run = evosax(name, case.size, case.cells, case.evaluations // case.cells, _COMPILED[case.kind])
    run()  # compiles it
    return least_seconds(run)


def fastest_peer(method: str, case: Case) -> float:
    bits = case.kind == "instance" or (method in ON_BITS and case.kind != "fit")
    name = "sga" if bits else _IN_PYGMO.get(method, "sga")
    if name == "cmaes" and case.kind != "fit" and case.size > 100:  # its matrix grows as the square
        name = "sade"
    peers = [_by_pygmo(name, case, bits)]
    # evosax's DE shuffles the whole population for each member, which a million cannot afford.
    if case.kind in _COMPILED and method in REALS and (case.cells < 1000 or name != "sade"):
        peers.append(_by_evosax(REALS[method][1], case))
    return min(peers)
