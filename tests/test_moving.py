"""With `shards` left out, a run moves to Ray when that pays, and its answer stays."""

import logging

import pytest
from clusters import RING, SWARM, answer, driver_of

import cellswarm
from cellswarm.engine import moving, placement
from cellswarm.engine.advancing import batches
from cellswarm.engine.advancing.windows import Windows
from cellswarm.engine.on_ray import cluster


@pytest.fixture
def eager(monkeypatch):
    """As if Ray cost nothing, on a machine of two CPUs."""
    for name in ("TRIAL_SECONDS", "START_SECONDS", "WARM_START_SECONDS"):
        monkeypatch.setattr(moving, name, 0)
    for name in ("WORK_PER_BLOCK", "WORK_PER_WORKER"):
        monkeypatch.setattr(moving, name, 1e-12)
    monkeypatch.setattr(moving, "RAY_TRIAL_SECONDS", 1e9)
    monkeypatch.setattr(cluster, "free_cpus", lambda: 2)


def shards_by_generation(job, cpus=2):
    shards = []
    driver = driver_of(job, cpus=cpus, watch=lambda driver: shards.append(driver.shards), every_generation=True)
    assert answer(driver.execute()) == answer(cellswarm.run(job, shards=0))
    return shards


@pytest.mark.parametrize("job", [RING, SWARM, RING | {"method": "correlated-cla-ec"}], ids=["ring", "swarm", "pool"])
def test_a_run_moves_in_its_course(job, eager):
    shards = shards_by_generation(job)
    assert (shards[0], shards[-1]) == (0, 2)


def test_a_run_that_ray_slows_comes_back(eager, monkeypatch):
    monkeypatch.setattr(moving, "RAY_TRIAL_SECONDS", 0)
    monkeypatch.setattr(moving, "TRIAL_SECONDS", 0.002)
    shards = shards_by_generation(RING | {"stop": {"generations": 1000}})
    assert 2 in shards
    assert shards.count(2) < 100


def test_a_run_stays_within_the_cpus_it_is_allowed(eager):
    assert set(shards_by_generation(RING, cpus=1)) == {0}


def test_a_run_goes_on_here_if_ray_cannot_start(eager, monkeypatch, caplog):
    monkeypatch.setenv("RAY_ADDRESS", "nowhere")
    with caplog.at_level(logging.WARNING):
        assert set(shards_by_generation(RING)) == {0}
    assert "staying in this process" in caplog.text


def test_a_slow_command_moves_within_its_first_generation_and_repeats_no_call(eager, monkeypatch, tmp_path):
    monkeypatch.setattr(batches, "_PAUSE_SECONDS", 0.05)
    script = f"sleep 0.02; echo $1 >> {tmp_path}/calls; echo $1"
    job = RING | {"objective": {"command": ["sh", "-c", script, "sh", "{a}"]}, "variables": {"a": [0, 1]}}
    job["stop"] = {"generations": 1}
    result = driver_of(job, tmp_path, cpus=2).execute()
    assert (result.shards, len((tmp_path / "calls").read_text().split())) == (2, 23)
    assert answer(result) == answer(cellswarm.run(job, shards=0))


def test_a_python_function_stays_in_the_callers_process(eager):
    calls = []
    result = cellswarm.minimize(lambda x: calls.append(x) or x[0], [(0, 1)], method="ccla-ec", evaluations=500)
    assert (result.shards, len(calls)) == (0, 500)


@pytest.mark.parametrize(
    ("seconds_each", "so_far", "stop", "expected"),
    [
        (1.0, 1, {"generations": 1000}, 8),
        (0.0035, 200, {"generations": 100_000}, 3),
        (0.0001, 10_000, {"generations": 10**9}, 0),  # the exchange would cost more than it saves
        (1.0, 1, {"generations": 3}, 0),  # over before Ray is up
        (1.0, 1, {"seconds": 3}, 0),
        (1.0, 1, {"generations": 1000, "target": -1}, 0),  # may end at any moment
        (1.0, 30, {"generations": 1000, "target": -1}, 8),
    ],
)
def test_when_a_move_pays(seconds_each, so_far, stop, expected):
    run = driver_of(RING | {"stop": stop}).run
    mover = moving.Mover(run)
    run.tally.nit, run.tally.nfev, run.tally.seconds = so_far, 23 * so_far, seconds_each * so_far
    assert mover.shards_that_pay(Windows(run, None), cpus=8) == expected


def test_a_ring_too_large_for_one_process_starts_on_ray():
    job = RING | {
        "method": {"name": "ccla-ec", "cells": 200_000},
        "objective": {"benchmark": "sphere", "dimensions": 1000},
    }
    run = driver_of(job).run
    assert placement.initial_shards(run, None, cpus=16) == 16
    assert not run.search


def test_shards_are_limited_by_the_cells_and_by_memory(monkeypatch):
    assert placement.initial_shards(driver_of(RING | {"shards": 50}).run, None) == 11
    monkeypatch.setattr(placement, "ACTOR_BYTES", 2**50)
    with pytest.raises(cellswarm.RunError, match="2 shards cannot be placed: this machine has memory"):
        cellswarm.run(RING, shards=2)
