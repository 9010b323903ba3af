"""What a user's function or program may do around a run, without a wrong answer or a lost one."""

import multiprocessing
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import cellswarm
from cellswarm import maximize, minimize
from cellswarm.engine.saving import saver

SQUARE = [(-1, 1)] * 2
RING = {"name": "ccla-ec", "cells": 10}


def bowl(x):
    return float(((x - 0.3) ** 2).sum())


def test_ctrl_c_in_an_inner_run_stops_the_outer_one_too():
    calls = []

    def inner(y, x):
        calls.append(y)
        if len(calls) == 40:
            signal.raise_signal(signal.SIGINT)
        return (y[0] - x[0]) ** 2 - (x[0] - 0.3) ** 2

    result = maximize(lambda x: minimize(inner, [(-3, 3)], args=(x,), seed=1, evaluations=15).fun, [(-1, 1)], seed=1)
    assert (result.stopped, result.nfev, len(calls)) == ("interrupted", 2, 40)


@pytest.mark.parametrize("kept", [False, True])
def test_a_function_that_swallows_ctrl_c_does_not_give_the_answer(kept, tmp_path):
    calls = []

    def careless(x):
        calls.append(x)
        with suppress(KeyboardInterrupt):
            if len(calls) == 25:
                signal.raise_signal(signal.SIGINT)
            return 1 + bowl(x)
        return 0.0

    result = minimize(careless, SQUARE, method=RING, seed=1, out=tmp_path if kept else None)
    assert result.stopped == "interrupted" and result.fun >= 1 and 20 <= result.nfev <= 24


def test_runs_in_threads_give_the_answers_of_runs_in_turn():
    def answer(seed):
        result = minimize(
            lambda x: (x * x - np.cos(7 * x)).sum() + x[0] * x[1], [(-3, 3)] * 12, seed=seed, evaluations=1500
        )
        return result.fun, result.x.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, range(4))) == list(map(answer, range(4)))


def test_a_relative_folder_stays_where_it_was_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "work").mkdir()
    minimize(lambda x: os.chdir(tmp_path / "work") or bowl(x), SQUARE, evaluations=20, out="run")
    assert (tmp_path / "run" / "result.json").exists() and not list((tmp_path / "work").iterdir())


def test_job_files_in_threads_keep_their_own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, centre in ("a", 0.2), ("b", 0.7):
        (tmp_path / name).mkdir()
        (tmp_path / name / "m.py").write_text(
            f"import time\ndef f(p): time.sleep(0.005); return (p['x'] - {centre})**2"
        )
        (tmp_path / name / "job.toml").write_text(
            'objective.python = "m.py:f"\nvariables.x = [0, 1]\nstop.evaluations = 60'
        )

    def run(name, delay):
        time.sleep(delay)
        return cellswarm.run(f"{name}/job.toml", seed=1, out=f"out-{name}").x["x"]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, "ab", (0, 0.15))) == pytest.approx([0.2, 0.7], abs=1e-4)
    assert sorted(path.parent.name for path in tmp_path.glob("*/result.json")) == ["out-a", "out-b"]


def test_when_the_folder_is_deleted_the_error_carries_the_result(tmp_path, monkeypatch):
    monkeypatch.setattr(saver.Saver, "save_if_due", saver.Saver.save)
    values = []

    def deleting(x):
        values.append(bowl(x))
        if len(values) == 15:
            shutil.rmtree(tmp_path / "out")
        return values[-1]

    with pytest.raises(cellswarm.RunError, match="cannot write") as caught:
        minimize(deleting, SQUARE, method=RING, seed=1, out=tmp_path / "out")
    result = caught.value.result
    assert (result.fun, bowl(result.x), [trial.fun for trial in result.trials]) == (min(values), min(values), values)
    assert repr(min(values)) in str(caught.value)


@pytest.mark.parametrize("delay", [0, 0.2])
def test_a_child_that_the_function_forks_can_be_terminated(delay, tmp_path):
    def forking(x):
        child = multiprocessing.get_context("fork").Process(target=sum, args=(range(10**12),))
        child.start()
        time.sleep(delay)
        child.terminate()
        child.join(20)
        child.kill()
        return child.exitcode or 0

    assert minimize(forking, SQUARE, evaluations=1, out=tmp_path).fun == -signal.SIGTERM


@pytest.mark.parametrize("kept", [False, True])
@pytest.mark.parametrize("bare", [range(50, 51), range(3), range(35)], ids=["once", "at first", "for generations"])
def test_a_value_without_its_constraints_is_a_failure(bare, kept, tmp_path):
    calls = []

    def simulate(x):
        calls.append(x)
        return -1e9 if len(calls) - 1 in bare else {"fun": bowl(x), "constraints": [x[0]]}

    result = minimize(simulate, SQUARE, method=RING, evaluations=200, seed=1, out=tmp_path if kept else None)
    assert (result.nfev, result.failures) == (200, {"no number": len(bare)})
    assert result.x[0] <= 0 < result.fun == bowl(result.x)
    assert [trial.id for trial in result.trials if trial.status == "no number"] == list(bare)
    assert "same constraints" in result.trials[bare[0]].message


def test_the_slack_of_a_noisy_function_is_that_of_x():
    rng = np.random.default_rng(1)

    def simulate(x):
        return {"fun": bowl(x) + rng.normal(0, 0.3), "constraints": {"limit": x[0] - 0.9}, "outputs": {"first": x[0]}}

    result = minimize(simulate, SQUARE, noisy=True, evaluations=400, seed=1)
    assert result.slack["limit"] == pytest.approx(0.9 - result.x[0])
    assert result.outputs == {"first": result.x[0]}


def test_a_small_equality_with_zero_is_not_met_by_any_small_value():
    equality = {"type": "eq", "fun": lambda x: x[0] * x[1] - 1e-15}
    result = minimize(lambda x: x[0] + 1e3 * x[1], [(1e-9, 1e-5), (1e-12, 1e-8)], constraints=equality, seed=1)
    assert result.success and result.x.prod() == pytest.approx(1e-15, rel=1e-4, abs=0)


def test_check_says_that_its_evaluation_failed(tmp_path, cli):
    (tmp_path / "job.toml").write_text('objective.command = ["false", "{a}"]\nvariables.a = [0, 1]')
    done = cli("check", tmp_path / "job.toml")
    assert (done.returncode, done.stdout.splitlines()[0]) == (1, "The evaluation failed")
