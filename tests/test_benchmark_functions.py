"""The built-in functions, at their known values and against their definitions."""

import numpy as np
import pytest
from scipy.optimize import rosen
from scipy.spatial.distance import pdist

import cellswarm
from cellswarm.objectives.benchmark import BENCHMARKS


def values(name, points):
    points = np.array(points, float, ndmin=2)
    responses = np.empty((len(points), 1))
    BENCHMARKS[name].kernel(points, responses, (), 1, 0, 0)
    return responses[:, 0]


@pytest.mark.parametrize(
    ("name", "x", "value"),
    [
        ("f1", [1, 2, 3], 14),
        ("f2", [1, 1], 0),
        ("f2", [-1.2, 1], 24.2),
        ("f3", [-7.12] * 5, -40),
        ("f3", [-0.5, 0.5, 1, 2.9, -3], -1),
        ("f5", [-32, -32], 0.9980038388),
        ("f5", [0, 0], 12.6705058),
        ("f5", [-16, -32], 1.99203090),
        ("f6", [1] * 5, 0),
        ("f6", [2, 0], 10),
        ("f7", [0] * 10, 0),
        ("rastrigin", [0] * 10, 0),
        ("rastrigin", [1, 0.5], 21.25),
        ("ackley", [0] * 10, 0),
        ("lennard-jones", [0, 0, 0, 2 ** (1 / 6), 0, 0], -1),
    ],
)
def test_known_values(name, x, value):
    assert values(name, x)[0] == pytest.approx(value, rel=1e-8, abs=0)


DEFINITIONS = {
    "sphere": lambda x: x @ x,
    "rosenbrock": rosen,
    "f3": lambda x: np.floor(x).sum(),
    "f6": lambda x: ((x[0] - x**2) ** 2 + (x - 1) ** 2).sum(),
    "griewank": lambda x: 1 + x @ x / 4000 - np.cos(x / np.sqrt(np.arange(1, len(x) + 1))).prod(),
    "rastrigin": lambda x: (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(),
    "ackley": lambda x: 20 + np.e - 20 * np.exp(-0.2 * np.mean(x**2) ** 0.5) - np.exp(np.cos(2 * np.pi * x).mean()),
    "lennard-jones": lambda x: 4 * (pdist(x.reshape(-1, 3)) ** -12 - pdist(x.reshape(-1, 3)) ** -6).sum(),
}


@pytest.mark.parametrize("name", DEFINITIONS)
def test_a_function_agrees_with_its_definition_at_any_length(name):
    for size in (6, 9, 12, 15, 33, 102):
        points = np.random.default_rng(size).uniform(-1, 1, (20, size)) * BENCHMARKS[name].reach
        assert values(name, points) == pytest.approx([DEFINITIONS[name](x) for x in points], rel=1e-13)


def test_f4_is_a_quartic_with_standard_normal_noise():
    noisy = values("f4", np.ones((10_000, 30)))
    assert (noisy.mean(), noisy.std()) == pytest.approx((465, 1), abs=0.04)
    result = cellswarm.run({"objective": {"benchmark": "f4"}, "method": "pso", "seed": 1})
    assert result.details["noise_free"] == pytest.approx(np.arange(1, 31) @ np.array(result.x["x"]) ** 4)


def test_onemax_counts_ones_and_is_maximised():
    result = cellswarm.run({"objective": {"benchmark": "onemax", "dimensions": 30}, "method": "la-pso", "seed": 1})
    assert result.fun == sum(result.x["x"]) == 30


@pytest.mark.parametrize(("name", "dimensions"), [("f5", 3), ("rosenbrock", 1), ("lennard-jones", 7)])
def test_impossible_dimensions_are_refused(name, dimensions):
    with pytest.raises(cellswarm.BadInput, match="dimensions"):
        cellswarm.run({"objective": {"benchmark": name, "dimensions": dimensions}})
