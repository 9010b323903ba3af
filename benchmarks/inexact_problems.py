"""How a program blurs its responses, and the spring's design as such a program reports it."""

import statistics
import zlib
from collections.abc import Callable
from functools import partial

import numpy as np

import cellswarm
from cellswarm.arrays import Floats

Blur = Callable[[float, Floats], float]
"""What a program reports for the true response at a point."""

SPRING_BOUNDS, SPRING_TARGET = [(0.05, 2), (0.25, 1.3), (2, 15)], 1.01 * 0.012665


def exact(response: float, point: Floats) -> float:
    return response


def printed(digits: int, response: float, point: Floats) -> float:
    return float(f"{response:.{digits}g}")


def jittered(digits: int, response: float, point: Floats) -> float:
    """The error is of about one unit of the last digit. It repeats at a point, and differs at the next."""
    return response * (1 + 10.0**-digits * (zlib.crc32(np.append(point, response).tobytes()) / 2**30 - 2))


BLURS = {"7 digits": partial(printed, 7), "5 digits": partial(printed, 5), "jitter of 1e-7": partial(jittered, 7)}


def spring(blur: Blur, x: Floats) -> dict[str, object]:
    d, coil, turns = x
    stress = (4 * coil**2 - d * coil) / (12566 * (coil * d**3 - d**4)) + 1 / (5108 * d * d)
    loads = 2 - coil**3 * turns / (71785 * d**4), stress, 2 - 140.45 * d / (coil**2 * turns), (coil + d) / 1.5
    return {"fun": blur((turns + 2) * coil * d * d, x), "constraints": [blur(load, x) - 1 for load in loads]}


def spring_evaluations(blur: Blur, seeds: range) -> float:
    run = partial(cellswarm.minimize, partial(spring, blur), SPRING_BOUNDS, evaluations=2_000, target=SPRING_TARGET)
    return statistics.median(run(seed=seed).nfev for seed in seeds)
