"""Several objectives: the front is exactly the feasible trials that no other dominates, however they came."""

import json
import random
import subprocess
import sys

import numpy as np
import pytest

import cellswarm
from cellswarm import BadInput, Optimizer, pareto
from cellswarm.api.client import with_files
from cellswarm.engine.trials import logs
from cellswarm.files.inputs import Files
from cellswarm.record.earlier import read_earlier
from cellswarm.record.front_file import front_in
from cellswarm.record.trials import trials_in
from cellswarm.space import Space

SENSE = {"cost": "minimize", "gain": "maximize"}
BOUNDS = {"a": [0, 1], "b": [0, 1]}
FORMULAS = {
    "sense": SENSE,
    "objective": {"formula": {"gain": "sqrt(a) - (b - 0.3)**2", "cost": "a"}},
    "variables": BOUNDS,
    "seed": 1,
    "stop": {"evaluations": 120},
}


def design(p):
    """Its front is gain = sqrt(cost) from cost 0.1 on, at b = 0.3. It fails in a corner."""
    if p["a"] > 0.9 and p["b"] > 0.7:
        raise RuntimeError("no mesh")
    values = {"gain": p["a"] ** 0.5 - (p["b"] - 0.3) ** 2, "cost": p["a"]}
    return {"fun": values, "constraints": [0.1 - p["a"]], "outputs": {"sum": p["a"] + p["b"]}}


def unbeaten(trials, senses):
    signs = np.array([1 if sense == "minimize" else -1 for sense in senses])
    feasible = [trial for trial in trials if trial.feasible]
    values = np.array([trial.fun for trial in feasible]).reshape(-1, len(signs)) * signs
    beaten = [((values <= row).all(axis=1) & (values < row).any(axis=1)).any() for row in values]
    return [trial for trial, lost in zip(feasible, beaten, strict=True) if not lost]


def assert_exact(result, trials=None):
    expected = unbeaten(result.trials if trials is None else trials, result.objectives.values())
    assert sorted(trial.fun for trial in result.front) == sorted(trial.fun for trial in expected)
    if trials is None:
        assert sorted(result.front, key=lambda trial: trial.id) == expected
    if expected:
        [balanced] = [trial for trial in result.front if trial.id == result.balanced]
        assert (balanced.fun, balanced.outputs, balanced.slack) == (result.fun, result.outputs, result.slack)


def test_a_function_gives_its_front_in_the_users_signs():
    result = pareto(design, BOUNDS, sense=SENSE, evaluations=200, seed=1)
    assert_exact(result)
    costs, gains = np.array([trial.fun for trial in result.front]).T
    assert (np.diff(costs) > 0).all() and costs[0] < 0.11 and costs[-1] > 0.99 and np.diff(costs).max() < 0.06
    assert np.median(costs**0.5 - gains) < 1e-3
    assert result.fun == [result.x["a"], design(result.x)["fun"]["gain"]] and 0.4 < result.x["a"] < 0.6
    volumes = [row["fun"] for row in result.history]
    assert volumes == sorted(volumes) and 0.6 < volumes[-1] < 0.7
    assert [trace.name for trace in result.plot().data] == ["front", "balanced"]


@pytest.mark.parametrize("seed", range(8))
def test_the_front_is_exact_after_any_campaign(seed, tmp_path):
    """Values are coarse, so that many are equal. Trials fail, move, and are added or amended."""
    chance = random.Random(seed)
    senses = [chance.choice(["minimize", "maximize"]) for _ in range(2 + seed % 5)]

    def values():
        return [float(chance.randrange(5)) for _ in senses]

    def answer():
        fun = chance.choice([None, [np.nan, *values()[1:]], [*values()[1:], np.inf], *[values()] * 9])
        return {"fun": fun, "constraints": [chance.choice([-1, 0, 1])]}

    known = [{"x": [chance.random(), 0.5], "fun": values(), "constraints": [-1]} for _ in range(seed % 3 * 4)]
    settings = {"sense": senses, "seed": seed, "evaluations": 60, "known": known, "out": tmp_path if seed < 6 else None}
    settings |= {"workers": 4} if seed % 2 else {"method": {"name": "auto", "cells": 7}}
    optimizer, waiting, told = Optimizer([(0, 1)] * 2, **settings), [], []
    earlier = [cellswarm.record.trial.Trial(id=-1, x=None, fun=trial["fun"], feasible=True) for trial in known]
    while waiting := waiting + optimizer.ask_trials(4 - len(waiting)):
        trial, luck = waiting.pop(chance.randrange(len(waiting))), chance.random()
        optimizer.tell_trial(trial.id, answer(), x=[chance.random(), 0.1] if luck < 0.1 else None)
        told.append(trial.id)
        if 0.1 < luck < 0.15:
            optimizer.add_trial([chance.random(), 0.2], answer())
        elif 0.15 < luck < 0.3:
            on_front = [trial.id for trial in optimizer.result.front if trial.id >= 0]
            optimizer.amend_trial(chance.choice(on_front or told), answer())
        elif luck > 0.9 and settings["out"]:
            optimizer = Optimizer([(0, 1)] * 2, **settings)
        if len(told) % 4 == 0:
            result = optimizer.result
            assert_exact(result, [*result.trials, *earlier] if known else None)
    assert optimizer.result.nfev >= 60 and optimizer.result.front


def test_the_front_is_exact_past_the_trials_that_memory_holds(monkeypatch):
    monkeypatch.setattr(logs, "MOST_TRIALS", 100)
    optimizer, everything = Optimizer([(0, 1)] * 2, sense=["minimize"] * 2, evaluations=400, seed=1), []
    while trials := optimizer.ask_trials(1):
        trials[0].fun, trials[0].feasible = [trials[0].x[0], 1 - trials[0].x[0] ** 2 + trials[0].x[1]], True
        optimizer.tell_trial(trials[0].id, trials[0].fun)
        everything += trials
    assert len(optimizer.result.trials) <= 101 < len(optimizer.result.front)
    assert_exact(optimizer.result, everything)
    with pytest.raises(BadInput, match="no longer in memory"):
        optimizer.amend_trial(399, [9, 9])


def test_a_killed_run_goes_on_to_the_same_front(tmp_path):
    (tmp_path / "model.py").write_text(
        "import os, pathlib\n"
        "calls = 0\n"
        "def f(p):\n"
        "    global calls\n"
        "    calls += 1\n"
        "    if calls == int(os.environ.get('DIE_AT', 0)):\n"
        "        os.kill(os.getpid(), 9)\n"
        "    return p['a'], p['a'] ** 0.5 - (p['b'] - 0.3) ** 2\n"
    )
    (job := tmp_path / "job.json").write_text(json.dumps(FORMULAS | {"objective": {"python": "model.py:f"}}))
    program = (
        f"import os, cellswarm; os.environ['DIE_AT'] = '70'; cellswarm.run({str(job)!r}, out={str(tmp_path / 'out')!r})"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    assert len(trials_in(tmp_path / "out")) == 69
    resumed = cellswarm.resume(tmp_path / "out")
    assert_exact(resumed)
    assert resumed.model_dump(include={"front"}) == cellswarm.run(job).model_dump(include={"front"})
    assert [trial.fun for trial in front_in(tmp_path / "out").front] == [trial.fun for trial in resumed.front]


def test_real_workers_and_a_command_with_a_table_of_values(tmp_path):
    objective = {
        "command": ["echo", "first={a} second={b}"],
        "outputs": {"first": r"first=(\S+)", "second": r"second=(\S+)"},
        "value": {"gain": "first - second", "cost": "2 * first"},
        "keep": "best",
    }
    job = FORMULAS | {"objective": objective, "constraints": ["first >= 0.2"], "stop": {"evaluations": 30}}
    result = cellswarm.run(job, workers=2, out=tmp_path)
    assert_exact(result)
    assert all(trial.fun == [2 * trial.x["a"], trial.x["a"] - trial.x["b"]] for trial in result.front)
    assert {int(path.name) for path in (tmp_path / "kept").iterdir()} == {trial.id for trial in result.front}
    printed = cellswarm.run(FORMULAS | {"objective": {"command": ["echo", "{a} {b}"]}, "stop": {"evaluations": 3}})
    assert [trial.fun for trial in printed.trials] == [list(trial.x.values()) for trial in printed.trials]


@pytest.mark.parametrize("source", ["trials", "folder", "table", "front", "frame"])
def test_known_trials_are_matched_by_name_and_may_be_on_the_front(source, tmp_path):
    first = pareto(design, BOUNDS, sense=SENSE, evaluations=30, seed=1, out=tmp_path)
    first.trials.to_csv(tmp_path / "trials.csv")
    known = {"trials": first.trials, "folder": tmp_path, "table": tmp_path / "trials.csv"}
    known |= {"front": tmp_path / "front.csv", "frame": first.trials.to_pandas()}
    second = pareto(design, BOUNDS, sense=dict(reversed(SENSE.items())), evaluations=5, seed=1, known=known[source])
    earlier = list(first.trials)
    for trial in earlier:
        trial.fun = trial.fun and trial.fun[::-1]
    assert_exact(second, [*earlier, *second.trials])
    assert second.nfev == 5 and any(trial.id < 0 and trial.outputs for trial in second.front)


@pytest.mark.parametrize("kept", ["trials", "front", "infeasible best"])
def test_a_known_folder_is_matched_by_name_here_and_when_it_is_sent_to_a_server(kept, tmp_path):
    if kept == "trials":
        pareto(design, BOUNDS, sense=SENSE, evaluations=10, seed=1, out=tmp_path / "old")
    else:
        cellswarm.run(FORMULAS | {"constraints": [] if kept == "front" else ["a >= 2"]}, out=tmp_path / "old")
    job = cellswarm.Job.parse(FORMULAS | {"sense": dict(reversed(SENSE.items())), "known": "old"})
    for files in Files({}, tmp_path), Files(with_files(job, tmp_path).files, None):
        earlier = read_earlier("old", Space(job.variables), files, ["gain", "cost"])
        assert earlier.valid.any() and (earlier.values[:, 1] == earlier.points[:, 0])[earlier.valid].all()


def test_a_table_by_hand_needs_only_the_names(tmp_path):
    (tmp_path / "known.csv").write_text("a,b,gain,cost\n0.5,0.3,9,0.5\n0.6,0.3,failed,\n")
    result = cellswarm.run(FORMULAS | {"known": str(tmp_path / "known.csv")})
    assert (result.front[-1].id, result.front[-1].fun) == (-1, [0.5, 9])


def test_every_kind_of_variable_and_a_space_that_is_used_up():
    bounds = {"n": {"type": "int", "low": 1, "high": 5}, "c": {"choices": ["x", "y", "z"]}, "on": {"type": "bit"}}
    result = pareto(lambda p: [p["n"] + p["on"], p["n"] - "yxz".index(p["c"])], bounds, sense=SENSE, seed=1)
    assert (result.nfev, result.stopped) == (30, "converged")
    assert [trial.x for trial in result.front] == [{"n": n, "c": "y", "on": 0} for n in range(1, 6)]


def test_conditions_permutations_shares_and_objects():
    bounds = {
        "kind": {"choices": [min, max]},
        "extra": {"low": 0, "high": 1, "when": "mix[0] > 0.5"},
        "order": {"type": "permutation", "size": 4},
        "mix": {"type": "shares", "size": 3},
    }

    def f(p):
        disorder = np.abs(np.diff(p["order"])).sum()
        return [p["mix"][0] + p.get("extra", 0) + disorder, p["kind"](p["mix"][0], -1) - disorder]

    result = pareto(f, bounds, sense=SENSE, evaluations=250, seed=1)
    assert_exact(result)
    assert result.x["kind"] is max and np.abs(np.diff(result.x["order"])).sum() == 3 and len(result.front) > 10
    assert all(trial.x["mix"].sum() == 1 for trial in result.trials) and json.loads(result.model_dump_json())["front"]


def test_rows_of_a_vectorized_function_and_no_feasible_point():
    result = pareto(lambda x: x, [(0, 1)] * 2, sense=SENSE, vectorized=True, constraints="x[0] >= 2", evaluations=40)
    assert (len(result.front), result.success, result.fun) == (0, False, result.x.tolist())


def test_patience_ends_a_run_whose_front_has_settled():
    result = cellswarm.run(FORMULAS | {"stop": {"patience": 30}})
    assert result.stopped == "patience" and 60 < result.nfev < 1000 and "front has not advanced" in result.message


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"method": "pso"}, "pso: it takes one objective"),
        ({"stop": {"target": 1}}, "stop.target: several objectives have no one target"),
        ({"noisy": True}, "noisy: it does not go with several"),
        ({"sense": {"cost": "minimize"}}, "sense: .*2 to 6 objectives"),
        ({"sense": ["minimize"] * 7}, "sense: .*2 to 6 objectives"),
        ({"sense": SENSE | {"gain": "max"}}, "sense: .*not 'max'"),
        ({"sense": "minimize"}, "sense: a table of formulas needs a table of senses"),
        ({"objective": {"formula": "a"}}, "objective.formula: .*keys of `sense`: cost, gain"),
        ({"objective": {"formula": {"cost": "a", "gain": "c"}}}, "objective.formula.gain: "),
        ({"objective": {"benchmark": "sphere"}}, "sense: a benchmark gives one value"),
    ],
)
def test_a_job_is_refused_with_its_cause(changes, message):
    with pytest.raises(BadInput, match=message):
        cellswarm.run(FORMULAS | changes)


@pytest.mark.parametrize("returned", [1.0, [1, 2, 3], {"fun": {"cost": 1, "gian": 2}}, {"residuals": [1, 2]}])
def test_other_values_than_the_objectives_are_refused(returned):
    with pytest.raises(BadInput, match="expected a value for each of cost, gain"):
        pareto(lambda p: returned, BOUNDS, sense=SENSE)
    optimizer = Optimizer(BOUNDS, sense=SENSE)
    with pytest.raises(BadInput, match="expected a value for each of cost, gain"):
        optimizer.tell_trial(optimizer.ask_trials(1)[0].id, returned)
