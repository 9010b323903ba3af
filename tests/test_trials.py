"""Every evaluation is a trial, and earlier trials cost nothing."""

import csv
import json
import pickle
import shutil

import numpy as np
import pytest

import cellswarm
from cellswarm import Bits, Optimizer, minimize
from cellswarm.engine.trials import logs
from cellswarm.record.trials import page_of_trials, trials_in
from cellswarm.registry import method_names

SQUARE = [(-1, 1)] * 2
RING = {"name": "ccla-ec", "cells": 10}


def bowl(x):
    return float(((x - 0.3) ** 2).sum())


def simulate(x):
    if x[0] < -0.6:
        raise ValueError("diverged")
    return {"fun": bowl(x), "constraints": {"stress": x[1] - 0.1}, "outputs": {"first": x[0], "mesh": "=fine"}}


def counted(function):
    def counting(x):
        counting.calls.append(x)
        return function(x)

    counting.calls = []
    return counting


@pytest.mark.parametrize("kept", [False, True], ids=["in memory", "in a folder"])
def test_each_call_is_a_trial(kept, tmp_path):
    function, out = counted(simulate), tmp_path / "out" if kept else None
    result = minimize(function, SQUARE, constraints="x[0] <= 0.2", evaluations=80, seed=1, out=out)
    if kept:
        shutil.rmtree(out)
    trials = pickle.loads(pickle.dumps(result)).trials
    assert [trial.id for trial in trials] == list(range(80))
    assert np.array_equal([trial.x for trial in trials], function.calls)
    for trial in trials:
        x = trial.x
        if x[0] < -0.6:
            assert (trial.status, trial.fun, trial.feasible) == ("exception", None, False)
            assert "diverged" in trial.message
        else:
            assert (trial.status, trial.fun, trial.outputs) == ("ok", bowl(x), {"first": x[0], "mesh": "=fine"})
            assert trial.slack == {"stress": 0.1 - x[1], "x[0] <= 0.2": 0.2 - x[0]}
            assert trial.feasible == (min(trial.slack.values()) >= 0)
        assert trial.seconds > 0 and trial.started
    assert result.failures["exception"] > 0
    assert result.outputs == {"first": result.x[0], "mesh": "=fine"}
    assert (
        trials[-1] == trials[70:][9]
        and trials.to_pandas()["outputs.first"].count() == 80 - result.failures["exception"]
    )


def test_past_its_bound_memory_keeps_a_sample_and_the_best(monkeypatch):
    monkeypatch.setattr(logs, "MOST_TRIALS", 500)
    result = minimize(bowl, SQUARE, method=RING, evaluations=20_000, seed=1)
    ids = [trial.id for trial in result.trials]
    assert 200 < len(ids) <= 510 and min(ids) < 1000 and max(ids) > 19_000
    assert min(trial.fun for trial in result.trials) == result.fun


def test_a_large_record_is_read_from_its_folder_in_pages(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MOST_TRIALS", 10)
    result = minimize(bowl, SQUARE, method=RING, evaluations=2500, seed=1, out=tmp_path)
    assert len(result.trials) == 2500 and [trial.id for trial in result.trials] == list(range(2500))
    assert result.trials[-1].fun == bowl(result.trials[2499].x)
    page, following = page_of_trials(tmp_path, 1200, 100)
    assert ([trial.id for trial in page], following) == (list(range(1200, 1300)), 1300)
    assert page_of_trials(tmp_path, 2400, 100)[1] is None


def test_the_command_line_prints_what_known_reads(tmp_path, cli):
    script = 'echo "{\\"fun\\": $1, \\"outputs\\": {\\"note\\": \\"=1+1\\"}}"'
    job = {"objective": {"command": ["sh", "-c", script, "sh", "{a}"]}, "variables": {"a": [0, 1]}, "seed": 1}
    (tmp_path / "job.json").write_text(json.dumps(job | {"stop": {"evaluations": 5}}))
    first = cli("run", "job.json", "--out", "first", "--json", cwd=tmp_path)
    (tmp_path / "old.csv").write_text(table := cli("trials", "first", cwd=tmp_path).stdout)
    rows = list(csv.DictReader(table.splitlines()))
    assert [(row["a"], row["outputs.note"]) for row in rows] == [(row["fun"], "'=1+1") for row in rows] != []
    (tmp_path / "job.json").write_text(json.dumps(job | {"known": "old.csv", "stop": {"evaluations": 1}}))
    second = json.loads(cli("run", "job.json", "--json", cwd=tmp_path).stdout)
    assert second["nfev"] == 1 and second["fun"] <= json.loads(first.stdout)["fun"]
    assert "neither a folder" in cli("trials", "nowhere", cwd=tmp_path).stderr


def test_progress_counts_each_trial_before_its_generation_ends(tmp_path):
    seen = []

    def looking(x):
        seen.append(len(trials_in(tmp_path)))
        return bowl(x)

    minimize(looking, SQUARE, method=RING, evaluations=15, seed=1, out=tmp_path)
    assert seen == list(range(15))


@pytest.mark.parametrize("method", method_names())
def test_known_trials_are_free_and_can_be_the_answer(method):
    known = [{"x": [0.3, 0.3], "fun": 0.0}, {"x": [0.9, 0.9], "fun": 0.72}, {"x": [0.0, -0.5], "fun": None}]
    function = counted(bowl)
    result = minimize(function, SQUARE, method=method, known=known, x0=[0.9, 0.9], evaluations=60, seed=1)
    assert result.nfev == len(function.calls) == len(result.trials) == 60
    assert not [x for x in function.calls if x.tolist() in [trial["x"] for trial in known]]
    assert (result.x.tolist(), result.fun, result.history[-1]["fun"]) == ([0.3, 0.3], 0.0, 0.0)


@pytest.mark.parametrize("workers", [None, 2])
@pytest.mark.parametrize(
    "bounds", [{"r": {"low": 1e-3, "high": 10, "log": True}}, {"r": Bits(12)}], ids=["log", "bits"]
)
def test_auto_with_the_same_seed_evaluates_no_known_point(bounds, workers):
    options = {"evaluations": 40, "seed": 1, "workers": workers}
    first = minimize(lambda p: np.sum(np.cos(7 * p["r"])), bounds, **options)
    second = minimize(lambda p: np.sum(np.cos(7 * p["r"])), bounds, known=first.trials, **options)
    points = [
        {str(trial.x) if "log" not in str(bounds) else trial.x["r"] for trial in r.trials} for r in (first, second)
    ]
    assert second.nfev == 40 and not points[0] & points[1]
    assert second.fun <= first.fun


def test_a_known_trial_that_no_longer_holds_is_never_the_answer():
    known = minimize(simulate, SQUARE, evaluations=100, seed=1).trials
    short = {"known": known, "evaluations": 20, "seed": 2}
    assert minimize(simulate, [(-1, 0), (-1, 1)], **short).x[0] <= 0
    assert minimize(simulate, SQUARE, constraints="x[0] <= 0", **short).x[0] <= 0
    assert minimize(simulate, SQUARE, constraints=lambda x: x[0], **short).x[0] <= 0

    def stricter(x):
        return {"fun": bowl(x), "constraints": {"stress": x[1] - 0.1, "sway": x[0]}}

    result = minimize(stricter, SQUARE, target=0.1, **short)
    assert result.x[0] <= 0 and set(result.slack) == {"stress", "sway"}


def test_a_variable_that_was_added_makes_known_trials_hints():
    known = minimize(lambda p: (p["a"] - 0.3) ** 2, {"a": [-9, 9]}, evaluations=30, seed=1).trials
    result = minimize(lambda p: (p["a"] - 0.3) ** 2 + p["b"], {"a": [-9, 9], "b": [1, 2]}, known=known, evaluations=3)
    assert result.fun == (result.x["a"] - 0.3) ** 2 + result.x["b"] < 1.6
    assert "(b)" in result.notes[0]


def test_a_space_that_is_all_known_ends_the_run():
    known = [{"x": [a, b], "fun": a + b} for a in (0, 1) for b in (0, 1)]
    result = minimize(pytest.fail, Bits(2), known=known, evaluations=10, seed=1)
    assert (result.nfev, result.fun, result.stopped) == (0, 0, "converged")


def test_a_job_takes_a_folder_or_trials_as_known(tmp_path):
    first = minimize(lambda p: abs(p["a"] - 0.3), {"a": [-1, 1]}, evaluations=60, seed=1, out=tmp_path)
    job = {"objective": {"formula": "abs(a - 0.3)"}, "variables": {"a": [-2, 2]}, "stop": {"evaluations": 1}}
    for known in tmp_path, first.trials:
        assert cellswarm.run(job | {"known": known}).fun <= first.fun


def test_the_count_of_told_trials_includes_an_open_generation():
    optimizer = Optimizer(SQUARE, method=RING, seed=1)
    queue = optimizer._session.queue
    for count, trial in enumerate(optimizer.ask_trials(3), 1):
        optimizer.tell_trial(trial.id, 1.0)
        assert queue.told() == queue.standing().nfev == count
