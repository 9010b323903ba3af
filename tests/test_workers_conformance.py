"""What every registered method must do with `workers`, whether or not it keeps its barrier."""

import random

import numpy as np
import pytest

import cellswarm
from cellswarm.registry import load_method, method_names

WORKERS, BUDGET = 7, 151
START = {"reals": [0.1, -1.0, 2.0, 1 / 3], "bits": [1, 0] * 20}
CASES = [
    (name, kind) for name in method_names() for kind in START if kind == "reals" or load_method(name).supports.all_bits
]


def objective(x):
    """It fails in a part of the space."""
    if x[1] > 0 and x[2] > 0 and x[3] > 0:
        return np.nan
    return float(((x - 0.3 * (np.arange(len(x)) % 4)) ** 2).sum() + 0.1 * np.cos(9 * x[0] * x[-1]))


@pytest.fixture(params=CASES, ids="-".join)
def settings(request):
    name, kind = request.param
    bounds = cellswarm.Bits(40) if kind == "bits" else [(-1, 2)] * 4
    return {"bounds": bounds, "method": name, "seed": 7, "evaluations": BUDGET, "workers": WORKERS, "x0": START[kind]}


def campaign(settings, order=0, reopen_after=(), under_way=WORKERS):
    """The result, and the trials in the order of telling, which is shuffled by that seed."""
    optimizer, shuffle, waiting, told = cellswarm.Optimizer(**settings), random.Random(order), [], []
    while waiting := waiting + optimizer.ask_trials(under_way - len(waiting)):
        trial = waiting.pop(shuffle.randrange(len(waiting)))
        optimizer.tell_trial(trial.id, objective(trial.x))
        told.append((trial.id, trial.x.tolist()))
        if len(told) in reopen_after:
            optimizer = cellswarm.Optimizer(**settings)
            assert sorted(trial.id for trial in optimizer.open_trials) == sorted(trial.id for trial in waiting)
    assert optimizer.done
    return optimizer.result, told


def assert_honest(settings, result, points):
    """The budget is exact, every point is within the bounds, and the answer is the best of them."""
    assert result.nfev == len(points) == len(result.trials) == BUDGET
    if isinstance(settings["bounds"], cellswarm.Bits):
        assert np.isin(points, [0, 1]).all()
    else:
        assert np.min(points) >= -1 and np.max(points) <= 2
    values = np.array([objective(np.array(x)) for x in points])
    assert result.fun == objective(result.x) == np.nanmin(values)
    assert sum(result.failures.values()) == np.isnan(values).sum()
    assert result.trials[0].x.tolist() == settings["x0"]


@pytest.mark.parametrize("under_way", [1, WORKERS, 100])
def test_shuffled_tells_lose_nothing_however_many_are_open(settings, under_way):
    result, told = campaign(settings, under_way=under_way)
    assert_honest(settings, result, [x for _, x in told])
    assert {trial.id: trial.x.tolist() for trial in result.trials} == dict(told)


def test_the_seed_and_the_order_decide(settings):
    _, told = campaign(settings)
    assert campaign(settings)[1] == told
    assert campaign(settings | {"seed": 8})[1] != told


def test_reopening_the_folder_changes_nothing(settings, tmp_path):
    unbroken, told = campaign(settings)
    resumed, told_again = campaign(settings | {"out": tmp_path}, reopen_after=(1, 30, 149))
    assert told_again == told
    assert (resumed.x.tolist(), resumed.fun) == (unbroken.x.tolist(), unbroken.fun)


def test_a_changed_point_and_an_unasked_one_count_as_they_were_run(settings):
    optimizer, start = cellswarm.Optimizer(**settings), np.array(settings["x0"])
    changed, unasked = start[::-1], np.zeros_like(start)
    optimizer.tell_trial(optimizer.ask_trials(1)[0].id, -1.0, x=changed)
    assert optimizer.result.x.tolist() == changed.tolist()
    optimizer.add_trial(unasked, -2.0)
    while trials := optimizer.ask_trials(WORKERS):
        for trial in trials:
            optimizer.tell_trial(trial.id, objective(trial.x))
    assert (optimizer.result.x.tolist(), optimizer.result.fun, optimizer.result.nfev) == (unasked.tolist(), -2, BUDGET)


@pytest.mark.parametrize("name", method_names())
def test_real_workers_spend_the_exact_budget(name):
    settings = {"bounds": [(-1, 2)] * 4, "method": name, "seed": 7, "workers": 3, "x0": START["reals"]}
    result = cellswarm.minimize(objective, evaluations=BUDGET, **settings)
    assert_honest(settings, result, [trial.x for trial in result.trials])


@pytest.mark.parametrize("name", [name for name in method_names() if load_method(name).supports.no_barrier])
def test_real_workers_go_on_to_a_larger_budget(name, tmp_path):
    settings = {"bounds": [(-1, 2)] * 4, "method": name, "seed": 7, "workers": 3, "x0": START["reals"], "out": tmp_path}
    earlier = [trial.x.tolist() for trial in cellswarm.minimize(objective, evaluations=50, **settings).trials]
    result = cellswarm.minimize(objective, evaluations=BUDGET, **settings)
    points = [trial.x.tolist() for trial in result.trials]
    assert points[:50] == earlier
    assert_honest(settings, result, points)
