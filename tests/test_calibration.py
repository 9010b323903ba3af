"""Fits of residuals that a function, a command or a user returns."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import cellswarm

T = np.linspace(0, 5, 40)
Y = 3 * np.exp(-0.7 * T) + 1 + np.random.default_rng(0).normal(0, 0.05, len(T))
BOX = [(0, 10)] * 3
BEST, LEAST = np.array([3.0025233, 0.72656662, 1.02301412]), 0.057209034005378676


def decay(x):
    return x[0] * np.exp(-x[1] * T) + x[2] - Y


def covariance():
    fall = np.exp(-BEST[1] * T)
    jacobian = np.column_stack([fall, -BEST[0] * T * fall, np.ones(len(T))])
    return np.linalg.inv(jacobian.T @ jacobian) * LEAST / (len(T) - 3)


ERRORS = np.sqrt(np.diag(covariance()))


def assert_right(result, within=0.01):
    assert result.fun == pytest.approx(LEAST, rel=within)
    assert result.details["standard_errors"] == pytest.approx(ERRORS, rel=within)


@pytest.mark.parametrize(
    "stop",
    [{}, {"evaluations": 90}, {"target": LEAST * 1.001}, {"seconds": 0.3}, {"method": {"name": "auto", "cells": 8}}],
)
def test_every_stop_gives_the_errors_from_evaluations_that_are_counted(stop):
    calls = []
    result = cellswarm.fit(lambda x: calls.append(x) or decay(x), BOX, seed=1, **stop)
    assert_right(result)
    assert result.details["correlations"] == pytest.approx(covariance() / np.outer(ERRORS, ERRORS), abs=0.01)
    assert len(calls) == result.nfev == stop.get("evaluations", result.nfev) and not result.notes
    assert "seconds" in stop or result.nfev < (100 if "target" in stop else 3000)
    assert all(((x >= 0) & (x <= 10)).all() for x in calls)


def test_a_budget_too_small_for_the_errors_says_so():
    result = cellswarm.fit(decay, BOX, seed=1, evaluations=12)
    assert result.nfev == 12 and result.details["standard_errors"] is None and "no standard errors" in result.notes[0]


def printed(digits):
    return lambda x: np.array([float(f"{value:.{digits}g}") for value in decay(x) + Y]) - Y


def solved(x):
    return solve_ivp(lambda t, y: -x[1] * y, (0, 5), [x[0]], t_eval=T, rtol=1e-4).y[0] + x[2] - Y


def jittery(x):
    return decay(x) + np.random.default_rng(list(x.view(np.uint64))).normal(0, 1e-5, len(T))


@pytest.mark.parametrize("residuals", [printed(7), printed(4), solved, jittery])
@pytest.mark.parametrize("seed", [1, 2])
def test_few_digits_and_a_solvers_jitter_do_not_spoil_the_errors(residuals, seed):
    assert_right(cellswarm.fit(residuals, BOX, seed=seed, evaluations=250))


def test_errors_have_the_form_of_x_on_any_scale():
    bounds = {
        "height": {"low": 1.7e9, "high": 1.7e9 + 10},
        "rest": {"low": [1e-15, 1e-3], "high": [1e-9, 1e3], "log": True},
        "fixed": [2, 2],
    }
    result = cellswarm.fit(
        lambda x: decay([x["height"] - 1.7e9, x["rest"][0] * 1e12, x["rest"][1]]), bounds, seed=1, evaluations=300
    )
    errors = result.details["standard_errors"]
    assert [errors["height"], errors["rest"][0] * 1e12, errors["rest"][1]] == pytest.approx(ERRORS, rel=0.01)
    assert errors["fixed"] is None
    assert result.details["correlations"]["rest[0]"]["rest[1]"] == pytest.approx(0.854, abs=0.01)
    assert json.loads(result.model_dump_json())["details"]["observations"] == len(T)


def test_a_note_names_the_parameters_that_the_data_do_not_determine():
    result = cellswarm.fit(lambda x: decay([x[0] * x[3], x[1], x[2]]), [(0, 10)] * 5, seed=1, evaluations=400)
    errors = result.details["standard_errors"]
    assert np.isnan(errors[[0, 3, 4]]).all() and errors[1:3] == pytest.approx(ERRORS[1:], rel=0.04)
    assert "do not determine x[0], x[3], x[4]" in result.notes[0]


def test_a_bound_that_a_redundant_parameter_rests_on_determines_nothing():
    start = [BEST[0] / 10, *BEST[1:], 10]
    result = cellswarm.fit(
        lambda x: decay([x[0] * x[3], *x[1:3]]), [(0, 10)] * 4, x0=start, seed=1, target=LEAST * 1.01
    )
    assert result.details["on_bound"] == ["x[3]"] and result.details["undetermined"] == ["x[0]", "x[3]"]


@pytest.mark.parametrize("limit", [{"bounds": [*BOX[:2], (0, 0.9)]}, {"bounds": BOX, "constraints": "x[2] <= 0.9"}])
def test_a_parameter_at_its_limit_has_no_error(limit):
    result = cellswarm.fit(decay, seed=1, evaluations=600, **limit)
    given = cellswarm.fit(lambda x: decay([*x, 0.9]), BOX[:2], seed=1, evaluations=200)
    errors = result.details["standard_errors"]
    assert np.isnan(errors[2]) and errors[:2] == pytest.approx(given.details["standard_errors"], rel=0.01)


def test_whole_numbers_are_fitted_beside_real_ones():
    result = cellswarm.fit(decay, BOX, integrality=[1, 0, 0], seed=1, evaluations=600)
    assert result.x[0] == 3 and result.fun < 1.01 * LEAST and np.isfinite(result.details["standard_errors"][1:]).all()


@pytest.mark.parametrize("first", [BEST, [9, 9, 9]])
def test_too_few_residuals_are_a_failure_whenever_they_come(first, tmp_path):
    def broken_off(x):
        return decay(x)[:2] * 1e-3 if x[1] > 4 else decay(x)

    for out in None, tmp_path:
        result = cellswarm.fit(broken_off, BOX, x0=first, seed=1, evaluations=300, out=out)
        assert_right(result)
        short = [trial for trial in result.trials if trial.x[1] > 4]
        assert len(short) == result.failures["no number"] and "40, but this one has 2" in short[0].message


@pytest.mark.parametrize(
    ("bad", "cause"),
    [([1, np.nan], "nan"), ([1e200], "infinite"), ([], "reported"), (None, "reported")],
)
def test_bad_residuals_are_failures(bad, cause):
    result = cellswarm.fit(lambda x: bad if x[0] > 5 else decay(x), BOX, seed=1, evaluations=200)
    assert_right(result)
    assert list(result.failures) == [cause]


@pytest.mark.parametrize("bad", [[[1], [1, 2]], ["1"], {"residuals": [1], "fun": 1}, np.zeros(1_000_001)])
def test_what_is_no_array_of_residuals_is_refused(bad):
    with pytest.raises(ValueError, match="residuals"):
        cellswarm.fit(lambda x: bad, BOX)


def test_complex_and_vectorized_residuals():
    assert_right(cellswarm.fit(lambda x: decay(x).view(complex), BOX, seed=1, evaluations=150))
    assert_right(cellswarm.fit(lambda x: decay(x.T[:, :, None]), BOX, seed=1, evaluations=150, vectorized=True))


def test_known_trials_and_a_longer_run_keep_their_errors(tmp_path):
    first = cellswarm.fit(decay, BOX, seed=1, evaluations=100, out=tmp_path)
    assert_right(cellswarm.fit(decay, BOX, seed=1, evaluations=100, out=tmp_path))
    assert_right(cellswarm.fit(decay, BOX, seed=1, evaluations=200, out=tmp_path))
    assert_right(cellswarm.fit(decay, BOX, seed=2, evaluations=60, known=first.trials))
    assert first.plot().data[0].y == pytest.approx(decay(first.x))


@pytest.mark.parametrize("workers", [1, 4, 32])
@pytest.mark.parametrize("stop", [{"evaluations": 500}, {"target": LEAST * 1.001}])
def test_workers_that_answer_in_any_order_get_the_errors(workers, stop):
    optimizer, rng, under_way = cellswarm.Optimizer(BOX, workers=workers, seed=1, **stop), np.random.default_rng(1), []
    while under_way := under_way + optimizer.ask_trials(workers - len(under_way)):
        trial = under_way.pop(rng.integers(len(under_way)))
        optimizer.tell_trial(trial.id, {"residuals": decay(trial.x)})
    result = optimizer.result
    assert_right(result)
    assert result.nfev == 500 if "evaluations" in stop else result.stopped == "target"


@pytest.mark.parametrize("workers", [None, 4])
def test_a_fit_that_is_opened_again_asks_for_the_same_points(workers, tmp_path):
    def points(out, reopen):
        asked, optimizer = [], None
        while len(asked) < 60:
            if optimizer is None or reopen:
                optimizer = cellswarm.Optimizer(BOX, workers=workers, seed=1, evaluations=200, out=out)
            batch = optimizer.ask()
            optimizer.tell([{"residuals": decay(x)} for x in batch])
            asked += np.array(batch).tolist()
        return asked

    assert points(tmp_path / "often", reopen=True) == points(tmp_path / "once", reopen=False)


def test_a_folder_does_not_keep_the_residuals_of_every_trial(tmp_path):
    result = cellswarm.fit(lambda x: np.tile(decay(x), 250), BOX, seed=1, evaluations=700, out=tmp_path)
    with closing(sqlite3.connect(tmp_path / "trials.sqlite")) as log:
        assert log.execute("SELECT count(*) FROM residuals").fetchone() == (0,)
    assert result.nfev == 700 and sum(file.stat().st_size for file in tmp_path.iterdir()) < 30e6


def test_a_command_prints_its_residuals(tmp_path):
    program = "import sys; a, b = map(float, sys.argv[1:]); print('{\"residuals\": [%r, %r, %r]}' % (a - 1, a - 3, b))"
    (tmp_path / "model.py").write_text(program)
    command = [sys.executable, "-S", str(tmp_path / "model.py"), "{a}", "{b}"]
    job = {"objective": {"command": command}, "variables": {"a": [0, 5], "b": [-1, 1]}, "stop": {"target": 2 + 1e-9}}
    result = cellswarm.run(job, seed=1, shards=0)
    assert result.details["standard_errors"] == pytest.approx({"a": 1.0, "b": 2**0.5})


def test_shards_and_a_kill_do_not_change_the_answer(tmp_path):
    program = f"""
import os, sys
sys.path.insert(0, {str(Path(__file__).parent)!r})
from test_calibration import BOX, cellswarm, decay
def kill(result):
    if result.nfev >= int(sys.argv[1]):
        os._exit(9)
print(cellswarm.fit(decay, BOX, seed=1, evaluations=120, out="run", callback=kill).model_dump_json())
"""
    for last in "17", "999":
        ended = subprocess.run([sys.executable, "-c", program, last], cwd=tmp_path, capture_output=True, text=True)
    resumed = json.loads(ended.stdout)
    times, data = T, Y
    sharded = cellswarm.fit(
        lambda x: x[0] * np.exp(-x[1] * times) + x[2] - data, BOX, seed=1, evaluations=120, shards=2
    )
    assert "resumed" in resumed["notes"][0] and resumed["x"] == sharded.x.tolist()
    assert resumed["details"]["standard_errors"] == sharded.details["standard_errors"].tolist()


def test_a_run_goes_on_from_its_target_to_a_lower_one(tmp_path):
    cellswarm.fit(decay, BOX, seed=1, target=1.0, out=tmp_path)
    result = cellswarm.fit(decay, BOX, seed=1, target=LEAST * (1 + 1e-9), out=tmp_path)
    assert_right(result)
    assert result.stopped == "target" and result.nfev < 100


YEARS, DOSES, TIMES = np.arange(2016.0, 2024), np.linspace(0, 1.2, 10), np.linspace(0, 10, 100)
HARD_FITS = {
    "overflow": (lambda x: x[0] * np.exp(x[1] * YEARS + x[2]), [120, 0.24, -483.84], [(0, 1e3), (-1, 1), (-1e3, 1e3)]),
    "tiny rate": (
        lambda x: x[2] + x[1] * np.exp(-DOSES * x[0] * 6e15),
        [5e-16, 1500, 4100],
        [(0, 1e-10), (0, 1e5), (0, 1e5)],
    ),
    "fast sine": (lambda x: x[0] * np.sin(x[1] * TIMES + x[2]), [2, 17.3, 1], [(0, 10), (0, 25), (-4, 4)]),
    "narrow peak": (
        lambda x: x[0] * np.exp(-(((TIMES - x[1]) / x[2]) ** 2)),
        [5, 7.7, 0.2],
        [(0, 99), (0, 99), (0, 9)],
    ),
}


@pytest.mark.parametrize("name", HARD_FITS)
def test_a_run_without_a_stop_ends_in_the_best_basin(name):
    model, truth, bounds = HARD_FITS[name]
    exact = model(truth)
    errors = np.random.default_rng(1).normal(0, 0.02 * exact.std(), len(exact))
    for seed in 1, 2:
        with np.errstate(all="ignore"):
            result = cellswarm.fit(lambda x: model(x) - exact - errors, bounds, seed=seed)
        assert result.fun <= errors @ errors and result.stopped == "converged" and result.nfev < 4000
