"""Variables with `when`: absent wherever users see a point, and never paid for twice."""

import json
import sys

import numpy as np
import pytest

import cellswarm
from cellswarm.job import Job
from cellswarm.problem import Problem
from cellswarm.record.trials import trials_in
from cellswarm.space import Space
from cellswarm.space.enumeration import every_point

MODELS = {
    "degree": {"type": "int", "low": 2, "high": 4, "when": "kernel == 'poly'"},
    "model": {"choices": ["svc", "tree", "mean"]},
    "kernel": {"choices": ["rbf", "poly"], "when": "model == 'svc'"},
    "depth": {"choices": [None, 2, 5], "when": "model == 'tree'"},
}
POINTS = 1 + 3 + 3 + 1
WITH_GAMMA = MODELS | {"gamma": {"low": 1e-3, "high": 10, "log": True, "when": "kernel == 'rbf'"}}
NAMES = [{"model"}, {"model", "depth"}, {"model", "kernel", "degree"}, {"model", "kernel", "gamma"}]


def loss(x):
    return abs(np.log(x["gamma"] / 0.1)) if "gamma" in x else 1 + x.get("degree", 0) + (x.get("depth") or 1)


def space_of(variables):
    return Space(Job.parse({"objective": {"external": True}, "variables": variables}).variables)


def distinct(points):
    return len({json.dumps(x, sort_keys=True) for x in points})


@pytest.mark.parametrize("method", ["auto", "adaptive-cla-ec", "correlated-cla-ec"])
@pytest.mark.parametrize("workers", [None, 3])
def test_each_point_of_a_small_space_is_asked_for_once(method, workers):
    optimizer, asked = cellswarm.Optimizer(MODELS, method=method, workers=workers, seed=1, evaluations=100), []
    while trials := optimizer.ask_trials(3):
        for trial in trials:
            asked.append(trial.x)
            optimizer.tell_trial(trial.id, loss(trial.x))
    assert len(asked) == distinct(asked) == POINTS
    assert optimizer.result.stopped == "converged"


@pytest.mark.parametrize("settings", [{}, {"workers": 2}, {"method": "adaptive-cla-ec"}])
def test_only_present_variables_are_seen_and_the_best_branch_is_refined(settings):
    result = cellswarm.minimize(loss, WITH_GAMMA, seed=1, evaluations=400, **settings)
    points = [trial.x for trial in result.trials]
    assert all(set(x) in NAMES for x in points)
    assert distinct(points) == len(points) == 400
    assert result.x == {"model": "svc", "kernel": "rbf", "gamma": pytest.approx(0.1, rel=0.05)}


def test_a_vectorized_call_gets_points_with_the_same_variables():
    def losses(columns):
        assert set(columns) in NAMES
        return [loss(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]

    settings = {"method": "adaptive-cla-ec", "seed": 1, "evaluations": 100}
    together = cellswarm.minimize(losses, WITH_GAMMA, vectorized=True, **settings)
    alone = cellswarm.minimize(loss, WITH_GAMMA, **settings)
    assert [(trial.x, trial.fun) for trial in together.trials] == [(trial.x, trial.fun) for trial in alone.trials]


def test_trials_come_back_from_a_folder_and_from_a_table(tmp_path):
    first = cellswarm.minimize(loss, WITH_GAMMA, seed=1, evaluations=40, out=tmp_path / "run")
    first.trials.to_csv(tmp_path / "old.csv")
    assert [trial.x for trial in trials_in(tmp_path / "run")] == [trial.x for trial in first.trials]
    for known in (first.trials, tmp_path / "run", tmp_path / "old.csv", first.trials.to_pandas()):
        second = cellswarm.minimize(lambda x: 9.0, WITH_GAMMA, seed=1, evaluations=10, known=known)
        assert (second.x, second.fun, second.notes) == (first.x, first.fun, [])
        assert distinct(trial.x for trial in first.trials + second.trials) == 50


def test_a_resumed_ring_remembers_what_it_paid_for(tmp_path):
    settings = {"method": "adaptive-cla-ec", "seed": 1, "out": tmp_path}
    cellswarm.minimize(loss, WITH_GAMMA, evaluations=30, **settings)
    result = cellswarm.minimize(loss, WITH_GAMMA, evaluations=90, **settings)
    assert distinct(trial.x for trial in result.trials) == 90


def test_a_start_and_a_told_point_need_just_their_present_variables():
    optimizer = cellswarm.Optimizer(WITH_GAMMA, workers=2, x0={"model": "svc", "kernel": "rbf", "gamma": 0.3})
    [trial] = optimizer.ask_trials(1)
    assert trial.x == {"model": "svc", "kernel": "rbf", "gamma": 0.3}
    with pytest.raises(cellswarm.BadInput, match="no value for 'depth'"):
        optimizer.tell_trial(trial.id, 1.0, x={"model": "tree"})
    optimizer.tell_trial(trial.id, 1.0, x={"model": "mean"})
    assert optimizer.result.x == {"model": "mean"}


@pytest.mark.parametrize(
    ("when", "present"),
    [
        ("model in ('svc', 'mean')", True),
        ("model not in ['mean']", False),
        ("kernel != 'rbf'", False),
        ("not kernel == 'rbf'", False),
        ("kernel == 'rbf' or model == 'mean'", True),
        ("not (model == 'svc' and kernel == 'rbf')", True),
        ("flag and 1 <= n < 3", True),
        ("flag == false", False),
        ("n % 2 == 0 and abs(v[0] - v[-1]) > 0.05", True),
        ("v[0] + v[1] <= 0.3", True),
        ("`a b` > lambda", True),
    ],
)
def test_a_condition_means_the_same_for_a_point_and_in_a_formula(when, present):
    variables = MODELS | {
        "flag": {"choices": [False, True]},
        "n": {"type": "int", "low": 0, "high": 3},
        "v": {"low": 0, "high": 1, "step": 0.1, "size": 2},
        "a b": [1, 2],
        "lambda": [0, 1],
        "y": {"low": 1, "high": 2, "when": when},
    }
    start = {"model": "mean", "flag": True, "n": 2, "v": [0.1, 0.2], "a b": 1.5, "lambda": 0.5, "y": 1.5}
    job = {"objective": {"formula": "y if y > 0 else -1"}, "variables": variables, "start": [start]}
    result = cellswarm.run(job | {"stop": {"evaluations": 1}})
    assert ("y" in result.x, result.fun) == (present, 1.5 if present else -1)


@pytest.mark.parametrize(
    ("conditions", "reason"),
    [
        ({"a": "b > 0", "b": "c > 0", "c": "a > 0"}, "circle: 'a' needs 'b' needs 'c' needs 'a'"),
        ({"a": "a > 0"}, "circle: 'a' needs 'a'"),
        ({"a": "modle == 'svc'"}, "modle.*model"),
        ({"a": "model == 'svm'"}, "svm.*svc"),
        ({"a": "model = 'svc'"}, "expected a condition"),
        ({"a": "model > 1"}, "not numbers"),
        ({"a": "1 < 2"}, "names no variable"),
        ({"a": "__import__('os')"}, "is not a number"),
        ({"a": "not " * 2000 + "model"}, "too deeply|expected a condition"),
    ],
)
def test_a_bad_condition_is_refused_by_name(conditions, reason):
    variables = MODELS | {name: {"low": 0, "high": 1, "when": when} for name, when in conditions.items()}
    with pytest.raises(cellswarm.BadInput, match=rf"variables\.a\.when: .*({reason})"):
        space_of(variables)


def test_a_constraint_on_an_absent_variable_holds_and_an_objective_that_needs_one_fails():
    job = {"variables": WITH_GAMMA, "seed": 1, "stop": {"evaluations": 300}, "constraints": ["gamma >= 2"]}
    assert cellswarm.run(job | {"objective": {"formula": "model != 'mean'"}}).x == {"model": "mean"}
    result = cellswarm.run(job | {"objective": {"formula": "gamma"}, "method": "adaptive-cla-ec"})
    assert result.feasible and 2 <= result.fun < 3
    assert result.failures["nan"] and "gamma" not in result.failure_samples[0].x


def test_a_command_loses_the_arguments_and_the_lines_of_absent_variables(tmp_path):
    script = (
        "import json, sys; print(json.dumps({'fun': 1, 'outputs': {'got': sys.argv[1:], 'in': open('in').read()}}))"
    )
    (tmp_path / "sim.py").write_text(script)
    (tmp_path / "in").write_text("model = {model}\ndepth = {depth}\nrun {model} -k {kernel} d={depth} now\n")
    command = [sys.executable, "sim.py", "--kernel", "{kernel}", "--degree={degree}", "--depth", "{depth}", "-v"]
    starts = [{"model": "tree", "depth": 2}, {"model": "svc", "kernel": "rbf"}]
    job = {"objective": {"command": command, "templates": ["in"]}, "variables": MODELS, "start": starts}
    (tmp_path / "job.json").write_text(json.dumps(job | {"stop": {"evaluations": 2}}))
    assert [trial.outputs for trial in cellswarm.run(tmp_path / "job.json").trials] == [
        {"got": ["--depth", "2", "-v"], "in": "model = tree\ndepth = 2\nrun tree d=2 now\n"},
        {"got": ["--kernel", "rbf", "-v"], "in": "model = svc\nrun svc -k rbf now\n"},
    ]


def test_a_long_chain_of_conditions_compiles():
    chain = {f"v{i}": {"type": "bit", "when": f"v{i - 1} and v{max(i - 2, 0)}"} for i in range(1, 300)}
    job = Job.parse({"objective": {"formula": "v299"}, "variables": {"v0": {"type": "bit"}} | chain})
    space = Problem(job, None).space
    assert (len(space.named(np.ones(300))), len(every_point(space))) == (300, 301)


def test_the_path_of_the_best_point_leaves_absent_variables_blank(tmp_path):
    result = cellswarm.minimize(loss, WITH_GAMMA, x0={"model": "mean"}, evaluations=1, out=tmp_path)
    [path] = result.plot("variables").data
    assert np.isnan(np.array(path.z, float)[:, -1]).tolist() == [name != "model" for name in WITH_GAMMA]
