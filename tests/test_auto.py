"""`auto` and `correlated-cla-ec`, as users meet them."""

import tracemalloc

import numpy as np
import pytest

import cellswarm
from benchmarks.calibration_problems import tuned_on
from benchmarks.design_problems import DESIGNS
from benchmarks.fits_and_designs import design_job, fit_job
from cellswarm.api.jobs import prepare
from cellswarm.job import Job
from cellswarm.method import Budget, Cells, Told
from cellswarm.plans.procedure import ProcedureRunner

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
both = pytest.mark.parametrize("method", ["auto", "correlated-cla-ec"])

ROTATION = np.linalg.qr(np.random.default_rng(0).standard_normal((8, 8)))[0]


def sphere(x):
    return float(((x - 0.3) ** 2).sum())


def ellipsoid(x):
    return float(np.logspace(0, 6, 8) @ (ROTATION @ (x - 1.7)) ** 2)


def rosenbrock(x):
    return float((100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum())


def rastrigin(x):
    return float(((x - 1.3) ** 2 + 10 - 10 * np.cos(2 * np.pi * (x - 1.3))).sum())


def sharp(x):
    return float(np.abs(ROTATION @ (x - 1.7)).max())


def six_digits(x):
    return float(f"{ellipsoid(x):.5e}")


def recording(function, seen):
    return lambda x: seen.append(tuple(x.tolist())) or function(x)


@pytest.mark.parametrize(
    "method, function, budget",
    [
        ("auto", sphere, 60),
        ("auto", ellipsoid, 400),
        ("auto", rosenbrock, 2_000),
        ("auto", rastrigin, 2_000),
        ("auto", sharp, 8_000),
        ("auto", six_digits, 4_000),
        ("correlated-cla-ec", sphere, 2_000),
        ("correlated-cla-ec", ellipsoid, 5_000),
    ],
)
def test_few_evaluations_reach_the_target(method, function, budget):
    result = cellswarm.minimize(function, [(-4, 9)] * 8, method=method, evaluations=budget, target=1e-8, seed=1)
    assert result.stopped == "target"


@both
def test_an_optimum_on_many_bounds_is_found(method):
    def bowl(x):
        return float(np.logspace(0, 2, 8) @ (x - np.arange(8)) ** 2)

    result = cellswarm.minimize(bowl, [(-1, 3.5)] * 8, method=method, evaluations=5_000, seed=1)
    assert result.x == pytest.approx([0, 1, 2, 3, 3.5, 3.5, 3.5, 3.5], abs=1e-4)


@pytest.mark.parametrize("low, high, optimum", [(-1e9, 1e9, 0.3), (1e9, 1e9 + 1, 1e9 + 0.25), (0, 1e-200, 2e-201)])
def test_the_size_and_place_of_the_box_do_not_matter(low, high, optimum):
    unit = min(high - low, 1)
    result = cellswarm.minimize(
        lambda x: (((x - optimum) / unit) ** 2).sum(), [(low, high)] * 3, evaluations=2_000, seed=1
    )
    assert result.fun < 1e-10


@pytest.mark.parametrize("scale", [1e-250, 1e250])
def test_extreme_values_are_minimised_as_well(scale):
    result = cellswarm.minimize(lambda x: scale * rosenbrock(x), [(-2, 3)] * 3, evaluations=600, seed=1)
    assert result.fun / scale < 1e-8


@both
def test_without_a_stop_it_ends_by_itself_and_says_why(method):
    result = cellswarm.minimize(sphere, [(-1, 1)] * 2, method=method, seed=1)
    assert result.fun < 1e-16 and result.nfev < 10_000
    assert result.stopped == "converged" and "no better" in result.message


@both
def test_a_constant_is_not_convergence(method):
    assert cellswarm.minimize(lambda x: 1.0, [(0, 1)], method=method, seed=1).stopped == "evaluations"


@both
@pytest.mark.parametrize("cells", [None, 16])
def test_a_small_space_is_evaluated_once_and_no_more(method, cells):
    seen, method = [], {"name": method, "cells": cells}
    bounds = [(0, 9), (-3, 3), (1, 5)]
    result = cellswarm.minimize(
        recording(sphere, seen), bounds, integrality=[True] * 3, method=method, evaluations=1_000, seed=1
    )
    assert len(seen) == len(set(seen)) == 350
    assert result.x.tolist() == [0, 0, 1] and "all 350" in result.message


@both
def test_a_range_of_two_floats_does_not_loop(method):
    result = cellswarm.minimize(lambda x: x[0], [(1, np.nextafter(1, 2))], method=method, evaluations=50, seed=1)
    assert (result.fun, result.nfev) == (1, 50)


def test_whole_numbers_over_a_wide_range():
    seen, optimum = [], np.array([17, -4000, 123_456, 5, 999, 0])
    function = recording(lambda x: float(np.abs(x - optimum).sum()), seen)
    result = cellswarm.minimize(function, [(-1e6, 1e6)] * 6, integrality=[True] * 6, evaluations=6_000, seed=1)
    assert result.fun == 0 and len(set(seen)) == 6_000


@both
@pytest.mark.parametrize("evaluations", [256, 3_200])
def test_every_batch_fills_the_cells(method, evaluations):
    method = {"name": method, "cells": 64}
    optimizer = cellswarm.Optimizer([(-5, 5)] * 4, method=method, evaluations=evaluations, seed=1)
    sizes = set()
    while not optimizer.done:
        points = optimizer.ask()
        sizes.add(len(points))
        optimizer.tell(map(rastrigin, points))
    assert sizes == {64}


def test_a_hundred_evaluations_tune_mixed_variables():
    variables = {
        "rate": {"low": 1e-6, "high": 1, "log": True},
        "decay": [0, 1],
        "depth": {"type": "int", "low": 1, "high": 30},
        "width": {"type": "int", "low": 8, "high": 2048, "log": True},
        "solver": {"choices": ["a", "b", "c", "d"]},
    }

    def loss(x):
        shape = (np.log10(x["rate"]) + 2) ** 2 + 9 * (x["decay"] - 0.8) ** 2 + np.log2(x["width"] / 300) ** 2
        return shape + (x["depth"] - 7) ** 2 / 30 + (x["solver"] != "c")

    assert cellswarm.minimize(loss, variables, evaluations=100, seed=1).fun < 0.05


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("seed", [1, 2])
def test_the_design_problems_are_solved(name, seed):
    assert cellswarm.run(design_job(name), seed=seed).stopped == "target"


def test_equalities_are_met():
    job = {
        "objective": {"formula": "x[0]*x[3]*(x[0] + x[1] + x[2]) + x[2]"},
        "variables": {"x": {"low": 1, "high": 5, "size": 4}},
        "constraints": ["prod(x[i] for i in range(4)) >= 25", "sum(x[i]**2 for i in range(4)) == 40"],
        "stop": {"evaluations": 2_000},
    }
    result = cellswarm.run(job, seed=1)
    assert result.feasible and result.fun == pytest.approx(17.0140173, abs=1e-5)  # Hock and Schittkowski's no. 71


@pytest.mark.parametrize("name", ["Bennett5", "Eckerle4", "Hahn1", "Lanczos1", "MGH09", "MGH10", "Rat43", "Thurber"])
def test_a_hard_fit_reaches_the_certified_value(name, data):
    assert cellswarm.run(fit_job(data / "fits" / f"{name}.toml")).stopped == "target"


@pytest.mark.parametrize("stop", [{"evaluations": 100}, {"evaluations": 3_000}, {"generations": 400}])
@pytest.mark.parametrize("bits", [False, True])
def test_a_noisy_best_is_the_mean_of_fresh_draws(stop, bits):
    rng, draws = np.random.default_rng(1), []

    def noisy(x):
        draws.append((x.tobytes(), sphere(x) + rng.normal(0, 0.3)))
        return draws[-1][1]

    result = cellswarm.minimize(noisy, cellswarm.Bits(8) if bits else [(-1, 1)] * 3, noisy=True, seed=1, **stop)
    assert result.nfev == len(draws) == stop.get("evaluations", len(draws))
    assert sum(point == result.x.tobytes() for point, _ in draws) >= 3
    assert result.fun > min(value for _, value in draws)
    assert result.fun == pytest.approx(sphere(result.x), abs=0.45)
    assert sphere(result.x) < (1.2 if bits else 0.3)


@pytest.mark.parametrize("budget", [1, 2, 3, 4, 7, 31])
def test_a_tiny_noisy_budget_is_kept(budget):
    result = cellswarm.minimize(sphere, [(-1, 1)] * 2, noisy=True, evaluations=budget, seed=1)
    assert result.nfev == budget and result.fun == pytest.approx(sphere(result.x))


@both
def test_many_variables_need_no_square_matrix(method):
    """The search is driven alone, since a run also keeps its trials."""
    run = prepare(Job.parse({"objective": {"benchmark": "sphere", "dimensions": 2000}, "method": method}), None)
    tracemalloc.start()
    budget = Budget(4_500)
    search = ProcedureRunner(run.plan, budget)
    while budget.spent < 4_500:
        scores = np.array([[0.0, sphere(x)] for x in search.ask()])
        budget.spent += len(scores)
        search.tell(Told(scores, scores[:, :0]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 2000 * 8


@both
def test_many_coupled_variables_are_solved(method):
    def chain(x):
        return sphere(x) + float((np.diff(x) ** 2).sum())

    result = cellswarm.minimize(chain, [(-1, 2)] * 120, method=method, evaluations=12_000, target=1e-3, seed=1)
    assert result.stopped == "target"


@pytest.mark.parametrize("size, cells", [(50_000, None), (10, 100_000)])
def test_a_very_large_job_is_a_ring_that_shards(size, cells):
    job = Job.parse({"objective": {"benchmark": "sphere", "dimensions": size}, "method": {"cells": cells}})
    assert isinstance(prepare(job, None).plan, Cells)


def test_under_noise_a_lucky_draw_does_not_reach_the_target():
    noise = np.random.default_rng(1)

    def noisy(x):
        return x @ x + noise.normal()

    result = cellswarm.minimize(noisy, [(-1, 1)] * 2, noisy=True, target=-1.5, evaluations=600, seed=1)
    assert (result.stopped, result.nfev) == ("evaluations", 600)
    assert result.history[-1]["fun"] < -1.5 < result.fun


def test_a_narrow_basin_is_found_between_bounds_that_span_decades():
    residuals, bounds, target, _ = tuned_on()["Lotka-Volterra"]

    def squares(x):
        with np.errstate(all="ignore"):
            return float(np.sum(residuals(x) ** 2))

    runs = [cellswarm.minimize(squares, bounds, evaluations=8000, target=target, seed=seed) for seed in range(1, 9)]
    assert sum(run.fun <= target for run in runs) >= 6


def test_a_small_budget_is_not_spent_at_a_whole_value_where_nothing_is_feasible():
    def heat_sink(p):
        cooling = p["height"] * np.exp(-(((p["fins"] - 20) / 14) ** 2)) - 2 * (p["thickness"] - 1) ** 2
        return {"fun": p["fins"] * p["height"] * p["thickness"], "constraints": [round(27 - cooling, 4)]}

    bounds = {"fins": {"type": "int", "low": 4, "high": 40}, "height": [10, 30], "thickness": [0.5, 4]}
    assert all(cellswarm.minimize(heat_sink, bounds, evaluations=40, seed=seed).feasible for seed in range(1, 7))
