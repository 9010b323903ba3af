"""Calibrations as Python residuals: NIST's 27, some that `auto` was tuned on, and some that it was not."""

import math
import tomllib
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from scipy.optimize import least_squares

from benchmarks.common import DATA
from cellswarm.arrays import Floats

_TIME_STEP = 0.02
_FUNCTIONS = {"exp": np.exp, "log": np.log, "cos": np.cos, "sin": np.sin, "atan": np.arctan, "pi": np.pi}


class Calibration(NamedTuple):
    residuals: Callable[[Floats], Floats]
    bounds: list[tuple[float, float]]
    target: float
    """A sum of squares that only the best fit reaches."""
    certified_errors: Floats = np.empty(0)


def _nist(name: str) -> Calibration:
    text = (DATA / "fits" / f"{name}.toml").read_text()
    job, table = tomllib.loads(text), np.genfromtxt(DATA / "fits" / f"{name}.csv", delimiter=",", names=True)
    left, right = job["objective"]["fit"].split("=")
    names = _FUNCTIONS | {column: table[column].copy() for column in table.dtype.names or ()}
    residuals = eval(f"lambda {', '.join(job['variables'])}: ({left}) - ({right})", names)
    lines = (DATA / "nist" / f"{name}.dat").read_text().splitlines()
    errors = [float(line.split()[-1]) for line in lines if line.split()[1:2] == ["="] and line.split()[0][0] == "b"]
    target = float(text.splitlines()[0].split()[-1]) * (1 + 1e-6) + 1e-18
    return Calibration(lambda x: residuals(*x), list(map(tuple, job["variables"].values())), target, np.array(errors))


@cache
def nist() -> dict[str, Calibration]:
    return {path.stem: _nist(path.stem) for path in sorted(DATA.glob("fits/*.toml"))}


def _measured(model: Callable[..., Any], truth: Sequence[float], bounds: Any, noise: float) -> Calibration:
    """The data are the model's values with normal errors. The best fit is the one next to the truth."""
    exact = np.ravel(model(*truth))
    data = exact + np.random.default_rng(len(exact)).normal(0, noise, len(exact))

    def residuals(x: Floats) -> Floats:
        return np.ravel(model(*x)) - data

    units = np.abs(truth)
    sides = tuple(np.transpose(bounds) / units)
    best = least_squares(lambda x: residuals(x * units), truth / units, "3-point", sides, ftol=1e-13, xtol=1e-13)
    return Calibration(residuals, bounds, 2 * best.cost * (1 + 1e-4))


@cache
def _solver(change: Callable[..., Any]) -> Callable[..., Floats]:
    """The classical Runge-Kutta method for two equations, compiled, so that thousands of fits are affordable."""
    slope = numba.njit(change, error_model="numpy")

    def solve(x: float, y: float, times: Floats, rates: tuple[float, ...]) -> Floats:
        states = np.empty((len(times), 2))
        steps = math.ceil((times[1] - times[0]) / _TIME_STEP)
        step = (times[1] - times[0]) / steps
        for row in range(len(times)):
            states[row, 0], states[row, 1] = x, y
            for _ in range(steps):
                x1, y1 = slope(x, y, *rates)
                x2, y2 = slope(x + step / 2 * x1, y + step / 2 * y1, *rates)
                x3, y3 = slope(x + step / 2 * x2, y + step / 2 * y2, *rates)
                x4, y4 = slope(x + step * x3, y + step * y3, *rates)
                x, y = x + step / 6 * (x1 + 2 * x2 + 2 * x3 + x4), y + step / 6 * (y1 + 2 * y2 + 2 * y3 + y4)
        return states

    return numba.njit(solve)


def _solved(change: Callable[..., Any], start: Sequence[float], times: Floats, *rates: float) -> Floats:
    """The times are evenly spaced."""
    return _solver(change)(float(start[0]), float(start[1]), times.copy(), tuple(map(float, rates)))


def _peak(x: Floats, height: float, centre: float, width: float) -> Floats:
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2)


@cache
def tuned_on() -> dict[str, Calibration]:
    days, t, dose, year = np.arange(31.0), np.linspace(0, 10, 100), np.linspace(0, 1.2, 10), np.arange(2016.0, 2024)
    omega = np.geomspace(1, 1e6, 30)

    def predation(prey: float, hunters: float, a: float, b: float, c: float, d: float) -> Any:
        return prey * (a - b * hunters), hunters * (d * prey - c)

    def epidemic(well: float, ill: float, infection: float, recovery: float) -> Any:
        return -infection * well * ill, (infection * well - recovery) * ill

    def nerve(v: float, w: float, a: float, b: float, c: float) -> Any:
        return c * (v - v * v * v / 3 + w), -(v - a + b * w) / c

    def impedance(series: float, transfer: float, capacity: float, warburg: float) -> Floats:
        whole = series + 1 / (1 / (transfer + warburg / np.sqrt(1j * omega)) + 1j * omega * capacity)
        return np.append(whole.real, whole.imag)

    return {
        "Lotka-Volterra": _measured(
            lambda *x: _solved(predation, x[4:], days, *x[:4]),
            [0.6, 0.03, 0.85, 0.025, 32, 5],
            [(0.05, 3), (0.001, 0.2), (0.05, 3), (0.001, 0.2), (1, 100), (1, 100)],
            3,
        ),
        "Hares and lynxes": _measured(
            lambda *x: _solved(predation, x[4:], days[:21], *x[:4]).T,
            [0.55, 0.028, 0.8, 0.024, 33, 6],
            [(0.1, 2), (0.005, 0.1), (0.1, 2), (0.005, 0.1), (10, 60), (1, 20)],
            4,
        ),
        "Two sines": _measured(
            lambda *x: x[0] * np.sin(x[1] * t + x[2]) + x[3] * np.sin(x[4] * t + x[5]),
            [2, 3.1, 0.7, 0.8, 8.4, 4],
            [(0, 5), (0.1, 15), (0, 2 * np.pi)] * 2,
            0.2,
        ),
        "Narrow line on a slope": _measured(
            lambda a, centre, width, level, slope: a / (1 + ((t - centre) / width) ** 2) + level + slope * t,
            [4, 6.3, 0.15, 10, -0.4],
            [(0, 50), (0, 10), (0.01, 5), (-100, 100), (-10, 10)],
            0.1,
        ),
        "Dose and response": _measured(
            lambda low, high, half, slope: low + (high - low) / (1 + (half / (omega * 1e-10)) ** slope),
            [5, 95, 3e-7, 1.3],
            [(-100, 100), (0, 500), (0, 1e-3), (0.1, 5)],
            3,
        ),
        "SIR epidemic": _measured(
            lambda *x: _solved(epidemic, [1 - x[2], x[2]], 2 * days, *x[:2])[:, 1],
            [0.45, 0.12, 2e-4],
            [(0.01, 5), (0.01, 5), (1e-6, 1e-2)],
            0.002,
        ),
        "FitzHugh-Nagumo": _measured(
            lambda *x: _solved(nerve, [-1, 1], 2 * t, *x)[:, 0], [0.2, 0.2, 3], [(-1, 2), (0, 2), (0.5, 8)], 0.1
        ),
        "Damped sine": _measured(
            lambda a, k, w, phase, level: a * np.exp(-k * t) * np.sin(w * t + phase) + level,
            [2.5, 0.2, 7.3, 1.1, 0.4],
            [(0, 10), (0, 3), (0, 25), (-np.pi, np.pi), (-5, 5)],
            0.1,
        ),
        "Two Gaussian peaks": _measured(
            lambda *x: _peak(t, *x[:3]) + _peak(t, *x[3:6]) + x[6],
            [5, 2.7, 0.25, 2, 7.1, 0.4, 1],
            [(0, 20), (0, 10), (0.02, 3)] * 2 + [(-5, 5)],
            0.1,
        ),
        "Randles cell": _measured(impedance, [20, 250, 4e-6, 300], [(0, 1e3), (0, 1e4), (0, 1e-2), (0, 1e4)], 2),
        "Growth by year": _measured(
            lambda a, b, c: a * np.exp(b * year + c), [120, 0.24, -483.84], [(0, 1e3), (-1, 1), (-1e3, 1e3)], 7
        ),
        "Tiny cross section": _measured(
            lambda s, a, level: level + a * np.exp(-dose * s / 1.6e-16),
            [5e-16, 1500, 4100],
            [(0, 1e-10), (0, 1e5), (0, 1e5)],
            30,
        ),
    }


@cache
def held_out() -> dict[str, Calibration]:
    """These were first run when the tuning was over."""
    t, hertz, amperes = np.linspace(0, 20, 81), np.geomspace(1e2, 1e6, 60), np.geomspace(1e-7, 0.1, 25)
    shifts = np.linspace(400, 700, 151)

    def van_der_pol(x: float, speed: float, damping: float, stiffness: float) -> Any:
        return speed, damping * (1 - x * x) * speed - stiffness * x

    def brusselator(x: float, y: float, a: float, b: float, rate: float) -> Any:
        return rate * (a + x * x * y - (b + 1) * x), rate * (b * x - x * x * y)

    def drug(gut: float, blood: float, uptake: float, most: float, half: float) -> Any:
        return -uptake * gut, uptake * gut - most * blood / (half + abs(blood))

    def pendulum(angle: float, speed: float, stiffness: float, friction: float) -> Any:
        return speed, -stiffness * math.sin(angle) - friction * speed

    def band_pass(resistance: float, inductance: float, capacity: float) -> Floats:
        reactance = 2 * np.pi * hertz * inductance - 1 / (2 * np.pi * hertz * capacity)
        return 20 * np.log10(50 / np.hypot(50 + resistance, reactance))

    def lines(*x: float) -> Any:
        return x[9] + sum(x[at] / (1 + ((shifts - x[at + 1]) / x[at + 2]) ** 2) for at in (0, 3, 6))

    return {
        "Van der Pol": _measured(
            lambda *x: _solved(van_der_pol, x[2:], t, *x[:2])[:, 0],
            [1.5, 2.2, 1.0, -0.5],
            [(0.05, 5), (0.1, 10), (-3, 3), (-3, 3)],
            0.1,
        ),
        "Brusselator": _measured(
            lambda *x: _solved(brusselator, [1, 1], t, *x).T, [1.1, 3.2, 1.4], [(0.1, 4), (0.1, 6), (0.1, 4)], 0.1
        ),
        "Saturated elimination": _measured(
            lambda *x: _solved(drug, [x[3], 0], t[::3], *x[:3])[:, 1],
            [1.3, 9, 14, 80],
            [(0, 20), (0, 200), (0.01, 500), (0, 1000)],
            0.5,
        ),
        "Pendulum": _measured(
            lambda *x: _solved(pendulum, [x[2], 0], t, *x[:2])[:, 0] + x[3],
            [7.5, 0.12, 2.1, 0.05],
            [(0.5, 30), (0, 2), (-3, 3), (-1, 1)],
            0.05,
        ),
        "Band-pass filter": _measured(band_pass, [12, 4.7e-3, 3.3e-8], [(0, 1e3), (1e-6, 1), (1e-12, 1e-5)], 0.2),
        "Diode": _measured(
            lambda leak, ideality, series: ideality * 0.02585 * np.log1p(amperes / leak) + series * amperes,
            [2.5e-9, 1.75, 0.6],
            [(1e-15, 1e-5), (0.5, 3), (0, 100)],
            0.001,
        ),
        "Chirp": _measured(
            lambda a, w, sweep, phase: a * np.cos(w * t + sweep * t * t + phase),
            [1.5, 1.2, 0.06, -0.8],
            [(0, 5), (0.1, 5), (0, 0.2), (-np.pi, np.pi)],
            0.15,
        ),
        "Three Lorentzian lines": _measured(
            lines,
            [80, 470, 9, 45, 545, 14, 120, 620, 6, 10],
            [(0, 300), (400, 700), (1, 50)] * 3 + [(0, 100)],
            2,
        ),
    }
