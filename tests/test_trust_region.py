"""The descent on models, by the evaluations that it takes through `auto`."""

import numpy as np
import pytest
from scipy.optimize import rosen

import cellswarm
from cellswarm.auto.local.trust.polynomial import Polynomial
from cellswarm.auto.local.trust.process import Process, components

SEEDS = range(3)


def calls_to(target, function, bounds, seed, evaluations=300):
    result = cellswarm.minimize(function, bounds, target=target, evaluations=evaluations, seed=seed, noisy=False)
    assert result.feasible
    assert result.fun <= target
    return result.nfev


@pytest.mark.parametrize("seed", SEEDS)
def test_a_round_bowl_and_a_plane_take_little_more_than_one_gradient(seed):
    centre, slopes = np.linspace(-3, 6, 12), np.geomspace(1, 100, 12)
    assert calls_to(1e-12, lambda x: (x - centre) @ (x - centre), [(-5, 7)] * 12, seed) <= 16
    assert calls_to(0.0, lambda x: slopes @ x, [(0, 7)] * 12, seed) <= 16


@pytest.mark.parametrize("seed", SEEDS)
def test_a_narrow_quadratic_takes_about_as_many_calls_as_it_has_terms(seed):
    turn = np.linalg.qr(np.random.default_rng(seed).standard_normal((5, 5)))[0] * np.geomspace(1, 300, 5)
    assert calls_to(1e-8, lambda x: np.square((x - 1) @ turn).sum(), [(-5, 7)] * 5, seed) <= 35


def test_a_curved_valley_is_followed():
    assert np.median([calls_to(1e-6, rosen, [(-2, 3)] * 2, seed) for seed in range(5)]) <= 100


@pytest.mark.parametrize("seed", SEEDS)
def test_variables_without_an_effect_cost_one_call_each(seed):
    def loss(x):
        return np.cosh(x[3] - 1) + (x[17] - x[3]) ** 2 - 1

    assert calls_to(1e-6, loss, [(-2, 3)] * 20, seed) <= 120


@pytest.mark.parametrize("seed", SEEDS)
def test_a_linear_program_is_solved_once_its_terms_are_known(seed):
    def program(x):
        return {"fun": -np.arange(1, 9) @ x, "constraints": [x.sum() - 2.5, x[7] + x[6] - 1.5]}

    assert calls_to(-17.5 + 1e-5, program, [(0, 1)] * 8, seed) <= 16


@pytest.mark.parametrize("seed", SEEDS)
def test_an_equality_is_met_on_a_curved_surface(seed):
    on_sphere = {"type": "eq", "fun": lambda x: x @ x - 4}
    result = cellswarm.minimize(
        lambda x: np.exp(x / 2).sum(), [(-3, 4)] * 4, constraints=[on_sphere], evaluations=80, seed=seed
    )
    assert result.feasible
    assert result.fun == pytest.approx(4 * np.exp(-0.5), abs=1e-5)


@pytest.mark.parametrize("beyond", [5.0, np.nan])
@pytest.mark.parametrize("seed", SEEDS)
def test_an_optimum_at_a_jump_or_at_the_edge_of_failures_is_found(seed, beyond):
    def tariff(x):
        cost = (x[0] - 2) ** 2 + np.exp(x[1]) + x[2] ** 2 + (beyond if x[0] >= 1.25 else 0)
        return {"fun": cost, "constraints": [2.25 - x[0] - x[1] - x[2] ** 3 / 10]}

    assert calls_to(0.75**2 + np.e + 1e-6, tariff, [(-1, 3), (-2, 2), (-1, 0)], seed, 3000) <= 1000


@pytest.mark.parametrize("seed", SEEDS)
def test_a_maximum_is_not_taken_for_a_function_of_one_variable(seed):
    def design(x):
        return {"fun": x @ x + np.sin(x).sum(), "constraints": [(1 - x).max()]}

    assert calls_to(1.01 * 3 * (1 + np.sin(1)), design, [(-2, 3)] * 3, seed) <= 200


@pytest.mark.parametrize("seed", range(4))
def test_a_descent_beside_a_whole_variable_survives_probes_that_all_fail(seed):
    def narrow(v):
        if not 0.4 < v["x"] < 0.6:
            return np.nan
        return {"fun": (v["x"] - 0.5) ** 2 + (v["k"] - 3) ** 2, "constraints": [0.55 - v["x"]]}

    variables = {"x": {"low": 0, "high": 1}, "k": {"type": "int", "low": 0, "high": 9}}
    result = cellswarm.minimize(narrow, variables, evaluations=1500, seed=seed)
    assert result.x == pytest.approx({"x": 0.55, "k": 3})


def test_a_polynomial_is_taken_only_where_it_is_exact():
    random = np.random.default_rng(1)
    offsets, gradient, half = random.standard_normal((12, 3)), random.standard_normal(3), random.standard_normal((3, 3))
    changes = offsets @ gradient + np.einsum("ij,jk,ik->i", offsets, half, offsets)
    found_gradient, hessian = Polynomial().fit(offsets, changes, 0.0)
    assert found_gradient == pytest.approx(gradient)
    assert hessian == pytest.approx(half + half.T)
    assert Polynomial().fit(offsets, changes + 1e-6 * offsets[:, 0] ** 3, 0.0) is None


def test_a_process_finds_the_derivatives_of_a_smooth_function():
    def change(x):
        return np.exp(0.1 * x[..., 0]) + np.sin(0.1 * x[..., 1]) - 1

    moves = np.random.default_rng(2).uniform(-1, 1, (25, 2))
    offsets, process = np.hstack([moves, moves]), Process()
    for _ in range(10):
        process.fit(offsets, components(offsets), change(moves))
    gradient, hessian = process.derivatives(np.eye(2))
    expected, deviation = process.predict(np.array([0.5, -0.2, 0.5, -0.2]))
    assert gradient == pytest.approx([0.1, 0.1], abs=1e-4)
    assert hessian == pytest.approx(np.diag([0.01, 0.0]), abs=5e-4)
    assert abs(expected - change(np.array([0.5, -0.2]))) < 3 * deviation < 1e-3


@pytest.mark.parametrize("seed", SEEDS)
def test_the_axes_close_in_on_a_dip_with_one_steep_wall(seed):
    def lopsided(x):
        z = x - 0.7
        return (np.where(z > 0, 400, 1) * z * z + 3 * (1 - np.cos(np.where(z > 0, 60, 3) * z))).sum()

    assert calls_to(1e-8, lopsided, [(-5, 7)] * 6, seed, 20_000) <= 1500
