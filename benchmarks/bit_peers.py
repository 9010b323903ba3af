"""Runs the peers of benchmarks.bits and stores where each run ended. It takes 20 minutes, most of them in Nevergrad.

python -m benchmarks.bit_peers [PEER...]      adds the runs that bit_peers.csv lacks
"""

import contextlib
import csv
import sys
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.bit_problems import BitProblem, all_problems
from cellswarm.arrays import Array

STORE = Path(__file__).with_suffix(".csv")


class Ending(NamedTuple):
    peer: str
    version: str
    group: str
    name: str
    seed: int
    budget: int
    value: float
    reached_at: int  # the evaluation that first gave the final value


class _Over(Exception):
    pass


class Counted:
    """A problem as a peer sees it: minimised, and cut off at the budget."""

    def __init__(self, problem: BitProblem, budget: int) -> None:
        self.problem, self.budget = problem, budget
        self.calls, self.best, self.reached_at = 0, -np.inf, 0

    def __call__(self, x: Array) -> float:
        value = self.problem.value(np.asarray(x, np.int64))
        self.calls += 1
        if value > self.best:
            self.best, self.reached_at = value, self.calls
        if self.calls == self.budget or value >= self.problem.optimum:
            raise _Over
        return -value


def one_plus_one(loss: Counted, size: int, seed: int) -> None:
    """Each bit flips with probability 1/n. A copy of the parent is redrawn, not paid for."""
    random = np.random.default_rng(seed)
    parent = random.random(size) < 0.5
    least = loss(parent)
    while True:
        flips = random.random(size) < 1 / size
        if flips.any() and (value := loss(parent ^ flips)) <= least:
            parent, least = parent ^ flips, value


def pymoo_ga(loss: Counted, size: int, seed: int) -> None:
    """The binary GA of pymoo's manual."""
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.core.problem import Problem
    from pymoo.operators.crossover.pntx import TwoPointCrossover
    from pymoo.operators.mutation.bitflip import BitflipMutation
    from pymoo.operators.sampling.rnd import BinaryRandomSampling
    from pymoo.optimize import minimize

    class Wrapped(Problem):
        def _evaluate(self, points: Array, out: dict[str, Array], *_: object, **__: object) -> None:
            out["F"] = np.array([loss(x) for x in points])

    algorithm = GA(sampling=BinaryRandomSampling(), crossover=TwoPointCrossover(), mutation=BitflipMutation())
    minimize(Wrapped(n_var=size, n_obj=1, xl=0, xu=1, vtype=bool), algorithm, ("n_eval", loss.budget), seed=seed)


def nevergrad_default(loss: Counted, size: int, seed: int) -> None:
    import nevergrad

    class Bits(nevergrad.p.TransitionChoice):
        """The same search, without looking up each bit in the list of choices, which takes most of the time."""

        def _layered_get_value(self) -> Array:
            return self.indices.value

        def _layered_set_value(self, value: Array) -> None:
            self.indices.value = np.array(value)

    bits = Bits([0, 1], repetitions=size)
    bits.random_state.seed(seed)
    np.random.seed(seed)
    nevergrad.optimizers.NGOpt(bits, budget=loss.budget).minimize(loss)


class Peer(NamedTuple):
    run: Callable[[Counted, int, int], None]
    package: str
    seeds: int
    most_evaluations: int = 10**9


PEERS = {
    "(1+1) EA": Peer(one_plus_one, "numpy", 3),
    "pymoo GA": Peer(pymoo_ga, "pymoo", 1),
    "Nevergrad": Peer(nevergrad_default, "nevergrad", 1, 2000),
}


def run_peer(name: str, problem: BitProblem, seed: int) -> Ending:
    peer = PEERS[name]
    loss = Counted(problem, min(problem.budget, peer.most_evaluations))
    with contextlib.suppress(_Over), warnings.catch_warnings(action="ignore"):
        peer.run(loss, problem.size, seed)
    return Ending(name, version(peer.package), *problem[:2], seed, loss.budget, loss.best, loss.reached_at)


def stored() -> list[Ending]:
    rows = csv.reader(STORE.read_text().splitlines()[1:])
    return [
        Ending(*(kind(cell) for kind, cell in zip(Ending.__annotations__.values(), row, strict=True))) for row in rows
    ]


def main(names: list[str]) -> None:
    done = {(ending.peer, ending.group, ending.name, ending.seed) for ending in stored()}
    for name in names:
        for problem in sorted(all_problems(), key=lambda problem: problem.size):
            for seed in range(PEERS[name].seeds * (1 if problem.group.startswith("PBO") else 3)):
                if (name, problem.group, problem.name, seed) not in done:
                    ending = run_peer(name, problem, seed)
                    with STORE.open("a") as file:
                        csv.writer(file, lineterminator="\n").writerow(ending)


if __name__ == "__main__":
    main(sys.argv[1:] or list(PEERS))
