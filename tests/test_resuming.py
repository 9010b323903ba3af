"""A folder's run never goes on into a wrong answer, and never loses what it has paid for."""

import json
import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest

import cellswarm
from cellswarm import minimize
from cellswarm.search.box import Box

SQUARE = [(-1, 1)] * 2


def bowl(x):
    return 1 + float(((x - 0.3) ** 2).sum())


def mortal(x):
    """Its state is in the environment, where no fingerprint sees it."""
    os.environ["CALLS"] = str(calls := int(os.environ["CALLS"]) + 1)
    if calls == int(os.environ["DIES_AT"]):
        raise SystemExit
    time.sleep(float(os.environ["SECONDS"]))
    if os.environ["OUTAGE"]:
        raise ConnectionError("no licence")
    return bowl(x) + float(os.environ["OFFSET"]) + float(os.environ["JITTER"]) * random.SystemRandom().gauss(0, 1)


@pytest.fixture
def world(monkeypatch):
    def change(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(name, str(value))

    change(CALLS=0, DIES_AT=0, SECONDS=0, OFFSET=0, JITTER=0, OUTAGE="")
    return change


def killed_at(call, world, **options):
    world(DIES_AT=call)
    with pytest.raises(SystemExit):
        minimize(mortal, SQUARE, **options)
    world(DIES_AT=0, CALLS=0)


def test_variables_in_another_order_give_the_right_point(tmp_path):
    def loss(p):
        return (p["a"] - 1) ** 2 + (p["b"] - 50) ** 2

    minimize(loss, {"a": [0, 2], "b": [0, 100]}, evaluations=40, seed=1, out=tmp_path)
    result = minimize(loss, {"b": [0, 100], "a": [0, 2]}, evaluations=80, seed=1, out=tmp_path)
    assert result.x == pytest.approx({"a": 1, "b": 50}) and result.nfev == 80
    assert result.notes == [f"resumed: this continued the run in {tmp_path}, from its 40 evaluations"]


@pytest.mark.parametrize("seconds", [0, 0.25], ids=["quick", "slow"])
def test_an_edit_that_no_fingerprint_sees_is_found_by_the_values(seconds, world, tmp_path):
    options = {"seed": 1, "out": tmp_path}
    world(SECONDS=seconds)
    minimize(mortal, SQUARE, evaluations=6, **options)
    world(OFFSET=0.001)
    stored = (tmp_path / "checkpoint.zip").read_bytes()
    with pytest.raises(cellswarm.BadInput, match=r"other values now. At .* the value was .* add known = "):
        minimize(mortal, SQUARE, evaluations=7, **options)
    assert (tmp_path / "checkpoint.zip").read_bytes() == stored
    world(OFFSET=0, CALLS=0)
    assert minimize(mortal, SQUARE, evaluations=7, **options).nfev == 7
    assert int(os.environ["CALLS"]) == 1 + (1 if seconds else 5)


@pytest.mark.parametrize("jitter", [1e-12, 1e-7, 1e-3])
def test_a_function_with_jitter_resumes(jitter, world, tmp_path):
    world(JITTER=jitter)
    for budget in 50, 60:
        assert minimize(mortal, SQUARE, evaluations=budget, seed=1, out=tmp_path).nfev == budget


def test_an_edit_far_from_the_best_point_is_found(tmp_path):
    minimize(lambda x: bowl(x), SQUARE, evaluations=200, seed=1, out=tmp_path)
    with pytest.raises(cellswarm.BadInput, match="another function"):
        minimize(lambda x: bowl(x) - 9 * (x[0] < -0.8), SQUARE, evaluations=200, seed=1, out=tmp_path)


def test_a_data_file_of_a_command_counts_and_its_log_does_not(tmp_path):
    data, log = tmp_path / "data.txt", tmp_path / "log.txt"
    data.write_text("1"), log.write_text("")
    command = ["sh", "-c", f"echo {{x}} >> {log}; cat {data}"]
    job = {"objective": {"command": command}, "variables": {"x": [0, 1]}, "method": "pso", "shards": 0}
    for budget in 2, 3:
        assert cellswarm.run(job | {"stop": {"evaluations": budget}}, out=tmp_path / "out").nfev == budget
    data.write_text("2")
    with pytest.raises(cellswarm.BadInput, match="data.txt has changed"):
        cellswarm.resume(tmp_path / "out")


def test_trials_without_a_checkpoint_are_set_aside(world, tmp_path):
    killed_at(30, world, evaluations=60, seed=1, out=tmp_path)
    (tmp_path / "checkpoint.zip").unlink()
    result = minimize(lambda x: 99 + bowl(x), SQUARE, evaluations=60, seed=1, out=tmp_path)
    assert result.fun == pytest.approx(100) and "trials-1.sqlite" in result.notes[0]
    assert minimize(bowl, SQUARE, known=tmp_path / "trials-1.sqlite", evaluations=1).fun < 1.01


@pytest.mark.parametrize("workers", [None, 1])
@pytest.mark.parametrize("finished", [False, True])
def test_no_value_changes_its_point_when_the_method_has_changed(finished, workers, world, tmp_path, monkeypatch):
    options = {"seed": 1, "out": tmp_path, "workers": workers}
    if finished or workers:
        minimize(mortal, SQUARE, evaluations=29, **options)
    else:
        killed_at(30, world, evaluations=80, **options)
    latin = Box.latin
    monkeypatch.setattr(Box, "latin", lambda *arguments: latin(*arguments)[::-1] * 0.9)
    result = minimize(mortal, SQUARE, evaluations=80, **options)
    assert result.nfev == len({str(trial.x.tolist()) for trial in result.trials}) == 80
    assert all(trial.fun == bowl(trial.x) for trial in result.trials)
    assert result.fun == bowl(result.x) == pytest.approx(1)


def test_a_changed_digit_in_the_record_is_noticed(world, tmp_path):
    killed_at(30, world, evaluations=60, seed=1, out=tmp_path)
    with closing(sqlite3.connect(tmp_path / "trials.sqlite")) as database, database:
        database.execute("""UPDATE events SET rest = replace(rest, '"ok",1.', '"ok",0.') WHERE trial = 20""")
    result = minimize(mortal, SQUARE, evaluations=60, seed=1, out=tmp_path)
    assert result.fun == pytest.approx(1) and "1 damaged rows" in result.notes[0]
    assert result.trials[20].status == "damaged"


def test_a_run_that_seconds_ended_gives_the_same_result_again(world, tmp_path):
    world(SECONDS=0.05)
    first, again = (minimize(mortal, [(-1, 1)] * 30, seconds=0.2, seed=1, out=tmp_path) for _ in range(2))
    assert 0 < first.nfev < 17
    assert (again.nfev, again.fun, again.message) == (first.nfev, first.fun, first.message)
    assert json.loads((tmp_path / "result.json").read_text())["fun"] == first.fun


def test_a_name_and_a_timeout_may_change(tmp_path):
    job = {"objective": {"command": ["echo", "{a}"]}, "variables": {"a": [0, 1]}, "shards": 0}
    cellswarm.run(job | {"stop": {"evaluations": 3}}, out=tmp_path)
    changes = {"name": "new", "objective": job["objective"] | {"timeout": 60}, "stop": {"evaluations": 5}}
    assert cellswarm.run(job | changes, out=tmp_path).nfev == 5


def test_a_run_that_gave_up_in_an_outage_goes_on(world, tmp_path):
    world(OUTAGE="yes")
    assert minimize(mortal, SQUARE, evaluations=300, seed=1, out=tmp_path).stopped == "failures"
    world(OUTAGE="")
    result = minimize(mortal, SQUARE, evaluations=300, seed=1, out=tmp_path)
    assert (result.nfev, result.fun) == (300, pytest.approx(1))


def test_a_smaller_budget_on_resuming_is_exact(world, tmp_path):
    ring = {"method": {"name": "ccla-ec", "cells": 20}, "seed": 1}
    killed_at(25, world, evaluations=100, out=tmp_path, **ring)
    result = minimize(mortal, SQUARE, evaluations=30, out=tmp_path, **ring)
    assert (result.nfev, result.fun) == (30, minimize(bowl, SQUARE, evaluations=30, **ring).fun)


def test_generations_go_on_counting_when_workers_join(tmp_path):
    first = minimize(bowl, SQUARE, evaluations=40, seed=1, out=tmp_path)
    assert minimize(bowl, SQUARE, evaluations=60, seed=1, out=tmp_path, workers=4).nit == first.nit + 5


KILLED_ON_WORKERS = """
import os, sys, time, cellswarm
def slow(x):
    time.sleep(0.01 + 0.02 * abs(x[0]))
    with open("calls", "a") as calls:
        calls.write(f"{x.tolist()}\\n")
    return float(((x - 0.3) ** 2).sum())
def kill(result):
    if result.nfev >= int(sys.argv[1]):
        os.kill(os.getpid(), 9)
result = cellswarm.minimize(slow, [(-1, 1)] * 3, workers=4, evaluations=90, seed=1, out="out", callback=kill)
print(result.nfev, *(trial.x.tolist() for trial in result.trials), sep="\\n")
"""


def test_a_kill_on_workers_repeats_only_what_was_under_way(tmp_path):
    for kill_at in 20, 55, 1000:
        command = [sys.executable, "-c", KILLED_ON_WORKERS, str(kill_at)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
        assert done.returncode == (0 if kill_at > 90 else -9), done.stderr
    nfev, *points = done.stdout.splitlines()
    calls = (tmp_path / "calls").read_text().splitlines()
    assert (nfev, len(points), set(points)) == ("90", 90, set(calls))
    assert len(calls) <= 90 + 2 * (4 + 5)  # for each kill, those under way and those checked again
    assert np.isfinite(json.loads((tmp_path / "out" / "result.json").read_text())["busy"])
