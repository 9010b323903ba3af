"""Quick generations are counted in windows. A callback has each counted alone, and the run must be the same."""

import signal
import time
from itertools import count

import numpy as np
import pytest

import cellswarm
from cellswarm.engine.trials import logs
from cellswarm.engine.trials.generations import GenerationQueue

BOUNDS = [(-5, 5)] * 4


def ripples(x):
    return float(x @ x + np.sin(5 * x).sum())


def patchy(x):
    if x[0] > 3:
        raise ValueError("too far")
    return np.nan if x[1] > 2 else {"fun": ripples(x), "outputs": {"first": x[0]}} if x[2] > 2 else ripples(x)


def constrained(x):
    return {"fun": ripples(x), "constraints": [1e6 * (1 - x[0]), max(0.0, x[1] - 4)]}


def sometimes_slow(x):
    if x[0] > 4.5:
        time.sleep(0.002)
    return ripples(x)


@pytest.fixture
def windows(monkeypatch):
    """The number of generations in each window."""
    sizes, count_window = [], GenerationQueue.count_window

    def noted(queue, chunk, summaries):
        sizes.append(len(summaries))
        count_window(queue, chunk, summaries)

    monkeypatch.setattr(GenerationQueue, "count_window", noted)
    return sizes


def account(result):
    trials = [(each.id, each.x.tolist(), each.fun, each.status, each.slack, each.outputs) for each in result.trials]
    samples = [(sample.cause, sample.x.tolist()) for sample in result.failure_samples]
    counts = result.nfev, result.nit, result.stopped, result.failures
    return result.x.tolist(), result.fun, result.history, counts, samples, trials


@pytest.mark.parametrize("method", ["auto", {"name": "adaptive-cla-ec", "cells": 7}], ids=["auto", "ring"])
@pytest.mark.parametrize(
    ("function", "settings"),
    [
        (ripples, {}),
        (ripples, {"target": -3.4}),
        (ripples, {"patience": 300}),
        (ripples, {"generations": 90}),
        (ripples, {"constraints": ["x[0] + x[1] >= 1"]}),
        (patchy, {}),
        (constrained, {}),
        (sometimes_slow, {}),
    ],
)
def test_windows_change_nothing(function, settings, method, windows):
    settings = settings | {"method": method, "evaluations": 1201, "seed": 3}
    singly = cellswarm.minimize(function, BOUNDS, callback=lambda result: None, **settings)
    assert not windows
    assert account(cellswarm.minimize(function, BOUNDS, **settings)) == account(singly)
    assert windows or singly.nit < 30


def test_a_thinned_record_does_not_depend_on_the_windows(monkeypatch, windows):
    monkeypatch.setattr(logs, "MOST_TRIALS", 700)
    singly = cellswarm.minimize(ripples, BOUNDS, evaluations=3000, seed=3, callback=lambda result: None)
    assert account(cellswarm.minimize(ripples, BOUNDS, evaluations=3000, seed=3)) == account(singly)
    assert windows and len(singly.trials) < 1000


def test_an_interrupted_window_keeps_each_finished_call(windows):
    calls = count(1)

    def interrupted(x):
        if next(calls) == 1004:
            signal.raise_signal(signal.SIGINT)
        return ripples(x)

    result = cellswarm.minimize(interrupted, BOUNDS, method={"name": "adaptive-cla-ec", "cells": 10}, seed=1)
    assert (result.stopped, result.nfev, len(result.trials)) == ("interrupted", 1003, 1003)
    assert windows
