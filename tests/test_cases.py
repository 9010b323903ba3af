"""Inputs that trip other optimizers, for every method and through every local interface."""

import json
import math
import tracemalloc

import numba
import numpy as np
import pytest

import cellswarm
from cellswarm.registry import method_names

SQUARE = [(-1, 1)] * 2
# These close in on a real optimum. The others code it in bits, or follow their papers' slower rules.
PRECISE = "auto", "adaptive-cla-ec", "correlated-cla-ec"


def sq(x):
    return (x[0] - 0.3) ** 2 + (x[1] - 0.3) ** 2


def by_asking(fun, bounds, sense="minimize", **options):
    optimizer = cellswarm.Optimizer(bounds, sense=sense, **options)
    while not optimizer.done:
        optimizer.tell([fun(x) for x in optimizer.ask()])
    return optimizer.result


def by_call(fun, bounds, sense="minimize", **options):
    return getattr(cellswarm, sense)(fun, bounds, **options)


def by_rows(fun, bounds, **options):
    return by_call(lambda rows: [fun(x) for x in rows], bounds, vectorized=True, **options)


class Solver:
    """Runs one method through one interface, and notes the points that were evaluated."""

    def __init__(self, method, interface):
        self.method, self.interface, self.seen = method, interface, []
        self.precision = 1e-4 if method in PRECISE else 0.15

    def __call__(self, fun, bounds, evaluations=3000, **options):
        def noted(x):
            self.seen.append(x.tolist())
            return fun(x)

        return self.interface(noted, bounds, method=self.method, evaluations=evaluations, seed=1, **options)


@pytest.fixture(
    params=[*((name, by_call) for name in method_names()), ("auto", by_asking), ("auto", by_rows)],
    ids=lambda param: f"{param[0]}-{param[1].__name__}",
)
def solve(request):
    return Solver(*request.param)


@pytest.mark.parametrize("bad, cause", [(math.nan, "nan"), (math.inf, "infinite"), (-math.inf, "infinite")])
def test_a_value_that_is_not_finite_ranks_last_and_is_counted(solve, bad, cause):
    result = solve(lambda x: bad if x[0] < -0.5 else sq(x), SQUARE, x0=[-0.9, 0])
    assert result.success and result.x == pytest.approx([0.3, 0.3], abs=solve.precision)
    assert result.failures == {cause: sum(x[0] < -0.5 for x in solve.seen)}


def test_a_narrow_valid_strip_is_found(solve):
    result = solve(lambda x: sq(x) if x[0] >= 0.99 else math.inf, SQUARE)
    assert result.success and result.x[0] >= 0.99


def test_no_valid_value_is_no_success(solve):
    result = solve(lambda x: math.inf, SQUARE, evaluations=500)
    assert (result.success, result.x, result.fun, result.nfev) == (False, None, None, 500)
    assert "500 infinite" in result.message


def test_the_scale_of_f_does_not_matter(solve):
    plain = solve(sq, SQUARE)
    for scale in 1e-15, 1e15:
        assert sq(solve(lambda x, scale=scale: scale * sq(x), SQUARE).x) <= max(100 * plain.fun, 1e-12)


def test_an_offset_does_not_matter(solve):
    def rastrigin(x):
        return sum(v * v + 10 - 10 * math.cos(2 * math.pi * v) for v in x.tolist())

    plain, lifted = (solve(lambda x, c=c: c + rastrigin(x), [(-5, 5)] * 2, evaluations=8000) for c in (0, 1e6))
    assert rastrigin(lifted.x) <= plain.fun + (1e-6 if solve.method in PRECISE else 1)


def test_a_plateau_is_not_convergence(solve):
    result = solve(lambda x: min(sq(x), 0.25), [(-10, 10)] * 2, evaluations=6000, target=1e-8)
    assert result.stopped in ("target", "evaluations")
    assert result.fun <= (1e-8 if solve.method in PRECISE else 0.25)


def test_integers_are_whole(solve):
    result = solve(lambda x: (x[0] - 2.4) ** 2 + (x[1] - 6.6) ** 2, [(0, 9)] * 2, integrality=[True, True])
    assert result.x.tolist() == [2, 7]
    assert set(np.ravel(solve.seen)) <= set(range(10))


def test_a_constraint_holds_the_optimum_back(solve):
    result = solve(lambda x: x[0], [(0, 1)], constraints="x[0] >= 0.6")
    assert result.feasible and 0.6 <= result.x[0] <= 0.6 + solve.precision


def test_an_impossible_constraint_gives_the_nearest_point(solve):
    result = solve(lambda x: x[0], [(0, 1)], constraints=lambda x: 2 - x[..., 0])
    assert not result.feasible and not result.success and "no feasible point" in result.message
    assert result.x[0] == pytest.approx(1, abs=solve.precision)
    assert result.slack == {"constraint 0": result.x[0] - 2}


def test_a_start_is_refused_by_name_or_evaluated_exactly(solve):
    with pytest.raises(ValueError, match=r"x\[0\] = -4 is outside"):
        solve(lambda x: x[0], [(0, 1)], x0=[-4])
    assert not solve.seen
    assert solve(lambda x: x[0], [(0.1, 0.2)], x0=[[0.1], [0.123456789]], evaluations=200).x[0] == 0.1
    assert solve.seen[:2] == [[0.1], [0.123456789]]


def test_equal_bounds_fix_a_value(solve):
    solve(sq, [(2, 2), (-1, 1), (0.1, 0.1)], evaluations=300)
    assert {(x[0], x[2]) for x in solve.seen} == {(2, 0.1)}
    assert solve(sq, [(2, 2), (0.1, 0.1)]).x.tolist() == [2, 0.1]


@pytest.mark.parametrize("bad", [(1, -1), (0, math.inf), (-1e308, 1e308), (math.nan, 1), (None, 1)])
def test_bad_bounds_are_refused_by_name(bad):
    for bounds, name in ([(0, 1), bad], r"x\[1\]"), ({"a": (0, 1), "depth": bad}, "depth"):
        for interface in by_call, by_asking:
            with pytest.raises(ValueError, match=name):
                interface(pytest.fail, bounds)


def test_a_maximum_keeps_its_sign(solve):
    result = solve(lambda x: x[0], [(2, 5)], sense="maximize")
    values = [row["fun"] for row in result.history]
    assert result.fun == values[-1] == pytest.approx(5, abs=solve.precision)
    assert values == sorted(values) and values[0] >= 2
    reached = solve(lambda x: x[0], [(2, 5)], sense="maximize", target=4.5)
    assert reached.stopped == "target" and reached.fun >= 4.5


@pytest.mark.parametrize("budget", [1, 2, 25, 48, 333])
def test_the_budget_is_never_passed(solve, budget):
    assert solve(sq, SQUARE, evaluations=budget).nfev == len(solve.seen) <= budget


def test_the_budget_holds_on_shards(tmp_path):
    def noted(x):
        with (tmp_path / "calls").open("a") as file:
            file.write("call\n")
        return sq(x)

    result = cellswarm.minimize(noted, SQUARE, method={"name": "ccla-ec", "cells": 47}, evaluations=25, shards=2)
    assert result.nfev == (tmp_path / "calls").read_text().count("call") == 25


@pytest.mark.parametrize("wrap", [np.float32, np.array, lambda v: np.array([v]), lambda v: [v], lambda v: int(v * 1e9)])
def test_one_number_in_any_wrapping_is_accepted(wrap):
    result = cellswarm.minimize(lambda x: wrap(sq(x)), SQUARE, evaluations=1500, seed=1)
    assert type(result.fun) is float and result.x == pytest.approx([0.3, 0.3], abs=1e-3)


@pytest.mark.parametrize(
    "returned, shown",
    [(np.array([1.5, 2.5]), "2.5"), (None, "None"), ("1.5", "'1.5'"), (np.complex128(1j), "1j"), ({"f": 1}, "'f'")],
)
def test_anything_else_is_refused_at_the_first_call(returned, shown):
    calls = []
    with pytest.raises(ValueError, match=shown):
        cellswarm.minimize(lambda x: calls.append(x) or returned, SQUARE)
    assert len(calls) == 1


def viscous(x):
    if x[0] < -0.5:
        raise ValueError("negative viscosity")
    return sq(x)


@pytest.mark.parametrize("method", method_names())
def test_an_exception_is_counted_and_shown_once(method, caplog):
    result = cellswarm.minimize(viscous, SQUARE, method=method, x0=[-0.9, 0], evaluations=500, seed=1)
    assert result.success and result.failures["exception"] > 0
    assert caplog.text.count("Traceback") == 1 and "in viscous" in caplog.text
    assert result.failure_samples[0].x.tolist() == [-0.9, 0]


@pytest.mark.parametrize("method", method_names())
def test_exceptions_everywhere_stop_the_run_early(method):
    result = cellswarm.minimize(viscous, [(-1, -0.6)] * 2, method=method, x0=[-0.875, -1], evaluations=50_000)
    assert not result.success and result.nfev < 500
    assert "negative viscosity" in result.message and "-0.875" in result.message


@pytest.mark.parametrize("method", method_names())
def test_a_longer_budget_resumes_without_repeating(method, tmp_path):
    seen = []

    def noted(x):
        seen.append(x.tolist())
        return float(x @ x)

    first, second = (
        cellswarm.minimize(noted, [(-1, 2)] * 8, method=method, evaluations=n, seed=1, out=tmp_path) for n in (400, 800)
    )
    assert (first.nfev, second.nfev, len(seen)) == (400, 800, 805)
    before, rechecked, after = seen[:400], seen[400:405], seen[405:]
    assert all(point in before for point in rechecked)
    assert second.fun <= first.fun and after[:20] != before[:20]
    if method in PRECISE:  # the papers' methods may draw a point twice in any run
        assert not set(map(tuple, before)) & set(map(tuple, after))


def test_memory_stays_flat_over_ten_million_evaluations():
    @numba.njit
    def noise(x):
        return np.random.random()

    def peak(evaluations):
        tracemalloc.start()
        result = cellswarm.minimize(noise, SQUARE, method="ccla-ec", evaluations=evaluations, seed=1)
        assert result.nfev == evaluations and len(result.history) <= 2000
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    cellswarm.minimize(noise, SQUARE, method="ccla-ec", evaluations=100)
    assert peak(10_000_000) < 10 << 20


def test_an_impossible_job_exits_with_status_1(cli, tmp_path):
    job = {"objective": {"formula": "x"}, "variables": {"x": [0, 1]}, "constraints": ["x >= 2"]}
    (tmp_path / "job.json").write_text(
        json.dumps(job | {"method": "adaptive-cla-ec", "seed": 1, "stop": {"evaluations": 2000}})
    )
    finished = cli("run", tmp_path / "job.json", "--json")
    result = json.loads(finished.stdout)
    assert (finished.returncode, result["feasible"], result["success"]) == (1, False, False)
    assert result["x"]["x"] == pytest.approx(1)
