"""In Python a choice may be any object, and the function gets that very object."""

import enum
import json
import subprocess
import sys
from collections import Counter, OrderedDict

import numpy as np
import pytest

import cellswarm
from cellswarm.record.trials import trials_in


class Shape(enum.Enum):
    ROUND, FLAT = 1, 2


class Plain:
    def __init__(self, size):
        self.size = size


def offered():
    return [(64, 64), [1, 2], Counter, OrderedDict, None, "Counter", Plain(1), Plain(2), Shape.FLAT, np.eye(2), np.inf]


def rank_in(choices):
    return lambda x: next(index for index, choice in enumerate(choices) if choice is x["c"]) % 7 + x["n"]


def bounds_of(choices):
    return {"c": {"choices": choices}, "n": {"type": "int", "low": 0, "high": 1}}


def test_the_function_its_constraint_and_the_result_have_the_very_objects():
    choices = offered()
    rank = rank_in(choices)
    result = cellswarm.minimize(
        rank, bounds_of(choices), constraints=lambda x: 1 - rank(x), x0={"c": choices[7], "n": 0}
    )
    assert (result.nfev, result.failures, result.fun) == (2 * len(choices), {}, 1)
    assert result.trials[0].x["c"] is choices[7]
    assert all(rank(trial.x) == trial.fun for trial in result.trials)
    assert all(json.loads(result.model_copy(update={"x": trial.x}).model_dump_json()) for trial in result.trials)


def test_a_worker_gets_the_objects_that_its_function_knows():
    choices = [lambda: 1, lambda: 2, object(), (1, 2)]
    result = cellswarm.minimize(rank_in(choices), bounds_of(choices), workers=2, evaluations=8)
    assert (result.failures, result.fun) == ({}, 0)
    assert result.x["c"] is choices[0]


def test_earlier_trials_are_recognised_in_copies_of_the_objects(tmp_path):
    choices = offered()
    first = cellswarm.minimize(rank_in(choices), bounds_of(choices), evaluations=15, seed=1, out=tmp_path / "run")
    first.trials.to_csv(tmp_path / "old.csv")
    typed = [{"x": trial.x, "fun": trial.fun} for trial in first.trials]
    for known in (first.trials, typed, tmp_path / "run", tmp_path / "old.csv"):
        copies = offered()[::-1]
        second = cellswarm.minimize(rank_in(copies[::-1]), bounds_of(copies), known=known)
        assert (second.nfev, second.fun, second.notes) == (2 * len(choices) - 15, 0, [])
    labels = [*(trial.x["c"] for trial in trials_in(tmp_path / "run")), *second.trials.to_pandas()["c"]]
    assert {"(64, 64)", "OrderedDict", "Shape.FLAT"} <= set(labels)


def test_a_condition_names_a_class_or_a_tuple():
    bounds = {
        "c": {"choices": [Counter, (1, 2), Shape.FLAT]},
        "a": {"choices": [1], "when": "c == 'Counter'"},
        "b": {"choices": [2], "when": "c in [(1, 2), Shape.FLAT]"},
    }
    optimizer = cellswarm.Optimizer(bounds, workers=3)
    trials = optimizer.ask_trials(3)
    assert {trial.x["c"]: list(trial.x)[1] for trial in trials} == {Counter: "a", (1, 2): "b", Shape.FLAT: "b"}
    optimizer.tell_trial(trials[0].id, 1.0, x={"c": Counter, "a": 1})
    assert optimizer.result.x == {"c": Counter, "a": 1}


def test_a_run_resumes_in_a_new_process_unless_its_choices_changed(tmp_path):
    script = """if True:
        import sys, cellswarm
        class Plain:
            def __init__(self, size): self.size = size
        choices = [Plain(1), Plain(int(sys.argv[2])), frozenset("abcdef"), lambda: 0]
        bounds = {"c": {"choices": choices}, "y": [0, 1]}
        def f(x): return choices.index(x["c"]) + x["y"]
        result = cellswarm.minimize(f, bounds, evaluations=int(sys.argv[1]), out="run")
        print(result.nfev, result.x["c"] is choices[0])
    """
    runs = [
        subprocess.run([sys.executable, "-c", script, *arguments], cwd=tmp_path, capture_output=True, text=True)
        for arguments in (["5", "2"], ["20", "2"], ["30", "3"])
    ]
    assert runs[1].stdout == "20 True\n"
    assert "holds another run: it has another 'variables' (see c)" in runs[2].stderr
    assert json.loads((tmp_path / "run" / "result.json").read_text())["x"]["c"].startswith("<__main__.Plain object> #")


def test_an_object_that_is_not_offered_is_refused():
    with pytest.raises(cellswarm.BadInput, match="x0.c: .* is not one of"):
        cellswarm.minimize(len, bounds_of([(1, 2), (3, 4)]), x0={"c": (5, 6), "n": 0})
