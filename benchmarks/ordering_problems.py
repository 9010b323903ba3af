"""Tours, assignments and flow shops as black boxes, and an annealer that is told the right move."""

from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np

SWAP, INSERT, REVERSE = range(3)
BEST_KNOWN = {"berlin52": 7542, "kroA100": 21282, "ch150": 6528}
BEST_KNOWN |= {"tai20a": 703482, "nug30": 6124, "chr22a": 6156, "bur26a": 5426670}


class Ordering(NamedTuple):
    function: Any
    data: np.ndarray
    size: int
    move: int
    """The one that is known to suit it."""


@numba.njit(cache=True)
def tour(order, distances):
    total = 0.0
    for place in range(len(order)):
        total += distances[order[place - 1], order[place]]
    return total


@numba.njit(cache=True)
def assignment(order, matrices):
    total = 0.0
    for one in range(len(order)):
        for other in range(len(order)):
            total += matrices[0, one, other] * matrices[1, order[one], order[other]]
    return total


@numba.njit(cache=True)
def makespan(order, times):
    ends = np.zeros(times.shape[1])
    for job in order:
        end = 0.0
        for machine in range(len(ends)):
            ends[machine] = end = max(end, ends[machine]) + times[job, machine]
    return ends[-1]


def of_cities(cities):
    return Ordering(tour, np.floor(np.linalg.norm(cities[:, None] - cities, axis=2) + 0.5), len(cities), REVERSE)


def flow_shop(jobs, machines, seed):
    """Times from 1 to 99, as in Taillard's instances."""
    return Ordering(makespan, np.random.default_rng(seed).integers(1, 100, (jobs, machines)) * 1.0, jobs, INSERT)


def from_file(path: Path):
    if path.suffix == ".tsp":
        numbers = path.read_text().partition("NODE_COORD_SECTION")[2].replace("EOF", "").split()
        return of_cities(np.array(numbers, float).reshape(-1, 3)[:, 1:])
    size, *numbers = map(int, path.read_text().split())
    return Ordering(assignment, np.array(numbers, float).reshape(2, size, size), size, SWAP)


@numba.njit(cache=True)
def _moved(order, move):
    one = np.random.randint(len(order))
    other, moved = (one + np.random.randint(1, len(order))) % len(order), order.copy()
    low, high = min(one, other), max(one, other) + 1
    if move == SWAP:
        moved[one], moved[other] = order[other], order[one]
    elif move == REVERSE:
        moved[low:high] = order[low:high][::-1]
    else:
        moved[low:high] = np.roll(order[low:high], -1 if one < other else 1)
    return moved


@numba.njit
def _anneal(function, data, size, move, evaluations, first, last, seed):
    np.random.seed(seed)
    order = np.random.permutation(size)
    best = value = function(order, data)
    usual_change = 0.0
    for _ in range(100):  # these are not counted against it
        usual_change += abs(function(_moved(order, move), data) - value) / 100
    for step in range(evaluations):
        trial = _moved(order, move)
        temperature = usual_change * first * (last / first) ** (step / evaluations)
        tried = function(trial, data)
        if tried - value <= -temperature * np.log(np.random.random()):
            order, value, best = trial, tried, min(best, tried)
    return best


SCHEDULES = [(first, first * fall) for first in (0.5, 0.15, 0.05) for fall in (0.2, 0.03)]


def annealed(problem, evaluations, schedule, seed):
    """`schedule` has the first and the last temperature, as shares of a move's usual change."""
    return _anneal(*problem, evaluations, *schedule, seed)
