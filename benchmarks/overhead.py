"""What a Python objective pays: the cost per evaluation beside SciPy, and the share of two cores that two shards use.

python -m benchmarks.overhead
"""

import math
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numba
import numpy as np
from scipy.optimize import differential_evolution

import cellswarm
from benchmarks.common import fastest, table

METHOD = "adaptive-cla-ec"
SLOW_EVALUATIONS = 600


def trivial(x):
    return x[0] * x[0]


def microseconds(optimize):
    """Per evaluation, for the whole call."""
    return 1e6 * fastest(optimize) / optimize().nfev


def costs():
    compiled = numba.njit(trivial)
    for size in 2, 10, 30:
        box = [(-5, 5)] * size
        # With a negative `atol` SciPy never stops early, so its start is spread over 9,000 evaluations.
        peer = partial(differential_evolution, bounds=box, maxiter=600 // size, tol=0, atol=-1, polish=False, seed=1)
        ours = partial(cellswarm.minimize, bounds=box, method=METHOD, evaluations=9000, seed=1)
        by_columns = partial(peer, lambda x: x[0] * x[0], vectorized=True, updating="deferred")
        scipy, plain = microseconds(partial(peer, trivial)), microseconds(partial(ours, trivial))
        # Vectorized, SciPy counts calls and not points.
        scipy_batched = microseconds(by_columns) / (15 * size)
        batched = microseconds(partial(ours, lambda x: x[:, 0] * x[:, 0], vectorized=True))
        yield size, "plain", scipy, plain, scipy / plain
        yield size, "vectorized", scipy_batched, batched, scipy_batched / batched
        peer_cost, cost = (microseconds(partial(optimize, compiled)) for optimize in (peer, ours))
        yield size, "numba", peer_cost, cost, peer_cost / cost


def busy(x, spread):
    """Takes 20 ms of CPU on average; the longest call is `spread` times the shortest. Any change of x redraws it."""
    share = hash(tuple(x.tolist())) % 1000 / 1000
    end = time.thread_time() + 0.04 * (1 + (spread - 1) * share) / (1 + spread)
    while time.thread_time() < end:
        math.sqrt(share)
    return float(x @ x)


def seconds_alone(points, spread):
    began = time.perf_counter()
    for x in points:
        busy(x, spread)
    return time.perf_counter() - began


def rates():
    points = np.random.default_rng(1).random((2, SLOW_EVALUATIONS // 2, 10))
    for spread, times in (1, "20 ms"), (10, "3.6 to 36 ms"):
        with ProcessPoolExecutor(2, get_context("spawn")) as pool:
            list(pool.map(time.sleep, [1, 1]))  # both have started
            independent = sum(len(points[0]) / took for took in pool.map(seconds_alone, points, [spread] * 2))
        result = cellswarm.minimize(
            busy, [(-5, 5)] * 10, args=(spread,), method=METHOD, evaluations=SLOW_EVALUATIONS, shards=2, seed=1
        )
        rate = result.nfev / result.seconds
        yield times, independent, rate, f"{rate / independent:.0%}"


if __name__ == "__main__":
    table(["Variables", "Objective", "SciPy's DE, µs per evaluation", f"{METHOD}, µs", "Ratio"], costs())
    table(["Time of a call", "Two independent processes, calls/s", "2 shards, calls/s", "Share"], rates())
