"""What every method that supports several objectives must do with them."""

import numpy as np
import pytest

import cellswarm
from cellswarm.api.jobs import prepare
from cellswarm.engine.driver import Driver
from cellswarm.job import Job
from cellswarm.registry import load_method, method_names
from cellular.pareto_cla_ec.weights import ring_weights

METHODS = [name for name in method_names() if load_method(name).supports.several_objectives]
BUDGET = 311
# Its front is far = 1 - sqrt(near) from 0.1 on, where the other variables are 0.3. It fails in a corner.
JOB = {
    "sense": {"near": "minimize", "far": "minimize"},
    "objective": {
        "formula": {
            "near": "x[0]",
            "far": "1 - sqrt(x[0]) + sum((v - 0.3)**2 for v in x[1:]) + 0*sqrt(1.7 - x[1] - x[2])",
        }
    },
    "variables": {"x": {"low": 0, "high": 1, "size": 3}},
    "constraints": ["x[0] >= 0.1"],
    "seed": 7,
    "stop": {"evaluations": BUDGET},
}


@pytest.fixture(params=METHODS)
def job(request):
    return JOB | {"method": {"name": request.param, "cells": 23}}


def answer(result):
    return result.model_dump(mode="json", exclude={"shards", "seconds", "busy", "notes"}) | {"history": result.history}


def values_of(result):
    return np.array([trial.fun for trial in result.front])


def test_one_front_on_any_shards_and_through_resumes(job, tmp_path):
    def cancel_after(nfev):
        return lambda driver: driver.halt("cancelled") if driver.run.tally.nfev >= nfev else None

    alone = cellswarm.run(job, shards=0)
    assert alone.nfev == BUDGET and alone.failures["nan"] and answer(cellswarm.run(job, shards=2)) == answer(alone)
    for nfev in (1, 150):
        run = prepare(Job.parse(job | {"shards": 0}), None)
        assert Driver(run, out=tmp_path, watch=cancel_after(nfev), every_generation=True).execute().nfev < BUDGET
    assert answer(cellswarm.resume(tmp_path, shards=3)) == answer(alone)
    assert answer(cellswarm.resume(tmp_path, shards=0)) == answer(alone)
    assert cellswarm.resume(tmp_path, shards=0, evaluations=400).nfev == 400


def test_the_front_is_found_and_its_values_are_those_of_its_points(job):
    result = cellswarm.run(job | {"stop": {"evaluations": 500 if job["method"]["name"] == "auto" else 10_000}})
    (near, far), points = values_of(result).T, np.array([trial.x["x"] for trial in result.front])
    assert far == pytest.approx(1 - np.sqrt(points[:, 0]) + ((points[:, 1:] - 0.3) ** 2).sum(axis=1))
    assert 0.1 <= near[0] < 0.105 and near[-1] > 0.99 and np.diff(near).max() < 0.1 and (np.diff(far) < 0).all()
    assert np.median(far - 1 + np.sqrt(near)) < 1e-3


def test_senses_and_units_do_not_change_the_search(job):
    formulas = job["objective"]["formula"]
    changed = {"sense": {"near": "minimize", "far": "maximize"}}
    changed["objective"] = {"formula": {"near": "x[0] / 1024", "far": f"-2**30 * ({formulas['far']})"}}
    assert (values_of(cellswarm.run(job | changed)) == values_of(cellswarm.run(job)) * [2**-10, -(2**30)]).all()


def test_ask_and_tell_gives_the_front_of_a_function(job):
    def f(x):
        return [x[0], x[1], 2 - x[0] - x[1] + x[2]]

    settings = {"sense": ["minimize"] * 3, "method": job["method"], "seed": 1, "evaluations": 100}
    optimizer = cellswarm.Optimizer([(0, 1)] * 3, **settings)
    while len(points := optimizer.ask()):
        optimizer.tell([f(x) for x in points])
    assert answer(optimizer.result) == answer(cellswarm.pareto(f, [(0, 1)] * 3, **settings))


@pytest.mark.parametrize("count", [3, 6])
def test_many_objectives_have_their_pictures(job, count):
    formulas = {f"f{i + 1}": f"(x[0] - {i / count})**2 + (x[1] - {i % 2})**2" for i in range(count)}
    result = cellswarm.run(job | {"sense": ["minimize"] * count, "objective": {"formula": formulas}})
    assert len(result.fun) == count and len(result.front) > 20
    assert [trace.name for trace in result.plot().data] == ["front", "balanced"]
    assert (np.diff(result.plot("growth").data[0].y) >= 0).all()


@pytest.mark.parametrize("objectives", range(2, 7))
def test_neighbours_on_the_ring_have_neighbouring_weights(objectives):
    shares = 1 / ring_weights(252, objectives)
    steps = np.abs(shares - np.roll(shares, 1, axis=0)).max(axis=1)
    assert steps.max() <= 4.01 * shares[shares > 1e-3].min() and (shares.max(axis=0) == 1).all()
