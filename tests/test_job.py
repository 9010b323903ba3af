import json
import subprocess
import sys

import pytest

import cellswarm
from cellswarm.job import read_job

BASE = {"objective": {"formula": "x"}, "variables": {"x": [0, 1]}, "method": "adaptive-cla-ec", "seed": 1}


def variable(settings):
    return {"variables": {"x": settings}}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"shard": 2}, "unknown key 'shard'; did you mean 'shards'?"),
        ({"stop": {"evals": 5}}, "stop: unknown key 'evals'; did you mean 'evaluations'?"),
        ({"stop": {"evaluations": 0}}, "stop.evaluations: Input should be greater than or equal to 1"),
        ({"method": "ccla"}, "method.name: unknown method 'ccla'; did you mean 'ccla-ec'?"),
        ({"method": {"name": "ccla-ec", "cell": 5}}, "unknown key 'cell'; did you mean 'cells'?"),
        ({"method": {"name": "ccla-ec", "cells": 5, "radius": 3}}, "a radius of 3 needs at least 7 cells"),
        ({"method": {"name": "ccla-ec", "cells": 10**10}}, "are more than 2,000,000,000"),
        ({"objective": {"formula": "x", "benchmark": "f1"}}, "objective: give exactly one of"),
        ({"objective": {"formula": "x", "timeout": 1}}, "'timeout' does not go with 'formula'"),
        ({"objective": {"benchmark": "onemax"}}, "brings its own variable"),
        ({"variables": {}}, "no variables"),
        (variable([1, -1]), "variables.x: [1, -1] has its low bound above"),
        (variable([0, float("inf")]), "variables.x.high: Input should be a finite number"),
        (variable([-1e308, 1e308]), "variables.x: [-1e+308, 1e+308] is too wide"),
        (variable([1, 2, 3]), "variables.x: write [low, high]"),
        (variable({"low": 0, "high": 1, "log": True}), "must be positive to be log-scaled"),
        (variable({"type": "int", "low": 0.2, "high": 0.8}), "holds no whole number"),
        (variable({"type": "bit", "low": 0}), "takes no 'low'"),
        (variable({"low": [0, 2], "high": 1}), "variables.x[1]: [2, 1]"),
        ({"start": [{"x": -4}]}, "start.0: x = -4 is outside [0, 1]"),
        ({"start": [{"xx": 1}]}, "unknown variable 'xx'"),
        ({"start": [{"x": 0.25}]} | variable({"low": 0, "high": 1, "step": 0.1}), "not one of the variable's values"),
        ({"constraints": ["x <= 1", "x = 1"]}, "constraints.1: write an equality with =="),
        ({"constraints": ["x"]}, "a constraint compares"),
    ],
)
def test_bad_input_names_the_field(change, words):
    with pytest.raises(cellswarm.BadInput) as raised:
        cellswarm.run(BASE | change)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "least", "most"),
    [
        ({"low": 1e-5, "high": 30, "log": True}, 1e-5, 30.0),
        ({"low": 0.1, "high": 0.75, "step": 0.1}, 0.1, 0.7),
        ({"type": "int", "low": -2.5, "high": 9}, -2, 9),
        ({"type": "int", "low": 1, "high": 1000, "log": True}, 1, 1000),
        ({"type": "int", "low": 8, "high": 100, "step": 8}, 8, 96),
        ({"choices": [4, 0.5, 16]}, 0.5, 16),
        (0.1 + 0.2, 0.1 + 0.2, 0.1 + 0.2),
    ],
)
def test_the_ends_of_a_variable_are_reached_exactly(settings, least, most):
    found = [cellswarm.run(BASE | variable(settings) | {"sense": sense}).x["x"] for sense in ("minimize", "maximize")]
    assert [(value, type(value) is int) for value in found] == [(value, type(value) is int) for value in (least, most)]


def test_a_log_scaled_start_is_not_rounded():
    job = BASE | variable({"low": 1e-3, "high": 1e3, "log": True}) | {"start": [{"x": 0.1}], "stop": {"evaluations": 1}}
    assert cellswarm.run(job).x == {"x": 0.1}


def test_a_drawn_seed_is_reported_and_repeats_the_run():
    job = BASE | {"seed": None, "stop": {"evaluations": 20}}
    first = cellswarm.run(job)
    assert cellswarm.run(job, seed=first.seed).x == first.x


def test_each_stop():
    job = BASE | {"objective": {"benchmark": "rastrigin"}, "variables": {}}
    assert cellswarm.run(job | {"stop": {"generations": 7}}).nit == 7
    timed = cellswarm.run(job | {"stop": {"seconds": 0.2}})
    assert (timed.stopped, timed.seconds >= 0.2) == ("seconds", True)
    reached = cellswarm.run(job | {"stop": {"target": 20}})
    assert (reached.stopped, reached.fun <= 20, reached.history[-1]["nit"]) == ("target", True, reached.nit)


def test_a_result_without_a_value_is_strict_json():
    result = cellswarm.run(BASE | {"objective": {"formula": "sqrt(-1 - x)"}, "stop": {"evaluations": 200}})
    parsed = json.loads(result.model_dump_json(), parse_constant=pytest.fail)
    assert (parsed["success"], parsed["x"], parsed["fun"], parsed["failures"]) == (False, None, None, {"nan": 200})


def python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def test_a_users_module_that_hides_ours_is_named_and_not_run(tmp_path):
    for name in ("cellular", "service"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('it ran')")
    assert "cellular.py hides" in python(f"import cellswarm; cellswarm.run({BASE})", tmp_path).stderr
    (tmp_path / "cellular.py").unlink()
    loaded = "print({'ray', 'fastapi', 'service'} & set(sys.modules))"
    assert python(f"import cellswarm, sys; cellswarm.run({BASE}); {loaded}", tmp_path).stdout == "set()\n"


def test_the_cache_notices_a_change_in_another_file(tmp_path, monkeypatch):
    monkeypatch.setenv("CELLSWARM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    package, header = tmp_path / "own", "from cellswarm.compiling import kernel\n"
    package.mkdir()
    (package / "caller.py").write_text(f"{header}from own.callee import inner\n@kernel\ndef outer(): return inner()")
    for value in (1, 2):
        (package / "callee.py").write_text(f"{header}@kernel\ndef inner(): return {value}")
        assert python("from own.caller import outer; print(outer())", tmp_path).stdout == f"{value}\n"
    again = python("from own.caller import outer; outer(); print(len(outer.stats.cache_hits))", tmp_path)
    assert again.stdout == "1\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_job_file_is_read_in_any_usual_encoding(tmp_path, encoding):
    (tmp_path / "job.toml").write_text('name = "5 µm"\robjective.external = true', encoding)
    (tmp_path / "job.json").write_text('{"name": "5 µm", "objective": {"external": true}}', encoding)
    assert read_job(tmp_path / "job.toml").name == read_job(tmp_path / "job.json").name == "5 µm"


def test_a_key_given_twice_in_json_is_refused(tmp_path):
    (tmp_path / "job.json").write_text('{"objective": {"external": true}, "variables": {"a": [0, 1], "a": [2, 3]}}')
    with pytest.raises(cellswarm.BadInput, match="'a' is given twice"):
        read_job(tmp_path / "job.json")
